package piece

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Fill adds a range of a sector's data, widened to whole blocks, to an unsealed
// file, and keeps the ranges that are there. A missing or malformed file is
// started anew. dataFrom reads the sector's unpadded data from an offset on.
func Fill(unsealedPath string, sector abi.SectorSize, r storiface.Range, dataFrom func(offset int64) io.Reader) error {
	place, err := spanOf(sector, r.Offset, r.Size)
	if err != nil {
		return err
	}
	file, err := openUnsealed(unsealedPath, sector, os.O_RDWR)
	if _, unreadable := errors.AsType[*fs.PathError](err); errors.Is(err, fs.ErrNotExist) || err != nil && !unreadable {
		file, err = createUnsealed(unsealedPath, sector)
	}
	if err != nil {
		return err
	}
	return errors.Join(file.fill(place, dataFrom(int64(place.offset/paddedBlock*plainBlock))), file.Close())
}

func (f *unsealedFile) fill(place span, data io.Reader) error {
	// Without a trailer, a file that reached the sector's size would count as full.
	if err := f.writeTrailer(f.present); err != nil {
		return err
	}
	out := io.NewOffsetWriter(f, int64(place.offset))
	left := place.size / paddedBlock
	plain := make([]byte, min(left, blocksPerChunk)*plainBlock)
	var padded []byte
	for left > 0 {
		blocks := min(left, blocksPerChunk)
		if _, err := io.ReadFull(data, plain[:blocks*plainBlock]); err != nil {
			return err
		}
		padded = pad(padded[:0], plain[:blocks*plainBlock])
		if _, err := out.Write(padded); err != nil {
			return err
		}
		left -= blocks
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.markPresent(place)
}
