//go:build ffi

package ffi

import (
	"bytes"
	"encoding/hex"
	"fmt"
)

// snarkSize is that of one partition's Groth16 proof.
const snarkSize = 192

// The generators of BLS12-381's two groups, compressed.
const (
	generatorG1 = "97f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"
	generatorG2 = "93e02b6052719f607dacd3a088274f65596bd0d09920b61ab5da61bbdc7f5049334cf11213945d57e5ac7d055d042b7e" +
		"024aa2b2f08f0a91260805272dc51051c6e47ad4fa403b02b4510b647ae3d1770bac0326a805bbefd48056c8c121bdb8"
)

// judge puts a proof, which should have size bytes, to one of the library's
// verifiers. The error wraps ErrBadProof only if the proof is at fault. The
// library's errors do not tell a garbled proof from a garbled key, but whether
// it reaches a verdict on well-formed points does.
func judge(snark []byte, size int, verify func(snark []byte) (bool, error)) error {
	if len(snark) != size {
		return fmt.Errorf("%w: it has %d bytes instead of %d", ErrBadProof, len(snark), size)
	}
	valid, err := verify(snark)
	if err == nil && valid {
		return nil
	}
	if err == nil {
		return ErrBadProof
	}
	wellFormed, _ := hex.DecodeString(generatorG1 + generatorG2 + generatorG1)
	if _, keyErr := verify(bytes.Repeat(wellFormed, size/snarkSize)); keyErr != nil {
		return fmt.Errorf("the proof could not be checked: %w", err)
	}
	return fmt.Errorf("%w: %w", ErrBadProof, err)
}
