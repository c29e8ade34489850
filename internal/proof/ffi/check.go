//go:build ffi

package ffi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// Check returns nil, as this binary has the proofs library.
func Check() error { return nil }

// The library fills out shorter randomness without a word, and panics on longer.
func checkLength(name string, randomness []byte) error {
	if len(randomness) != abi.RandomnessLength {
		return fmt.Errorf("the %s has %d bytes: it must have %d", name, len(randomness), abi.RandomnessLength)
	}
	return nil
}

func checkRandomness(ticket abi.SealRandomness, seed abi.InteractiveSealRandomness) error {
	if err := checkLength("ticket", ticket); err != nil {
		return err
	}
	if err := checkLength("seed", seed); err != nil {
		return err
	}
	if bytes.Equal(seed, make([]byte, abi.RandomnessLength)) {
		return errors.New("the seed is all zeros")
	}
	return nil
}

// The two kinds of commitment, by the function that unwraps each.
var (
	commDOf = commcid.CIDToDataCommitmentV1
	commROf = commcid.CIDToReplicaCommitmentV1
)

// checkCommitment keeps a caller's mistake from being taken for damage to a file.
func checkCommitment(name string, commitment cid.Cid, unwrap func(cid.Cid) ([]byte, error)) error {
	if !commitment.Defined() {
		return fmt.Errorf("the request has no %s", name)
	}
	if _, err := unwrap(commitment); err != nil {
		return fmt.Errorf("%s is not a %s: %w", commitment, name, err)
	}
	return nil
}

func checkCids(cids storiface.SectorCids) error {
	return cmp.Or(checkCommitment("CommR", cids.Sealed, commROf), checkCommitment("CommD", cids.Unsealed, commDOf))
}

func checkUpdateCids(key cid.Cid, updated storiface.SectorCids) error {
	return cmp.Or(checkCommitment("sector key", key, commROf), checkCids(updated))
}

// checkPieces requires aligned pieces that fill the sector exactly.
func checkPieces(proof abi.RegisteredSealProof, pieces []abi.PieceInfo) error {
	size, err := proof.SectorSize()
	if err != nil {
		return err
	}
	sector, offset := abi.PaddedPieceSize(size), abi.PaddedPieceSize(0)
	for i, piece := range pieces {
		switch {
		case piece.Size.Validate() != nil:
			return fmt.Errorf("piece %d has %d bytes: a padded size is a power of two, from 128", i+1, piece.Size)
		case !piece.PieceCID.Defined():
			return fmt.Errorf("piece %d has no CID", i+1)
		case piece.Size > sector-offset:
			return fmt.Errorf("piece %d ends beyond the sector's %d bytes", i+1, sector)
		case offset%piece.Size != 0:
			return fmt.Errorf("piece %d starts at offset %d, which is not a multiple of its %d bytes", i+1, offset, piece.Size)
		}
		offset += piece.Size
	}
	if offset != sector {
		return fmt.Errorf("the pieces fill only %d of the sector's %d bytes", offset, sector)
	}
	return nil
}
