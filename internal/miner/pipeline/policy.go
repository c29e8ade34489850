package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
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

	// maxRewinds is the same for going back because a file was missing or damaged.
	maxRewinds = 3

	maxErrorLength = 8 << 10
)

var (
	errAborted = errors.New("aborted by the operator")
	// errStranded withdraws a queued task whose files are gone.
	errStranded  = errors.New("its files are out of reach")
	errNotStored = errors.New("the database has not stored")
)

// A fetchError is a failed transfer, which is more often the source's fault than the sector's.
type fetchError struct{ error }

func (e fetchError) Error() string { return "fetching its files: " + e.error.Error() }

func (e fetchError) Unwrap() error { return e.error }

// damageIn gives the files that a failure names as missing or unusable.
func damageIn(err error) storiface.SectorFileType {
	if failure, ok := errors.AsType[*storiface.CallError](err); ok {
		return failure.Damaged
	}
	return storiface.FTNone
}

func codeOf(err error) storiface.ErrorCode {
	if failure, ok := errors.AsType[*storiface.CallError](err); ok {
		return failure.Code
	}
	return storiface.ErrUnknown
}

func outcomeOf(err error) model.Outcome {
	switch {
	case err == nil:
		return model.OutcomeDone
	case errors.Is(err, errAborted):
		return model.OutcomeAborted
	case errors.Is(err, scheduler.ErrWorkerLost), errors.Is(err, scheduler.ErrWorkerGone), errors.Is(err, errStranded),
		errors.Is(err, errSuperseded), errors.Is(err, api.ErrUnreachable), codeOf(err) == storiface.ErrTempWorkerRestart:
		return model.OutcomeLost
	}
	return model.OutcomeFailed
}

func isSetback(err error) bool {
	_, fetching := errors.AsType[fetchError](err)
	atMiner := errors.Is(err, errNotStored) || journal.IsNoSpace(err)
	return atMiner || (fetching && damageIn(err) == storiface.FTNone) || outcomeOf(err) == model.OutcomeLost || codeOf(err) >= storiface.ErrTempUnknown
}

func mayBeWorkersFault(err error) bool {
	failure, called := errors.AsType[*storiface.CallError](err)
	return errors.Is(err, child.ErrBadProof) || (called && !isSetback(err) && failure.Damaged|failure.Foreign == storiface.FTNone)
}

// describe bounds what a worker's error can put into the database.
func describe(err error) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxErrorLength)], "?")
}

// headline is an error's first line. Its attempt keeps the rest.
func headline(err error) string {
	line, _, _ := strings.Cut(describe(err), "\n")
	return line
}

func afterSuccess(record model.Record) model.Record {
	// A bad proof leads back to this step, and that loop must end too.
	if !steps[record.Step].feedsProof {
		record.Failures = 0
	}
	record.Step = nextStep(record)
	return record
}

func abortReason(s *step) string { return fmt.Sprintf("%s was %s", s.name(), errAborted) }

// A verdict is what a failure leads to.
type verdict struct {
	sector   model.Record
	setbacks int
	pause    time.Duration
}

func afterFailure(record model.Record, setbacks int, cause error) verdict {
	step := steps[record.Step]
	task := step.name()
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
		return stop("%s", abortReason(step))
	case isSetback(cause):
		if setbacks++; setbacks >= maxSetbacks {
			return stop("%s could not be completed in %d tries: %s", task, setbacks, headline(cause))
		}
		return verdict{sector: record, setbacks: setbacks, pause: backoff(setbacks)}
	}

	if errors.Is(cause, child.ErrBadProof) || errors.Is(cause, errNoVanilla) {
		record.Step = step.flow[step.position-1].id
	}
	if record.Failures++; record.Failures >= maxFailures {
		if damageIn(cause).Has(pinned(record)) {
			return stop("%s failed %d times: %s; `miner sectors check %d` examines the stored files", task, record.Failures, headline(cause), record.Number)
		}
		return stop("%s failed %d times: %s", task, record.Failures, headline(cause))
	}
	return verdict{sector: record, pause: backoff(record.Failures)}
}

// backoff doubles with each try.
func backoff(tries int) time.Duration { return min(firstBackoff<<min(tries-1, 16), longestBackoff) }

// afterDamage sends a sector back to the step that makes the files that are not available.
func afterDamage(record model.Record, available storiface.SectorFileType, cause error) verdict {
	task := steps[record.Step].name()
	record, remade := sendBack(record, available)
	log.Warnw("files are to be made again", "sector", record.Number, "files", remade.String(), "step", record.Step, "error", cause)
	if record.Rewinds++; record.Rewinds >= maxRewinds && record.Error == "" {
		record.Error = fmt.Sprintf("its files were missing or damaged %d times, last for %s: %s", record.Rewinds, task, headline(cause))
	}
	return verdict{sector: record, pause: backoff(record.Rewinds)}
}

// sendBack rewinds a sector for good: the files that it makes anew become strays.
func sendBack(record model.Record, available storiface.SectorFileType) (_ model.Record, remade storiface.SectorFileType) {
	record, remade = rewind(record, available)
	for _, file := range remade.Each() {
		setHomes(&record, file, nil)
	}
	return record, remade
}
