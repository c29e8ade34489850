package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// maxFailures is how often a step may fail before the sector does.
	maxFailures  = 3
	firstBackoff = time.Second
	// maxSetbacks is the same for attempts that end through no fault of the sector's.
	maxSetbacks    = 100
	longestBackoff = time.Minute

	maxErrorLength = 8 << 10
)

var (
	errAborted = errors.New("aborted by the operator")
	// errStranded withdraws a queued task whose files are gone.
	errStranded = errors.New("its files are out of reach")
)

// A fetchError is a failed transfer, which is more often the source's fault than the sector's.
type fetchError struct{ error }

func (e fetchError) Error() string { return "fetching its files: " + e.error.Error() }

func codeOf(err error) storiface.ErrorCode {
	if failure, ok := errors.AsType[*storiface.CallError](err); ok {
		return failure.Code
	}
	return storiface.ErrUnknown
}

func outcomeOf(err error) api.Outcome {
	switch {
	case err == nil:
		return api.OutcomeDone
	case errors.Is(err, errAborted):
		return api.OutcomeAborted
	case errors.Is(err, scheduler.ErrWorkerLost), errors.Is(err, scheduler.ErrWorkerGone), errors.Is(err, errStranded),
		errors.Is(err, api.ErrUnreachable), codeOf(err) == storiface.ErrTempWorkerRestart:
		return api.OutcomeLost
	}
	return api.OutcomeFailed
}

func isSetback(err error) bool {
	_, fetching := errors.AsType[fetchError](err)
	return fetching || outcomeOf(err) == api.OutcomeLost || codeOf(err) >= storiface.ErrTempUnknown
}

// describe bounds what a worker's error can put into the database.
func describe(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxErrorLength)], "?")
}

func afterSuccess(record store.Sector) store.Sector {
	// A bad proof leads back to C1, and that loop must end too.
	if record.Step != store.StepCommit1 {
		record.Failures = 0
	}
	record.Step = nextStep(record)
	return record
}

// A verdict is what a failure leads to.
type verdict struct {
	sector   store.Sector
	setbacks int
	pause    time.Duration
}

func afterFailure(record store.Sector, setbacks int, cause error) verdict {
	task := steps[record.Step].task.Type.Short()
	stop := func(format string, args ...any) verdict {
		if record.Error == "" {
			record.Error = fmt.Sprintf(format, args...)
		}
		return verdict{sector: record}
	}
	switch {
	case errors.Is(cause, errStranded):
		return verdict{sector: record, setbacks: setbacks}
	case errors.Is(cause, errAborted):
		return stop("%s was %s", task, cause)
	case isSetback(cause):
		if setbacks++; setbacks >= maxSetbacks {
			return stop("%s could not be completed in %d tries: %s", task, setbacks, describe(cause))
		}
		return verdict{sector: record, setbacks: setbacks, pause: backoff(setbacks)}
	}

	if errors.Is(cause, execute.ErrBadProof) || errors.Is(cause, errNoCommit1) {
		record.Step = store.StepCommit1
	}
	if record.Failures++; record.Failures >= maxFailures {
		return stop("%s failed %d times: %s", task, record.Failures, describe(cause))
	}
	return verdict{sector: record, pause: backoff(record.Failures)}
}

// backoff doubles with each try.
func backoff(tries int) time.Duration { return min(firstBackoff<<min(tries-1, 16), longestBackoff) }

// rewind returns the latest step whose files are at hand.
func rewind(record store.Sector, available storiface.SectorFileType) store.Sector {
	missing := inputsOf(record) &^ available
	switch {
	case missing == storiface.FTNone:
		return record
	case record.Step == store.StepReleaseUnsealed: // nothing is left to release
		record.Step = store.StepMove
		return rewind(record, available)
	case available.Has(unsealed):
		record.Step = store.StepPreCommit1
	default:
		record.Step = store.StepAddPiece
	}
	// Sealing is deterministic, but only what the new files have shown counts.
	record.PreCommit1, record.CommR, record.Proof, record.InsecureParams = nil, "", nil, false
	return record
}
