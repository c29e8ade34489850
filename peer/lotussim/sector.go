package lotussim

import (
	"context"
	"errors"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
)

// The pauses of Lotus's state machine, after a lack of space and after any other failure.
const (
	spacePause   = 5 * time.Second
	failurePause = time.Minute
)

const replica = storiface.FTSealed | storiface.FTCache

// A step is one call of the state machine on the manager.
type step struct {
	// needs are the files without which the sector has to start again.
	needs storiface.SectorFileType
	// tidies are the files whose holder the step waits for, though it can do without them.
	tidies storiface.SectorFileType
	run    func(context.Context, *sector, storiface.SectorRef) error
}

var steps = []step{
	{run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		_, err := s.manager.AddPiece(ctx, ref, nil, 0, nil)
		return err
	}},
	{needs: storiface.FTUnsealed, run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		_, err := s.manager.SealPreCommit1(ctx, ref, nil, nil)
		return err
	}},
	{needs: replica, run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		_, err := s.manager.SealPreCommit2(ctx, ref, nil)
		return err
	}},
	{needs: replica, run: func(ctx context.Context, s *sector, _ storiface.SectorRef) error {
		return sleep(ctx, s.fleet.SeedWait)
	}},
	{needs: replica, run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		_, err := s.manager.SealCommit1(ctx, ref, nil, nil, nil, storiface.SectorCids{})
		return err
	}},
	{needs: replica, run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		_, err := s.manager.SealCommit2(ctx, ref, nil)
		return err
	}},
	{needs: replica, tidies: storiface.FTUnsealed, run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		return s.manager.ReleaseUnsealed(ctx, ref, nil)
	}},
	{needs: replica, run: func(ctx context.Context, s *sector, ref storiface.SectorRef) error {
		return s.manager.FinalizeSector(ctx, ref) // which also moves it to long-term storage
	}},
}

// A sector stands in for Lotus's state machine.
type sector struct {
	*world
	// ref has a new miner ID each time that the sector starts again. Lotus then
	// takes it for another one, but still queues it by its number.
	ref   storiface.SectorRef
	files map[storiface.SectorFileType]file
	// next is the step in progress, and interrupt cancels it.
	next        int
	interrupt   context.CancelFunc
	stepStarted time.Time
}

func newSector(w *world, number abi.SectorNumber) *sector {
	return &sector{
		world: w, files: map[storiface.SectorFileType]file{}, interrupt: func() {},
		ref: storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: number}, ProofType: w.fleet.Proof()},
	}
}

func (s *sector) seal() {
	for s.next < len(steps) && s.ctx.Err() == nil {
		var refusal storiface.WorkError
		if err := s.takeStep(); errors.As(err, &refusal) && refusal.ErrCode() == storiface.ErrTempAllocateSpace {
			_ = sleep(s.ctx, spacePause)
		} else if err != nil && !errors.Is(err, context.Canceled) {
			_ = sleep(s.ctx, failurePause)
		}
	}
}

func (s *sector) takeStep() error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.mu.Lock()
	if !s.has(steps[s.next].needs) {
		s.delete(storiface.FTAll)
		s.ref.ID.Miner++
		s.next = 0
	}
	s.interrupt, s.stepStarted = cancel, time.Now()
	s.mu.Unlock()

	if err := steps[s.next].run(ctx, s, s.ref); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastProgress = time.Now()
	if s.next++; s.next == len(steps) {
		s.result.Sealed++
		s.result.Makespan = time.Since(s.began)
	}
	return nil
}

// lose forgets the files on a dead box, and interrupts a step that would wait for them for ever.
func (s *sector) lose(dead *box) {
	for kind, f := range s.files {
		if f.disk.box != dead {
			continue
		}
		s.delete(kind)
		if s.next < len(steps) && (steps[s.next].needs | steps[s.next].tidies).Has(kind) {
			s.interrupt()
		}
	}
}
