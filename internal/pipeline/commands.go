package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/storiface"
)

// stopTimeout is how long Remove waits for a sector's worker to stop.
const stopTimeout = 30 * time.Second

// Seed gives a sector its seed. Giving the same one again changes nothing.
func (p *Pipeline) Seed(_ context.Context, number abi.SectorNumber, seed []byte) error {
	if err := checkSeed(seed); err != nil {
		return err
	}
	return p.change(number, func(_ *sector, next *store.Sector) error {
		if len(next.Seed) > 0 && !bytes.Equal(next.Seed, seed) {
			return fmt.Errorf("sector %d already has a seed", number)
		}
		next.Seed = seed
		return nil
	})
}

// Retry resumes a failed sector at the step where it stopped.
func (p *Pipeline) Retry(_ context.Context, number abi.SectorNumber) error {
	return p.change(number, func(s *sector, next *store.Sector) error {
		if next.Error == "" {
			return fmt.Errorf("sector %d has not failed: it is in %s", number, stateOf(*next))
		}
		next.Error, next.Failures, s.setbacks = "", 0, 0
		return nil
	})
}

func (p *Pipeline) change(number abi.SectorNumber, edit func(s *sector, next *store.Sector) error) error {
	s, err := p.lock(number)
	if err != nil {
		return err
	}
	defer s.mu.Unlock()
	next := s.record
	if err := edit(s, &next); err != nil {
		return err
	}
	if err := p.save(s, next, nil); err != nil {
		return err
	}
	p.advance(s)
	return nil
}

// Abort stops a task. If it is a sector's, the sector fails until it is retried.
func (p *Pipeline) Abort(task uuid.UUID) {
	p.mu.Lock()
	j := p.jobs[task]
	p.mu.Unlock()
	if j == nil {
		p.Fleet.Cancel(task, errAborted)
		return
	}
	p.cancel(j, errAborted)
}

func (p *Pipeline) cancel(j *job, cause error) {
	j.sector.mu.Lock()
	j.cancelled = cause
	j.sector.mu.Unlock()
	p.Fleet.Cancel(j.task.ID, cause)
}

// Remove stops a sector's work, and deletes it with its files. Its number stays used.
func (p *Pipeline) Remove(ctx context.Context, number abi.SectorNumber) error {
	var s *sector
	var j *job
	// Failing it first keeps further steps from starting, also after a restart.
	err := p.change(number, func(locked *sector, next *store.Sector) error {
		s, j = locked, locked.job
		next.Error = fmt.Sprintf("its removal has begun: `miner sectors remove %d` finishes it", number)
		return nil
	})
	if err != nil {
		return err
	}

	waiting, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if j != nil {
		p.cancel(j, errAborted)
		select {
		case <-j.over:
		case <-waiting.Done():
			return fmt.Errorf("the %s of sector %d has not stopped yet: remove it again once it has", j.task.Type.Short(), number)
		}
	}
	unlock, err := p.Index.Lock(waiting, p.id(number), storiface.FTNone, storiface.FTAll)
	if err != nil {
		return fmt.Errorf("sector %d is being read: remove it again afterwards", number)
	}
	defer unlock()

	return p.erase(ctx, s)
}

// erase leaves of a sector only its number, and where its files have been.
func (p *Pipeline) erase(ctx context.Context, s *sector) error {
	live, err := p.Fleet.LivePaths(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	number := s.record.Number
	tombstone := store.Sector{Number: number, Step: store.StepRemoved, Visited: s.record.Visited}
	// A sealed sector may have been moved by hand.
	copies, err := p.Peers.Index.StorageFindSector(ctx, p.id(number), storiface.FTAll, 0, false)
	if err != nil {
		return err
	}
	for _, c := range copies {
		tombstone.Visited = union(tombstone.Visited, []storiface.PathID{c.ID})
	}
	if err := p.save(s, tombstone, nil); err != nil {
		return err
	}
	if err := errors.Join(p.hideStrays(s), p.staging.remove(number)); err != nil {
		return fmt.Errorf("sector %d is removed, but some of its files remain: %w", number, err)
	}
	purging, cancel := context.WithTimeout(ctx, purgeTimeout)
	defer cancel()
	if err := p.purgeLive(purging, s, live); err != nil {
		log.Warnw("a removed sector's files will be deleted when their worker answers", "error", err)
	}
	return nil
}

// VerifySector checks a sector's stored proof.
func (p *Pipeline) VerifySector(ctx context.Context, number abi.SectorNumber) (api.Verification, error) {
	record, err := p.snapshot(number)
	if err != nil {
		return api.Verification{}, err
	}
	if len(record.Proof) == 0 {
		return api.Verification{}, fmt.Errorf("sector %d has no proof yet: it is in %s", number, stateOf(record))
	}
	insecure, err := p.Verify(ctx, p.claim(record))
	return api.Verification{InsecureParams: insecure}, err
}

func (p *Pipeline) snapshot(number abi.SectorNumber) (store.Sector, error) {
	s, err := p.lock(number)
	if err != nil {
		return store.Sector{}, err
	}
	defer s.mu.Unlock()
	return s.record, nil
}
