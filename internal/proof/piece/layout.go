package piece

import (
	"fmt"
	"math/bits"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/units"
)

// Filler is the File of a slot that holds zeros.
const Filler = -1

// A Slot is the place of one piece in a sector.
type Slot struct {
	Offset, Size abi.PaddedPieceSize
	File         int // an index into Layout's lengths, or Filler
}

// SizeFor is the size of the smallest piece that holds length bytes.
func SizeFor(length int64) abi.PaddedPieceSize {
	lastBlock := uint64(max(length, 1)-1) / plainBlock
	return paddedBlock << min(bits.Len64(lastBlock), 56)
}

// Layout places files of the given lengths in a sector, in order. Filler takes
// up the gaps and the tail, so the slots cover the sector exactly.
func Layout(sector abi.SectorSize, lengths []int64) ([]Slot, error) {
	end := abi.PaddedPieceSize(sector)
	if end.Validate() != nil {
		return nil, fmt.Errorf("%d bytes is not a sector size", sector)
	}
	var slots []Slot
	var offset abi.PaddedPieceSize
	for file, length := range lengths {
		if length <= 0 {
			return nil, fmt.Errorf("%s is empty", fileName(file, len(lengths)))
		}
		size := SizeFor(length)
		if size > end-offset {
			return nil, tooLarge(fileName(file, len(lengths)), length, end, offset)
		}
		start := (offset + size - 1) / size * size
		slots = append(slots, fill(offset, start)...)
		slots = append(slots, Slot{Offset: start, Size: size, File: file})
		offset = start + size
	}
	return append(slots, fill(offset, end)...), nil
}

// fill covers a gap with the fewest aligned pieces.
func fill(offset, end abi.PaddedPieceSize) []Slot {
	var slots []Slot
	for offset < end {
		size := largestPiece(end - offset)
		for offset%size != 0 {
			size /= 2
		}
		slots = append(slots, Slot{Offset: offset, Size: size, File: Filler})
		offset += size
	}
	return slots
}

func largestPiece(room abi.PaddedPieceSize) abi.PaddedPieceSize {
	return 1 << (bits.Len64(uint64(room)) - 1)
}

func fileName(index, count int) string {
	if count == 1 {
		return "the file"
	}
	return fmt.Sprintf("file %d of %d", index+1, count)
}

func tooLarge(name string, length int64, sector, used abi.PaddedPieceSize) error {
	switch {
	case SizeFor(length) > sector:
		return fmt.Errorf("%s is too large: it has %d bytes, and a sector of %s holds at most %d",
			name, length, units.Bytes(sector), sector.Unpadded())
	case used == sector:
		return fmt.Errorf("%s does not fit: once padded and aligned, the files before it fill the sector of %s",
			name, units.Bytes(sector))
	default:
		return fmt.Errorf("%s does not fit: it has %d bytes, and the files before it leave room for %d in the sector of %s",
			name, length, largestPiece(sector-used).Unpadded(), units.Bytes(sector))
	}
}
