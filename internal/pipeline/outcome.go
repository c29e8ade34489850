package pipeline

import (
	"cmp"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
)

// storeRetryDelay is the pause after the database has refused a write.
const storeRetryDelay = 5 * time.Second

// maxPutOff is how often a result is asked for again before it is given up.
const maxPutOff = 600

// A minerError is the miner's own failure to deal with a result that may be good.
type minerError struct{ error }

// store takes the result of the job's call. Only an error of the miner's own is
// returned, so that the worker sends the result again.
func (j *job) store(result calls.Result) error {
	p, s := j.pipeline, j.sector
	s.mu.Lock()
	late, next := j.settled, s.record
	s.mu.Unlock()
	if late {
		return nil
	}

	// Verifying a proof takes a while, so it is done on a copy, outside the lock.
	var failure error
	if result.Failure != nil {
		failure = result.Failure
	} else if j.step.keep != nil {
		failure = j.step.keep(j, result, &next)
	}
	if p.lifetime.Err() != nil {
		return fleet.ErrStopping
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if j.settled {
		return nil
	}
	failure = cmp.Or(j.cancelled, failure)
	if _, ours := errors.AsType[minerError](failure); ours && j.putOff < maxPutOff {
		if j.putOff++; j.putOff == 1 {
			log.Errorw("cannot take a result yet", "sector", next.Number, "error", failure)
		}
		return failure
	}
	if failure != nil {
		return j.settleFailure(failure)
	}
	next.Seed, next.Error = s.record.Seed, s.record.Error // what commands change meanwhile
	if err := j.settle(afterSuccess(next), nil); err != nil {
		return err
	}
	s.setbacks, s.failedOn = 0, uuid.Nil
	return nil
}

// Finished ends the job, and goes on to the sector's next.
func (j *job) Finished(err error) {
	p, s := j.pipeline, j.sector
	if p.lifetime.Err() != nil {
		return // the attempt stays running, for the next process to resume
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !j.settled {
		if err := j.settleFailure(cmp.Or(j.cancelled, err, errInterrupted)); err != nil {
			log.Errorw("outcome not stored: the step will be repeated", "sector", j.input.Number, "error", err)
			j.settled, j.pause = true, storeRetryDelay
		}
	}
	if errors.Is(err, scheduler.ErrWorkerLost) || errors.Is(j.cancelled, errStranded) {
		p.rewindIfStranded(s)
	}

	p.mu.Lock()
	delete(p.jobs, j.task.ID)
	p.mu.Unlock()
	s.job = nil
	close(j.over)
	p.advanceAfter(s, j.pause)
}

func (p *Pipeline) advanceAfter(s *sector, pause time.Duration) {
	if pause > 0 {
		s.backoff = time.AfterFunc(pause, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.backoff = nil
			p.advance(s)
		})
	}
	p.advance(s)
}

func (j *job) settleFailure(cause error) error {
	s := j.sector
	verdict := afterFailure(s.record, s.setbacks, cause)
	if err := j.settle(verdict.sector, cause); err != nil {
		return err
	}
	s.setbacks, j.pause = verdict.setbacks, verdict.pause
	if j.attempt != nil && !isSetback(cause) {
		s.failedOn = j.attempt.Session
	}
	return nil
}

// settle stores the attempt's end and the sector's next state together.
func (j *job) settle(next store.Sector, cause error) error {
	p := j.pipeline
	var ended *store.Attempt
	if j.attempt != nil {
		attempt := *j.attempt
		attempt.Outcome, attempt.Error, attempt.Ended = outcomeOf(cause), describe(cause), time.Now()
		ended = &attempt
	}
	if err := p.save(j.sector, next, ended); err != nil {
		return err
	}
	j.settled = true
	if ended != nil {
		j.attempt = ended
		log.Infow("attempt ended", "sector", next.Number, "task", ended.Task.Short(), "worker", ended.Worker, "outcome", ended.Outcome, "error", ended.Error)
	}
	if next.Step == store.StepSealed {
		if err := p.staging.remove(next.Number); err != nil {
			log.Warnw("staged data not deleted", "sector", next.Number, "error", err)
		}
	}
	return nil
}
