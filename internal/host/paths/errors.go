package paths

import (
	"context"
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

// errPathAway gives a failure the code by which the miner does not hold it against the sector.
var errPathAway = &storiface.CallError{Code: storiface.ErrTempUnknown, Message: "a path is out of service"}

// A pathFault is a failure of a path, and not of what was asked of it. It hides
// its cause, since a file that is not found on an unmounted path is not missing.
type pathFault struct{ cause error }

func (f pathFault) Error() string { return f.cause.Error() }
func (f pathFault) Unwrap() error { return errPathAway }

// blamePaths makes a failure a pathFault if one of the paths that the work used is away.
func blamePaths(failure error, used ...*localPath) error {
	if failure == nil || errors.Is(failure, errPathAway) || errors.Is(failure, context.Canceled) {
		return failure
	}
	for _, p := range used {
		if err := p.checkInReach(); err != nil {
			return fmt.Errorf("%w, after %s", err, failure.Error())
		}
	}
	return failure
}

func isSilence(err error) bool {
	_, silent := errors.AsType[*silentError](err)
	return silent
}
