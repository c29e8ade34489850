package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// stopTimeout is how long a command waits for a sector's worker to stop.
const stopTimeout = 30 * time.Second

// Seed gives a sector its seed. Giving the same one again changes nothing.
func (p *Pipeline) Seed(_ context.Context, number abi.SectorNumber, seed []byte) error {
	if err := checkSeed(seed); err != nil {
		return err
	}
	return p.change(number, func(_ *sector, next *model.Record) error {
		if next.Chain != nil {
			return fmt.Errorf("sector %d gets its seed from the chain", number)
		}
		if len(next.Seed) > 0 && !bytes.Equal(next.Seed, seed) {
			return fmt.Errorf("sector %d already has a seed", number)
		}
		next.Seed = seed
		return nil
	})
}

// Retry resumes a failed sector at the step where it stopped.
func (p *Pipeline) Retry(ctx context.Context, number abi.SectorNumber) error {
	return p.change(number, func(s *sector, next *model.Record) error {
		if next.Error == "" {
			return fmt.Errorf("sector %d has not failed: it is in %s", number, stateOf(*next))
		}
		if j := s.job; j != nil && j.cancelled != nil && !j.settled {
			return fmt.Errorf("the %s of sector %d has not stopped yet: retry it once it has", j.step.name(), number)
		}
		if err := p.checkForeignGone(ctx, next); err != nil {
			return err
		}
		next.Error, next.Failures, next.Rewinds, s.setbacks = "", 0, 0, 0
		return nil
	})
}

func (p *Pipeline) change(number abi.SectorNumber, edit func(s *sector, next *model.Record) error) error {
	s, err := p.lock(number)
	if err != nil {
		return err
	}
	defer s.mu.Unlock()
	next := s.record()
	if err := edit(s, &next); err != nil {
		return err
	}
	if err := p.save(s, next); err != nil {
		return err
	}
	p.advance(s)
	return nil
}

// Abort stops a task. If it is a sector's, the sector fails until it is retried. That is stored first,
// or a restart would take the call back. The task is stopped even if it cannot be.
func (p *Pipeline) Abort(task uuid.UUID) error {
	p.mu.Lock()
	j := p.jobs[task]
	p.mu.Unlock()
	if j == nil {
		p.Fleet.Cancel(task, errAborted)
		return nil
	}
	var refusal error
	// A job that has ended, or was told to, has nothing to store.
	_ = j.whileCurrent(func(s *sector, next model.Record) error {
		next.Error, j.cancelled = cmp.Or(next.Error, abortReason(j.step)), errAborted
		refusal = p.save(s, next)
		return nil
	})
	p.cancel(j, errAborted)
	return refusal
}

func (p *Pipeline) cancel(j *job, cause error) {
	j.sector.mu.Lock()
	j.cancelled = cause
	j.sector.mu.Unlock()
	j.stop(cause)
}

// halt stops a sector's work for a command, and returns it with its files locked.
func (p *Pipeline) halt(ctx context.Context, number abi.SectorNumber, command string, check func(model.Record) error) (s *sector, unlock func(), err error) {
	var j *job
	// Failing it first keeps further steps from starting, also after a restart.
	err = p.change(number, func(locked *sector, next *model.Record) error {
		s, j = locked, locked.job
		if err := check(*next); err != nil {
			return err
		}
		next.Error = fmt.Sprintf("`miner sectors %s %d` has begun: run it again to finish", command, number)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}

	if j != nil {
		if err := p.dismiss(ctx, j, command); err != nil {
			return nil, nil, err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if unlock, err = p.Index.Lock(waiting, p.id(number), storiface.FTNone, storiface.FTAll); err != nil {
		return nil, nil, fmt.Errorf("sector %d is being read: %s it again afterwards", number, command)
	}
	return s, unlock, nil
}

// dismiss aborts a job, and gives it up if its worker does not answer. The
// worker's slot stays taken, and the call is stopped when it is back.
func (p *Pipeline) dismiss(ctx context.Context, j *job, command string) error {
	p.cancel(j, errAborted)
	select {
	case <-j.over:
	case <-time.After(stopTimeout):
	case <-ctx.Done():
		return ctx.Err()
	}
	s := j.sector
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.job != j:
		return nil
	case j.attempt != nil && j.attempt.Stock: // which cannot stop, and would write on
		return fmt.Errorf("the %s of sector %d has not stopped yet: %s it again once it has", j.step.name(), s.number, command)
	}
	return p.supersede(s, s.record(), errAborted, nil)
}

// Remove is RemoveWith as it was before there were options.
func (p *Pipeline) Remove(ctx context.Context, number abi.SectorNumber) error {
	return p.RemoveWith(ctx, number, api.RemoveOptions{Force: true})
}

// RemoveWith stops a sector's work, and deletes it with its files. Its number stays used.
func (p *Pipeline) RemoveWith(ctx context.Context, number abi.SectorNumber, options api.RemoveOptions) error {
	if err := p.identifyCopies(ctx, number); err != nil {
		return err
	}
	s, unlock, err := p.halt(ctx, number, "remove", func(record model.Record) error {
		if !options.Force && depositAtStake(record) {
			return fmt.Errorf("sector %d is precommitted by lotus-miner and not yet proved, so removing it loses its deposit: give --really-do-it to go on", number)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer unlock()
	// Of the sector remain its number, where its files have been, and what a restore needs.
	err = p.change(number, func(s *sector, next *model.Record) error {
		if s.job != nil {
			return fmt.Errorf("sector %d has been resumed meanwhile", number)
		}
		custody := model.Custody{Foreign: next.Custody.Foreign, SkipTrash: options.SkipTrash}
		if next.Stored != storiface.FTNone && !options.SkipTrash {
			custody.Removed = new(*next)
			p.dropFlow(s, custody.Removed)
		}
		*next = model.Record{Number: number, Step: model.StepRemoved, UsedPaths: next.UsedPaths, Custody: custody}
		p.noteOutdated(s, next)
		return nil
	})
	if err == nil {
		p.tidy(ctx, s)
	}
	return err
}

// depositAtStake holds from the offer, upon which lotus-miner precommits, until it has the proof or has dropped the sector.
func depositAtStake(record model.Record) bool {
	c := record.Chain
	return c != nil && c.Offered != "" && c.FinalState == "" && !isPast(record, model.StepChainDeliver)
}

func (p *Pipeline) snapshot(number abi.SectorNumber) (model.Record, error) {
	s, err := p.lock(number)
	if err != nil {
		return model.Record{}, err
	}
	defer s.mu.Unlock()
	return s.record(), nil
}
