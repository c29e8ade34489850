package piece

import (
	"fmt"
	"io"

	commcid "github.com/filecoin-project/go-fil-commcid"
	commp "github.com/filecoin-project/go-fil-commp-hashhash"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
)

// Commit computes the commitment (CommP) to the first size bytes of data.
// Shorter data is padded with zeros, at no cost.
func Commit(data io.Reader, size abi.UnpaddedPieceSize) (abi.PieceInfo, error) {
	if err := checkSize(size); err != nil {
		return abi.PieceInfo{}, err
	}
	if _, ok := ZeroCount(data); ok {
		data = Zeros(0)
	}
	var hash commp.Calc
	length, readErr := io.Copy(&hash, io.LimitReader(data, int64(size)))
	// Only a digest of at least one block ends the hash's goroutines safely,
	// so we take one even after an error. A short write to it cannot fail.
	_, _ = hash.Write(make([]byte, max(plainBlock-length, 0)))
	root, hashed, err := hash.Digest()
	if readErr != nil {
		return abi.PieceInfo{}, fmt.Errorf("after %d of the piece's %d bytes: %w", length, size, readErr)
	}
	if err != nil {
		return abi.PieceInfo{}, fmt.Errorf("hashing the piece: %w", err)
	}
	if root, err = commp.PadCommP(root, hashed, uint64(size.Padded())); err != nil {
		return abi.PieceInfo{}, fmt.Errorf("padding the piece: %w", err)
	}
	id, err := commcid.PieceCommitmentV1ToCID(root)
	return abi.PieceInfo{Size: size.Padded(), PieceCID: id}, err
}

func checkSize(size abi.UnpaddedPieceSize) error {
	if size.Validate() != nil {
		return fmt.Errorf("%d bytes is not a piece size: use 127 times a power of two", size)
	}
	if uint64(size) > commp.MaxPiecePayload {
		return fmt.Errorf("a piece of %d bytes is too large: the limit is %s, padded", size, units.Bytes(commp.MaxPieceSize))
	}
	return nil
}
