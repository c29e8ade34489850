package pipeline

import (
	"cmp"
	"errors"
	"time"

	"github.com/google/uuid"

	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/cordon"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// storeRetryDelay is the pause after the database has refused a write.
const storeRetryDelay = 5 * time.Second

// maxPutOff is how often a result is asked for again before it is given up.
const maxPutOff = 600

// A minerError is the miner's own failure to deal with a result that may be good.
type minerError struct{ error }

func (e minerError) Unwrap() error { return e.error }

func ours(err error) error {
	if err == nil {
		return nil
	}
	return minerError{err}
}

// store takes the result of the job's call. Only an error of the miner's own is
// returned, so that the worker sends the result again.
func (j *job) store(result journal.Result) error {
	return j.conclude(func(into *model.Record) error {
		switch {
		case result.Failure != nil:
			return result.Failure
		case j.step.keep != nil:
			return j.step.keep(j, result, into)
		}
		return nil
	})
}

// conclude settles the job by a function that either fails or edits the sector.
func (j *job) conclude(keep func(into *model.Record) error) error {
	p, s := j.pipeline, j.sector
	s.mu.Lock()
	late, overtaken, next := j.settled, j.overtaken(), s.record()
	s.mu.Unlock()
	if late {
		return overtaken
	}

	// Verifying a proof takes a while, so it is done on a copy, outside the lock.
	failure := keep(&next)
	if p.lifetime.Err() != nil {
		return workers.ErrStopping
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if j.settled {
		return j.overtaken()
	}
	failure = cmp.Or(j.cancelled, failure)
	if _, ours := errors.AsType[minerError](failure); ours && j.putOff < maxPutOff {
		if j.putOff++; j.putOff == 1 {
			log.Errorw("cannot take a result yet", "sector", next.Number, "error", failure)
		}
		return failure
	}
	if failure != nil {
		return j.settleFailure(s.record(), failure)
	}
	// These are what commands and sweeps change meanwhile.
	now := s.record()
	next.Seed, next.Error, next.Checkpoints, next.DirtyPaths, next.GivenUp = now.Seed, now.Error, now.Checkpoints, now.DirtyPaths, now.GivenUp
	next.Custody.Foreign = now.Custody.Foreign
	j.keepChecksums(&next)
	if err := j.settle(afterSuccess(next), nil); err != nil {
		return err
	}
	s.setbacks, s.failedOn = 0, uuid.Nil
	return nil
}

// overtaken has a result sent again whose attempt was given up as it arrived. It
// then comes as a late one, which may reinstate the attempt. The sector is locked.
func (j *job) overtaken() error {
	if j.attempt != nil && j.attempt.Outcome == model.OutcomeLost {
		return errors.New("the attempt was given up as its result arrived")
	}
	return nil
}

// Finished ends the job, and goes on to the sector's next.
func (j *job) Finished(err error) {
	p, s := j.pipeline, j.sector
	if errors.Is(err, scheduler.ErrWorkerLost) {
		_ = p.Fleet.NoteLosses(p.lifetime) // fails only when the miner stops
	}
	if p.lifetime.Err() != nil {
		return // the attempt stays running, for the next process to resume
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, scheduler.ErrWorkerGone) && j.outlivesSession() {
		j.awaitWorker()
		return
	}
	record := s.record()
	if !errors.Is(err, scheduler.ErrWorkerGone) && p.Fleet.Awaits(j.task.ID) {
		j.noteUnstopped(&record)
	}
	p.Fleet.GiveUp(j.task.ID)
	j.retire(record.GivenUp, cmp.Or(err, errInterrupted))
}

// retire has a locked sector go on once its job's outcome is stored. Without
// that it would have two running attempts, and a restart might resume the wrong one.
func (j *job) retire(unstopped []model.StockCall, cause error) {
	p, s := j.pipeline, j.sector
	if s.job != j || p.lifetime.Err() != nil {
		return // superseded, or left to the next process
	}
	if !j.settled {
		record := s.record()
		record.GivenUp = unstopped
		if err := j.settleFailure(record, cmp.Or(j.cancelled, cause)); err != nil {
			j.retireLater(unstopped, cause, err)
			return
		}
	}
	j.leave()
	p.advanceAfter(s, j.pause)
}

func (j *job) retireLater(unstopped []model.StockCall, cause, refusal error) {
	if reason := "its outcome waits for the database: " + headline(refusal); reason != j.heldUp {
		log.Errorw("outcome not stored yet", "sector", j.input.Number, "error", refusal)
		j.heldUp = reason
	}
	time.AfterFunc(storeRetryDelay, func() {
		j.sector.mu.Lock()
		defer j.sector.mu.Unlock()
		j.retire(unstopped, cause)
	})
}

// outlivesSession reports whether the worker's next process may have the job's call.
func (j *job) outlivesSession() bool {
	return j.hasOpenCall() && j.cancelled == nil && !j.attempt.Stock
}

// hasOpenCall reports whether a restarted miner would wait for the job's call.
func (j *job) hasOpenCall() bool { return j.running && !j.settled && !j.step.streams }

func (p *Pipeline) advanceAfter(s *sector, pause time.Duration) {
	if pause > 0 {
		var timer *time.Timer
		timer = time.AfterFunc(pause, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.backoff == timer {
				s.backoff = nil
				p.advance(s)
			}
		})
		s.backoff = timer
	}
	p.advance(s)
}

func (j *job) settleFailure(record model.Record, cause error) error {
	p, s := j.pipeline, j.sector
	verdict := afterFailure(record, s.setbacks, cause)
	next, damaged := verdict.sector, damageIn(cause)&j.step.inputs(record)
	// The fault may lie with this worker alone, so PC1 is not given up before a second PC2 has failed too.
	if j.spoiledOwnOutput(cause) && record.Failures == 0 {
		damaged = storiface.FTNone
	}
	switch foreign := s.foreignIn(cause); {
	case foreign != nil:
		next, verdict.pause = afterForeign(record, foreign), 0
	case errors.Is(cause, scheduler.ErrWorkerLost), errors.Is(cause, errStranded):
		next = j.fallBack(next)
	case damaged != storiface.FTNone:
		verdict = afterDamage(record, p.available(record)&^damaged, cause)
		next = verdict.sector
	}
	if next.Step == record.Step && j.running && j.attempt.Stock && j.step.encodesInPlace {
		next = afterDamage(next, p.available(next)&^j.task.Reads, cause).sector
	}
	if err := j.settle(next, cause); err != nil {
		return err
	}
	if damaged != storiface.FTNone && !j.spoiledOwnOutput(cause) && !damageIn(cause).Has(pinned(record)) {
		j.blameMaker(damaged)
	}
	s.setbacks, s.pausedBy, j.pause = verdict.setbacks, nil, verdict.pause
	if j.attempt == nil {
		s.pausedBy = cause
	} else if !isSetback(cause) {
		s.failedOn = j.attempt.Session
	}
	return nil
}

func endedAs(attempt model.Attempt, outcome model.Outcome, cause error) *model.Attempt {
	attempt.Outcome, attempt.Error, attempt.Ended = outcome, describe(cause), time.Now()
	return &attempt
}

// settle stores the attempt's end and the sector's next state together.
func (j *job) settle(next model.Record, cause error) error {
	p, s := j.pipeline, j.sector
	var ended *model.Attempt
	if j.attempt != nil {
		ended = endedAs(*j.attempt, outcomeOf(cause), cause)
		ended.Warning = p.Fleet.Reported(ended.ID).Warning
	}
	if next.Step == model.StepSealed {
		p.comeToRest(s, &next)
	}
	if err := p.save(s, next, ended); err != nil {
		return err
	}
	if j.settled = true; ended != nil {
		j.attempt = ended
		j.report(cause)
	}
	return nil
}

// report tells others of the attempt's stored end.
func (j *job) report(cause error) {
	p, a := j.pipeline, *j.attempt
	log.Infow("attempt ended", "sector", a.Sector, "task", a.Task.Short(), "worker", a.Worker, "call", a.Call, "outcome", a.Outcome, "error", a.Error)
	if p.Ended != nil {
		p.Ended(a, max(0, a.Started.Sub(j.submitted)))
	}
	if p.Fleet.Standings == nil || (cause != nil && !mayBeWorkersFault(cause) && !j.spoiledOwnOutput(cause)) {
		return
	}
	gpus := p.Fleet.Reported(a.ID).GPUs
	if failure, ok := errors.AsType[*storiface.CallError](cause); ok && failure.GPUs != nil {
		gpus = failure.GPUs
	}
	p.Fleet.Standings.Note(p.lifetime, cordon.Attempt{Sector: a.Sector, Task: a.Task, Worker: a.Worker, GPUs: gpus, Failed: cause != nil})
}
