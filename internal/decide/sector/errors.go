package sector

import (
	"errors"
	"strings"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// maxErrorLength bounds what a worker's error can put into the database.
const maxErrorLength = 8 << 10

// The kinds of error that the machine tells apart. Mark gives one to an error from outside.
var (
	// ErrNoAnswer is a worker or a host that could not be reached.
	ErrNoAnswer = errors.New("no answer")
	// ErrMissing is a host's own word that a mounted path lacks a file.
	ErrMissing = errors.New("the file is not there")
	// ErrRefused is a host's answer that it cannot serve a file, which does not say why.
	ErrRefused = errors.New("the daemon refuses")
	// ErrNoSpace is a full disk of the miner's.
	ErrNoSpace  = errors.New("no space")
	ErrBadProof = errors.New("the proof is not valid")
	// ErrNoVanilla sends a sector back to C1 or PR1.
	ErrNoVanilla = errors.New("the output of the step before is missing from the miner's repo")
	ErrAborted   = errors.New("aborted by the operator")
)

var (
	errInterrupted = errors.New("the miner stopped before the attempt was under way")
	// errStranded withdraws a task that has not started, and whose files are out of reach.
	errStranded   = errors.New("its files are out of reach")
	errSuperseded = errors.New("a worker has returned with work that was further along")
	// errRepeatPrevious sends a sector back by one step.
	errRepeatPrevious = errors.New("the step before must be repeated")
	errNotStored      = errors.New("the database has not stored")
)

// Mark returns an error with the same text that also matches a kind.
func Mark(err, kind error) error { return marked{err, kind} }

type marked struct{ cause, kind error }

func (m marked) Error() string   { return m.cause.Error() }
func (m marked) Unwrap() []error { return []error{m.cause, m.kind} }

// detour is why a job was withdrawn through no fault of anyone's.
func detour(reason string) error { return Mark(errors.New(reason), errSuperseded) }

// A fetchError is a failed transfer, which is more often the source's fault than the sector's.
type fetchError struct{ error }

func (e fetchError) Error() string { return "fetching its files: " + e.error.Error() }
func (e fetchError) Unwrap() error { return e.error }

// A minerError is the miner's own failure to deal with a result that may be good.
type minerError struct{ error }

func (e minerError) Unwrap() error { return e.error }

func isMissing(err error) bool { return errors.Is(err, ErrMissing) }

// callErrorIn returns a blank one for an error that is not a call's.
func callErrorIn(err error) (failure storiface.CallError, ok bool) {
	if found, ok := errors.AsType[*storiface.CallError](err); ok {
		return *found, true
	}
	return failure, false
}

// damageIn gives the files that a failure names as missing or unusable.
func damageIn(err error) storiface.SectorFileType {
	failure, _ := callErrorIn(err)
	return failure.Damaged
}

func outcomeOf(err error) Outcome {
	failure, _ := callErrorIn(err)
	switch {
	case err == nil:
		return OutcomeDone
	case errors.Is(err, ErrAborted):
		return OutcomeAborted
	case errors.Is(err, placement.ErrWorkerLost), errors.Is(err, placement.ErrWorkerGone), errors.Is(err, errStranded),
		errors.Is(err, errSuperseded), errors.Is(err, ErrNoAnswer), failure.Code == storiface.ErrTempWorkerRestart:
		return OutcomeLost
	}
	return OutcomeFailed
}

// isSetback reports whether an attempt has ended through no fault of the sector's.
func isSetback(err error) bool {
	failure, _ := callErrorIn(err)
	_, fetching := errors.AsType[fetchError](err)
	return errors.Is(err, ErrNoSpace) || errors.Is(err, errSourceMissed) || (fetching && failure.Damaged == noFiles) || outcomeOf(err) == OutcomeLost || failure.Code >= storiface.ErrTempUnknown
}

func mayBeWorkersFault(err error) bool {
	failure, called := callErrorIn(err)
	return errors.Is(err, ErrBadProof) || (called && !isSetback(err) && failure.Damaged|failure.Foreign == noFiles)
}

// Describe gives an error's text within the limit for one that is stored or shown, and nothing for nil.
func Describe(err error) string {
	if err == nil {
		return ""
	}
	return units.Clip(err.Error(), maxErrorLength)
}

// headline is an error's first line. Its attempt keeps the rest.
func headline(err error) string {
	line, _, _ := strings.Cut(Describe(err), "\n")
	return line
}
