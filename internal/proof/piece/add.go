package piece

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/units"
)

// Add writes size bytes of data to an unsealed file, straight after the
// existing pieces; the caller adds filler to align it. The first piece starts
// a new file. A piece that fails is not recorded, and can be added again.
func Add(unsealedPath string, sector abi.SectorSize, existing []abi.UnpaddedPieceSize,
	size abi.UnpaddedPieceSize, data io.Reader,
) (abi.PieceInfo, error) {
	place, err := placeAfter(sector, existing, size)
	if err != nil {
		return abi.PieceInfo{}, err
	}
	if count, ok := ZeroCount(data); ok && count < int64(size) {
		return abi.PieceInfo{}, shortData(count, size)
	}
	file, err := openToAdd(unsealedPath, sector, place.offset)
	if err != nil {
		return abi.PieceInfo{}, err
	}
	info, err := file.add(place, data)
	if err = errors.Join(err, file.Close()); err != nil {
		if place.offset == 0 {
			_ = os.Remove(unsealedPath)
		}
		return abi.PieceInfo{}, err
	}
	return info, nil
}

func placeAfter(sector abi.SectorSize, existing []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize) (span, error) {
	var offset uint64
	for _, earlier := range existing {
		if err := checkSize(earlier); err != nil {
			return span{}, fmt.Errorf("an existing piece: %w", err)
		}
		offset += uint64(earlier.Padded())
	}
	if err := checkSize(size); err != nil {
		return span{}, err
	}
	place := span{offset, uint64(size.Padded())}
	if place.offset+place.size > uint64(sector) {
		return span{}, fmt.Errorf("a piece of %s does not fit: %s of the sector's %s are taken",
			units.Bytes(place.size), units.Bytes(offset), units.Bytes(sector))
	}
	if place.offset%place.size != 0 {
		return span{}, fmt.Errorf("a piece of %s cannot start at offset %d: add filler up to a multiple of its size",
			units.Bytes(place.size), offset)
	}
	return place, nil
}

func openToAdd(path string, sector abi.SectorSize, offset uint64) (*unsealedFile, error) {
	if offset == 0 {
		return createUnsealed(path, sector)
	}
	file, err := openUnsealed(path, sector, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	held, err := file.holds(span{0, offset})
	if err == nil && !held {
		err = fmt.Errorf("%s lacks some of the existing pieces, which take %s", path, units.Bytes(offset))
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// add orders its writes so that the trailer never claims data that is not on disk.
func (f *unsealedFile) add(place span, data io.Reader) (abi.PieceInfo, error) {
	if err := f.markAbsent(place); err != nil {
		return abi.PieceInfo{}, err
	}
	write := f.writeData
	if _, ok := ZeroCount(data); ok {
		write = f.writeZeros
	}
	info, err := write(place, data)
	if err != nil {
		_ = f.punch(place) // only to free the space: the trailer does not claim it
		return abi.PieceInfo{}, err
	}
	if err := f.Sync(); err != nil {
		return abi.PieceInfo{}, err
	}
	return info, f.markPresent(place)
}

// writeZeros punches the span out, as an earlier attempt may have left data there.
func (f *unsealedFile) writeZeros(place span, zeros io.Reader) (abi.PieceInfo, error) {
	err := f.punch(place)
	if errors.Is(err, errors.ErrUnsupported) {
		_, err = io.Copy(io.NewOffsetWriter(f, int64(place.offset)), Zeros(int64(place.size)))
	}
	if err != nil {
		return abi.PieceInfo{}, err
	}
	return Commit(zeros, abi.PaddedPieceSize(place.size).Unpadded())
}

func (f *unsealedFile) writeData(place span, data io.Reader) (abi.PieceInfo, error) {
	size := abi.PaddedPieceSize(place.size).Unpadded()
	info, length, err := commit(data, size, func(padded []byte, offset int64) error {
		offset += int64(place.offset)
		_, err := f.WriteAt(padded, offset)
		// The disk starts at once, so that the sync at the end has little left to do. It is only a hint.
		_ = unix.SyncFileRange(int(f.Fd()), offset, int64(len(padded)), unix.SYNC_FILE_RANGE_WRITE)
		return err
	})
	if err == nil && length < int64(size) {
		err = shortData(length, size)
	}
	return info, err
}

func shortData(length int64, size abi.UnpaddedPieceSize) error {
	return fmt.Errorf("the data ended after %d of the piece's %d bytes", length, size)
}
