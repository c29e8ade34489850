//go:build ffi

package proofs

import (
	"bytes"
	"encoding/hex"
	"fmt"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"

	"github.com/sealyard/sealyard/storiface"
)

// Commit1 answers the seed's challenges from the sealed file and the cache.
func Commit1(sector Sector, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness,
	pieces []abi.PieceInfo, cids storiface.SectorCids,
) ([]byte, error) {
	if err := checkRandomness(ticket, seed); err != nil {
		return nil, err
	}
	if err := checkPieces(sector.ProofType, pieces); err != nil {
		return nil, err
	}
	return ffi.SealCommitPhase1(sector.ProofType, cids.Sealed, cids.Unsealed, sector.Cache, sector.Sealed,
		sector.ID.Number, sector.ID.Miner, ticket, seed, pieces)
}

// Commit2 turns Commit1's output into a Groth16 proof. It needs the parameters
// in FIL_PROOFS_PARAMETER_CACHE, and none of the sector's files.
func Commit2(sector Sector, commit1Output []byte) ([]byte, error) {
	return ffi.SealCommitPhase2(commit1Output, sector.ID.Number, sector.ID.Miner)
}

// Verify checks a proof with the key in FIL_PROOFS_PARAMETER_CACHE. The error
// wraps ErrBadProof only if the proof is at fault, and not the key.
func Verify(sector Sector, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness,
	cids storiface.SectorCids, sealProof []byte,
) error {
	if err := checkRandomness(ticket, seed); err != nil {
		return err
	}
	size, err := sector.ProofType.ProofSize()
	if err != nil {
		return err
	}
	if uint64(len(sealProof)) != size {
		return fmt.Errorf("%w: it has %d bytes instead of %d", ErrBadProof, len(sealProof), size)
	}
	info := proof.SealVerifyInfo{
		SealProof: sector.ProofType, SectorID: sector.ID, Proof: sealProof,
		Randomness: ticket, InteractiveRandomness: seed,
		SealedCID: cids.Sealed, UnsealedCID: cids.Unsealed,
	}
	valid, err := ffi.VerifySeal(info)
	switch {
	case err != nil && canVerify(info):
		return fmt.Errorf("%w: %w", ErrBadProof, err)
	case err != nil:
		return fmt.Errorf("the proof could not be checked: %w", err)
	case !valid:
		return ErrBadProof
	}
	return nil
}

// The generators of BLS12-381's two groups, compressed.
const (
	generatorG1 = "97f1d3a73197d7942695638c4fa9ac0fc3688c4f9774b905a14e3a3f171bac586c55e83ff97a1aeffb3af00adb22c6bb"
	generatorG2 = "93e02b6052719f607dacd3a088274f65596bd0d09920b61ab5da61bbdc7f5049334cf11213945d57e5ac7d055d042b7e" +
		"024aa2b2f08f0a91260805272dc51051c6e47ad4fa403b02b4510b647ae3d1770bac0326a805bbefd48056c8c121bdb8"
)

// canVerify reports whether the library reaches a verdict on well-formed points.
// Its errors alone do not tell a garbled proof from a garbled key.
func canVerify(info proof.SealVerifyInfo) bool {
	partition, _ := hex.DecodeString(generatorG1 + generatorG2 + generatorG1)
	info.Proof = bytes.Repeat(partition, len(info.Proof)/len(partition))
	_, err := ffi.VerifySeal(info)
	return err == nil
}
