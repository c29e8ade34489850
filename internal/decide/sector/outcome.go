package sector

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// MaxFailures is how often a step may fail before the sector does.
	MaxFailures = 3
	// MaxSetbacks is the same for attempts that end through no fault of the sector's.
	MaxSetbacks = 100
	// MaxRewinds is the same for going back because a file was missing or damaged.
	MaxRewinds = 3

	// setbacksToMoveOn is after how many setbacks in a row the next attempt prefers another worker.
	setbacksToMoveOn = 4

	firstBackoff = time.Second
	// LongestBackoff is the longest pause between two attempts.
	LongestBackoff = time.Minute
)

// Backoff is the pause after so many tries. It doubles with each.
func Backoff(tries int) time.Duration { return min(firstBackoff<<min(tries-1, 16), LongestBackoff) }

// succeed ends the job, and takes the sector from a record with its result to the next step.
func (j *job) succeed(next Record) {
	s := j.sector
	var checksums Checksums // a stock worker takes none
	if j.call != nil {
		checksums = j.call.checksums
	}
	for _, file := range j.step.makes(j.input).Each() {
		next.Custody.Made = withEntry(next.Custody.Made, file, checksums[file])
	}
	// A bad proof leads back to this step, and that loop must end too.
	if !j.step.feedsProof() {
		next.Failures = 0
	}
	next.Custody.BadPiece = 0
	if next.Custody.Moving = j.leftToMove(&next); next.Custody.Moving == noFiles {
		next.Step = next.nextStep()
	}
	if !next.InFlow() {
		if first := j.step.flow[0].id; first == StepAddPiece || first == StepChainAddPiece {
			next.SealedAt = s.m.now
		}
		s.comeToRest(&next)
		s.lookAgainForSurvivors() // the stored replica is one
	}
	s.endJob(next, nil)
	s.retries = retries{blame: s.retries.blame}
}

// fail ends the job, and has the sector try again, go back, or stop.
func (j *job) fail(cause error) {
	s, before := j.sector, j.sector.record
	next, retry := *before, &s.retries
	cause = next.notePieceError(cmp.Or(j.stopping, cause))
	pause := next.countFailure(cause, &retry.setbacks)

	damaged := damageIn(cause) & j.step.inputs(before)
	// The fault may lie with this worker alone, so PC1 is not given up before a second PC2 has failed too.
	if j.spoiledOwnOutput(cause) && before.Failures == 0 {
		damaged = noFiles
	}
	switch foreign := s.foreignIn(cause); {
	case foreign != nil:
		next, pause = *before, 0
		next.stopForForeign(foreign)
	case errors.Is(cause, placement.ErrWorkerLost), errors.Is(cause, errStranded):
		j.fallBack(&next)
	case next.mustDoWithoutUnsealed():
		next, pause = s.goOnWithoutUnsealed(cause), 0
	case damaged != noFiles:
		next, retry.setbacks = *before, 0
		pause = s.goBackForDamage(&next, damaged, cause)
	}
	// A stock PC2 that has failed leaves the sealed file half encoded.
	if next.Step == before.Step && j.running && j.attempt.Stock && j.step.encodesInPlace() {
		s.goBackForDamage(&next, j.reads, cause)
	}
	if !next.InFlow() {
		s.comeToRest(&next)
	}
	s.endJob(next, cause)

	if damaged != noFiles && !j.spoiledOwnOutput(cause) && !damageIn(cause).Has(before.Pinned()) {
		j.blameMaker(damaged)
	}
	retry.notBefore, retry.pausedBy = s.m.now.Add(pause), nil
	if j.attempt == nil {
		retry.pausedBy = cause
	} else if !isSetback(cause) || j.step.stores() && retry.setbacks >= MaxFailures {
		// The weights would send a sector to the same path for good, whatever fails there.
		retry.failedOn = j.attempt.Session
	}
	// A worker that cannot even begin, as when it cannot delete an old copy, would get the task again and again.
	if retry.setbacks >= setbacksToMoveOn && j.task != nil && j.task.session != uuid.Nil {
		retry.failedOn = j.task.session
	}
}

// countFailure stops a sector that has had too many, and else returns the pause before its next attempt.
func (r *Record) countFailure(cause error, setbacks *int) (pause time.Duration) {
	step, inARow := r.step(), *setbacks
	*setbacks = 0
	switch {
	case errors.Is(cause, errStranded):
		*setbacks = inARow
		return 0
	case errors.Is(cause, ErrAborted):
		r.stop("%s", abortReason(step))
		return 0
	case isSetback(cause) && inARow+1 >= MaxSetbacks:
		r.stop("%s could not be completed in %d tries: %s", step.name(), inARow+1, headline(cause))
		return 0
	case isSetback(cause):
		*setbacks = inARow + 1
		return Backoff(*setbacks)
	}

	if errors.Is(cause, ErrBadProof) || errors.Is(cause, ErrNoVanilla) || errors.Is(cause, errRepeatPrevious) {
		r.Step = step.flow[step.position-1].id
	}
	r.Failures++
	if r.Failures < MaxFailures {
		return Backoff(r.Failures)
	}
	var advice string
	if damageIn(cause).Has(r.Pinned()) {
		advice = fmt.Sprintf("; `miner sectors check %d` examines the stored files", r.Number)
	}
	r.stop("%s failed %d times: %s%s", step.name(), r.Failures, headline(cause), advice)
	return 0
}

// stop fails a sector. One that has failed already keeps its first reason.
func (r *Record) stop(format string, args ...any) {
	if r.Error == "" {
		r.Error = fmt.Sprintf(format, args...)
	}
}

// goBackForDamage sends a sector back to the step that makes some files, and returns the pause before that.
func (s *state) goBackForDamage(next *Record, damaged storiface.SectorFileType, cause error) time.Duration {
	name := next.step().name()
	remade := next.sendBack(s.available() &^ damaged)
	s.log(Warning, "files are to be made again", "files", remade.String(), "step", next.Step, "error", cause)
	next.Rewinds++
	if next.Rewinds >= MaxRewinds {
		next.stop("its files were missing or damaged %d times, last for %s: %s", next.Rewinds, name, headline(cause))
	}
	return Backoff(next.Rewinds)
}

// spoiledOwnOutput reports whether a failure is that of a task whose trial of its own replica failed.
func (j *job) spoiledOwnOutput(cause error) bool {
	return j.running && j.step.encodesInPlace() && damageIn(cause).Has(sectorKey)
}

// blameMaker counts damage against the worker that last wrote those files, and has another worker make them again if there is one.
func (j *job) blameMaker(damaged storiface.SectorFileType) {
	var maker *step
	for _, earlier := range j.step.flow[:j.step.position] {
		if earlier.makes(j.input).Has(damaged) {
			maker = earlier
		}
	}
	if maker != nil {
		j.sector.retries.blame = j.sector.send(Blame{maker.task})
	}
}

// redirect has the sector go on from another record at once. Its job, if it has one, ends through no fault of its own.
func (s *state) redirect(next Record, cause error) {
	s.endJob(next, cause)
	s.retries.notBefore = time.Time{}
}

// endJob stores the attempt's end and the sector's next record together. A call that has not ended is given up.
func (s *state) endJob(next Record, cause error) {
	j := s.job
	if j == nil {
		s.commit(next)
		return
	}
	s.job = nil
	if j.attempt != nil {
		j.attempt.Outcome, j.attempt.Error, j.attempt.Ended = outcomeOf(cause), Describe(cause), s.m.now
		if j.call != nil {
			s.noteReported(j.call)
			j.attempt.Warning = j.call.warning
		}
	}
	s.commit(next, j.attempt)
	if j.attempt != nil {
		j.reportEnd(cause)
	}
	j.reset()
	j.search.forget()
	j.lotus.reset()
	s.leaveTask(j.task, cause)
}

func (j *job) reportEnd(cause error) {
	s, a := j.sector, j.attempt
	s.log(Info, "attempt ended", "task", a.Task.Short(), "worker", a.Worker, "call", a.Call, "outcome", a.Outcome, "error", a.Error)
	ended := AttemptEnded{Attempt: *a, Submitted: j.submitted, SaysOfWorker: cause == nil || mayBeWorkersFault(cause) || j.spoiledOwnOutput(cause)}
	ended.Overran, ended.InTime = errors.Is(cause, placement.ErrOverrun), cause == nil && j.beatTicket()
	if failure, ok := errors.AsType[*storiface.CallError](cause); ok && failure.GPUs != nil {
		ended.GPUs = failure.GPUs
	} else if j.call != nil {
		ended.GPUs = j.call.gpus
	}
	s.emit(ended)
}
