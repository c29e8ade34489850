package storage

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/sealyard/sealyard/storiface"
)

var (
	// ErrNoSpace means that no path may take a file, that none has room for it,
	// or that a disk filled up under it.
	ErrNoSpace = errors.New("no space")

	// errAbsent is a host's own word that a mounted path lacks a file. A host
	// that is away, or a disk that is not mounted, proves nothing of the kind.
	errAbsent = errors.New("the file is not there")
)

// A MissingError names files that are declared, but that none of their holders has.
type MissingError struct {
	Types storiface.SectorFileType
	cause error
}

func (e *MissingError) Error() string { return e.cause.Error() }

func (e *MissingError) Unwrap() error { return e.cause }

// Missing returns the files that err shows to be gone, if any.
func Missing(err error) storiface.SectorFileType {
	if missing, ok := errors.AsType[*MissingError](err); ok {
		return missing.Types
	}
	return storiface.FTNone
}

// A ForeignError names a file that is in a call's way, and that the miner does not list.
type ForeignError struct {
	Path storiface.PathID
	Type storiface.SectorFileType
	name string
}

func (e *ForeignError) Error() string {
	return fmt.Sprintf("%s on path %s is not a file that the miner knows, so it is not replaced", e.name, e.Path)
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// noteFull makes the error of a full disk match ErrNoSpace.
func noteFull(err error) error {
	if isFull(err) && !errors.Is(err, ErrNoSpace) {
		return fmt.Errorf("%w: %w", ErrNoSpace, err)
	}
	return err
}

// joinErrors is errors.Join on one line.
func joinErrors(errs ...error) (joined error) {
	for _, err := range errs {
		if joined == nil {
			joined = err
		} else if err != nil {
			joined = fmt.Errorf("%w; %w", joined, err)
		}
	}
	return joined
}
