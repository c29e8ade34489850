//go:build ffi

package proofs

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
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
