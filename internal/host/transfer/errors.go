package transfer

import (
	"errors"

	"github.com/sealyard/sealyard/storiface"
)

// ErrAbsent is a host's own word that a mounted path lacks a file. A host
// that is away, or a disk that is not mounted, proves nothing of the kind.
var ErrAbsent = errors.New("the file is not there")

// ErrRefused is a host's answer with an error status, which is all that a stock one has for a file that it lacks.
var ErrRefused = errors.New("answered")

// A MissingError names files that are declared, but that none of their holders has.
type MissingError struct {
	Types storiface.SectorFileType
	Cause error
}

func (e *MissingError) Error() string { return e.Cause.Error() }

func (e *MissingError) Unwrap() error { return e.Cause }

// Missing returns the files that err shows to be gone, if any.
func Missing(err error) storiface.SectorFileType {
	if missing, ok := errors.AsType[*MissingError](err); ok {
		return missing.Types
	}
	return storiface.FTNone
}
