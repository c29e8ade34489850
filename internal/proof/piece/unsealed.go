package piece

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/filecoin-project/go-bitfield"
	rle "github.com/filecoin-project/go-bitfield/rle"
	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"
)

const (
	trailerLengthSize = 4
	// maxTrailerSize has room for over 100,000 separate ranges.
	maxTrailerSize = 1 << 20
)

// A span is a range of padded bytes in a sector.
type span struct{ offset, size uint64 }

// spanOf finds the blocks that hold a range of unpadded bytes.
func spanOf(sector abi.SectorSize, offset, size abi.UnpaddedPieceSize) (span, error) {
	capacity := abi.PaddedPieceSize(sector).Unpadded()
	if offset > capacity || size > capacity-offset {
		return span{}, fmt.Errorf("%d bytes at offset %d lie outside the sector, which holds %d", size, offset, capacity)
	}
	if size == 0 {
		return span{}, nil
	}
	first, last := uint64(offset/plainBlock), uint64((offset+size-1)/plainBlock)
	return span{first * paddedBlock, (last - first + 1) * paddedBlock}, nil
}

func (s span) bits() (bitfield.BitField, error) {
	if s.size == 0 {
		return bitfield.New(), nil
	}
	runs := []rle.Run{{Val: false, Len: s.offset}, {Val: true, Len: s.size}}
	if s.offset == 0 {
		runs = runs[1:]
	}
	return bitfield.NewFromIter(&rle.RunSliceIterator{Runs: runs})
}

// unsealedFile is an open unsealed file, and what its trailer says.
type unsealedFile struct {
	*os.File
	sector  int64
	present bitfield.BitField
}

// createUnsealed starts an empty file in place of any that is there.
func createUnsealed(path string, sector abi.SectorSize) (*unsealedFile, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &unsealedFile{File: file, sector: int64(sector), present: bitfield.New()}, nil
}

func openUnsealed(path string, sector abi.SectorSize, flag int) (*unsealedFile, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	unsealed := &unsealedFile{File: file, sector: int64(sector)}
	if unsealed.present, err = unsealed.readTrailer(); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s is not the unsealed file of a %s sector: %w", path, sector.ShortString(), err)
	}
	return unsealed, nil
}

func (f *unsealedFile) readTrailer() (bitfield.BitField, error) {
	info, err := f.Stat()
	if err != nil {
		return bitfield.BitField{}, err
	}
	size := info.Size() - f.sector
	if size == 0 {
		return span{0, uint64(f.sector)}.bits()
	}
	if size < trailerLengthSize || size > maxTrailerSize {
		return bitfield.BitField{}, fmt.Errorf("it has %d bytes", info.Size())
	}
	trailer := make([]byte, size)
	if _, err := f.ReadAt(trailer, f.sector); err != nil {
		return bitfield.BitField{}, err
	}
	encoded := trailer[:size-trailerLengthSize]
	if int(binary.LittleEndian.Uint32(trailer[len(encoded):])) != len(encoded) {
		return bitfield.BitField{}, errors.New("its trailer has the wrong length")
	}
	present, err := bitfield.NewFromBytes(encoded)
	if err == nil {
		_, err = present.Count() // decoding is lazy
	}
	return present, err
}

// writeTrailer durably records which bytes are present.
func (f *unsealedFile) writeTrailer(present bitfield.BitField) error {
	runs, err := present.RunIterator()
	if err != nil {
		return err
	}
	trailer, err := rle.EncodeRuns(runs, nil)
	if err != nil {
		return err
	}
	trailer = binary.LittleEndian.AppendUint32(trailer, uint32(len(trailer)))
	if _, err := f.WriteAt(trailer, f.sector); err != nil {
		return err
	}
	if err := f.Truncate(f.sector + int64(len(trailer))); err != nil {
		return err
	}
	f.present = present
	return f.Sync()
}

func (f *unsealedFile) markPresent(s span) error { return f.mark(s, bitfield.MergeBitFields) }

func (f *unsealedFile) markAbsent(s span) error { return f.mark(s, bitfield.SubtractBitField) }

func (f *unsealedFile) mark(s span, combine func(a, b bitfield.BitField) (bitfield.BitField, error)) error {
	bits, err := s.bits()
	if err != nil {
		return err
	}
	present, err := combine(f.present, bits)
	if err != nil {
		return err
	}
	return f.writeTrailer(present)
}

func (f *unsealedFile) holds(s span) (bool, error) {
	wanted, err := s.bits()
	if err != nil {
		return false, err
	}
	missing, err := bitfield.SubtractBitField(wanted, f.present)
	if err != nil {
		return false, err
	}
	return missing.IsEmpty()
}

// punch turns a span into a hole. Where the file system has none, the error
// matches errors.ErrUnsupported.
func (f *unsealedFile) punch(s span) error {
	const mode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	if err := unix.Fallocate(int(f.Fd()), mode, int64(s.offset), int64(s.size)); err != nil {
		return &os.PathError{Op: "punch a hole in", Path: f.Name(), Err: err}
	}
	return nil
}

// Holds reports whether an unsealed file has all of a range of the sector's data.
func Holds(unsealedPath string, sector abi.SectorSize, offset, size abi.UnpaddedPieceSize) (bool, error) {
	wanted, err := spanOf(sector, offset, size)
	if err != nil {
		return false, err
	}
	file, err := openUnsealed(unsealedPath, sector, os.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	return file.holds(wanted)
}
