package piece

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Trim frees all of an unsealed file but the ranges to keep. On a file system
// without holes the rest is marked absent, but still takes up space.
func Trim(unsealedPath string, sector abi.SectorSize, keep []storiface.Range) error {
	unwanted, err := spansOutside(sector, keep)
	if err != nil {
		return err
	}
	file, err := openUnsealed(unsealedPath, sector, os.O_RDWR)
	if err != nil {
		return err
	}
	return errors.Join(file.free(unwanted), file.Close())
}

func spansOutside(sector abi.SectorSize, ranges []storiface.Range) ([]span, error) {
	inside := []span{{offset: uint64(sector)}} // closes the last gap
	for _, r := range ranges {
		s, err := spanOf(sector, r.Offset, r.Size)
		if err != nil {
			return nil, err
		}
		inside = append(inside, s)
	}
	slices.SortFunc(inside, func(a, b span) int { return cmp.Compare(a.offset, b.offset) })
	var outside []span
	var end uint64
	for _, s := range inside {
		if s.offset > end {
			outside = append(outside, span{end, s.offset - end})
		}
		end = max(end, s.offset+s.size)
	}
	return outside, nil
}

func (f *unsealedFile) free(spans []span) error {
	for _, s := range spans {
		if err := f.markAbsent(s); err != nil {
			return err
		}
		if err := f.punch(s); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return nil
}
