package pipeline

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// storeRetryDelay is the pause after the database has refused a write.
const storeRetryDelay = 5 * time.Second

// store takes the result of the job's call. Only an error of the miner's own is
// returned, so that the worker sends the result again.
func (j *job) store(result calls.Result) error {
	p, s := j.pipeline, j.sector
	s.mu.Lock()
	stale := j.settled
	s.mu.Unlock()
	if stale {
		j.discard(result)
		return nil
	}

	// Verifying a proof takes a while, so it is done on a copy, outside the lock.
	next := j.input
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
	if failure = cmp.Or(j.cancelled, failure); failure != nil {
		return j.settleFailure(failure)
	}
	next.Seed, next.Error = s.record.Seed, s.record.Error // what commands change meanwhile
	if err := j.settle(afterSuccess(next), nil); err != nil {
		return err
	}
	s.setbacks = 0
	return nil
}

// discard deletes the files of an attempt that finished after it was given up,
// so that they cannot pass for its replacement's.
func (j *job) discard(result calls.Result) {
	p, s := j.pipeline, j.sector
	s.mu.Lock()
	defer s.mu.Unlock()
	if result.Failure != nil || j.attempt.Outcome == api.OutcomeDone || j.task.Writes == storiface.FTNone {
		return
	}
	if s.job != nil && s.job.attempt != nil && s.job.attempt.Session == j.attempt.Session {
		return // the replacement is on the same worker, and starts by deleting them
	}
	worker, err := p.Fleet.Identify(j.attempt.Session)
	if err != nil {
		return
	}
	paths, err := p.Peers.Index.StorageList(p.lifetime)
	if err == nil {
		others := slices.DeleteFunc(slices.Collect(maps.Keys(paths)), func(id storiface.PathID) bool {
			return slices.Contains(worker.Paths, id)
		})
		err = p.Peers.Remove(p.lifetime, j.task.Sector.ID, j.task.Writes, others...)
	}
	if err != nil {
		log.Warnw("the files of a lost attempt remain", "sector", j.input.Number, "error", err)
	}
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
