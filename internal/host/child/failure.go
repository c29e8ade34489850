package child

import (
	"errors"
	"syscall"

	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/storiface"
)

// Damaged names the sector's files that a failed task found missing or unusable.
func Damaged(err error) storiface.SectorFileType {
	if damage, ok := errors.AsType[*ffi.DamageError](err); ok {
		return damage.Types
	}
	return storiface.FTNone
}

func failedOutcome(err error) outcome {
	return outcome{
		Error:    err.Error(),
		BadProof: errors.Is(err, ErrBadProof),
		NoSpace:  ffi.IsNoSpace(err),
		Damaged:  Damaged(err),
	}
}

// classify gives err, which describes a failed task, the kind that the task's
// error had in the child: it answers Damaged, or matches syscall.ENOSPC.
func (o outcome) classify(err error) error {
	switch types := o.Damaged & storiface.FTAll; {
	case o.NoSpace:
		return noSpaceError{err}
	case types != storiface.FTNone:
		return &ffi.DamageError{Types: types, Err: err}
	}
	return err
}

type noSpaceError struct{ error }

func (e noSpaceError) Unwrap() []error { return []error{e.error, syscall.ENOSPC} }
