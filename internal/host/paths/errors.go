package paths

import (
	"errors"
	"fmt"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// A ForeignError names a file that is in a call's way, and that the miner does not list.
type ForeignError struct {
	Path storiface.PathID
	Type storiface.SectorFileType
	name string
}

func (e *ForeignError) Error() string {
	return fmt.Sprintf("%s on path %s is not a file that the miner knows, so it is not replaced", e.name, e.Path)
}

// noteFull makes the error of a full disk match ErrNoSpace.
func noteFull(err error) error {
	if sectorfile.IsFull(err) && !errors.Is(err, sectorfile.ErrNoSpace) {
		return fmt.Errorf("%w: %w", sectorfile.ErrNoSpace, err)
	}
	return err
}
