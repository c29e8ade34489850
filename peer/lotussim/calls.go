package lotussim

import (
	"context"
	"errors"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/google/uuid"

	ours "github.com/sealyard/sealyard/storiface"
)

// start answers with a call's ID, and with the outcome of work later. A box that dies meanwhile never does.
func (b *box) start(ctx context.Context, ref storiface.SectorRef, work func(*sector) error) (storiface.CallID, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := errors.Join(ctx.Err(), b.life.Err()); err != nil {
		return storiface.UndefCall, errors.New(err.Error()) // to the caller it is a failed request, not its own cancellation
	}
	call := storiface.CallID{Sector: ref.ID, ID: uuid.New()}
	b.calls[call] = struct{}{}
	b.helpers.Go(func() {
		err := work(b.sectors[ref.ID.Number-1])
		if b.dead() {
			return
		}
		var failure *storiface.CallError
		if err != nil && !errors.As(err, &failure) {
			failure = storiface.Err(storiface.ErrUnknown, err)
		}
		b.mu.Lock()
		delete(b.calls, call)
		b.mu.Unlock()
		// The Return methods differ only in the type of their value, and the manager takes none as zeros.
		must(b.manager.ReturnFetch(b.ctx, call, failure))
	})
	return call, nil
}

// compute starts a task that takes the fleet's time for it, and leaves these files behind.
func (b *box) compute(ctx context.Context, ref storiface.SectorRef, task ours.TaskType, writes storiface.SectorFileType) (storiface.CallID, error) {
	return b.start(ctx, ref, func(s *sector) error {
		scratch := b.disks[storiface.PathSealing]
		sizes, sum := s.sizes(writes)
		b.mu.Lock()
		err := scratch.reserve(sum)
		if task == ours.TTCommit2 {
			b.result.LongestC2Wait = max(b.result.LongestC2Wait, time.Since(s.stepStarted))
		}
		if err != nil {
			b.mu.Unlock()
			return err
		}
		takes := b.tasks.Start(b.Box, task)
		b.mu.Unlock()
		if err := sleep(b.life, takes); err != nil {
			return err
		}

		b.mu.Lock()
		defer b.mu.Unlock()
		for kind, size := range sizes {
			s.put(kind, file{scratch, size})
		}
		if cache, found := s.files[storiface.FTCache]; found && task == ours.TTFinalize {
			s.put(storiface.FTCache, file{disk: cache.disk}) // what is left of it is too small to count
		}
		return nil
	})
}

func (b *box) AddPiece(ctx context.Context, ref storiface.SectorRef, _ []abi.UnpaddedPieceSize, _ abi.UnpaddedPieceSize, _ storiface.Data) (storiface.CallID, error) {
	return b.compute(ctx, ref, ours.TTAddPiece, storiface.FTUnsealed)
}

func (b *box) SealPreCommit1(ctx context.Context, ref storiface.SectorRef, _ abi.SealRandomness, _ []abi.PieceInfo) (storiface.CallID, error) {
	return b.compute(ctx, ref, ours.TTPreCommit1, replica)
}

func (b *box) SealPreCommit2(ctx context.Context, ref storiface.SectorRef, _ storiface.PreCommit1Out) (storiface.CallID, error) {
	return b.compute(ctx, ref, ours.TTPreCommit2, storiface.FTNone)
}

func (b *box) SealCommit1(ctx context.Context, ref storiface.SectorRef, _ abi.SealRandomness, _ abi.InteractiveSealRandomness, _ []abi.PieceInfo, _ storiface.SectorCids) (storiface.CallID, error) {
	return b.compute(ctx, ref, ours.TTCommit1, storiface.FTNone)
}

func (b *box) SealCommit2(ctx context.Context, ref storiface.SectorRef, _ storiface.Commit1Out) (storiface.CallID, error) {
	return b.compute(ctx, ref, ours.TTCommit2, storiface.FTNone)
}

func (b *box) FinalizeSector(ctx context.Context, ref storiface.SectorRef) (storiface.CallID, error) {
	return b.compute(ctx, ref, ours.TTFinalize, storiface.FTNone)
}

func (b *box) ReleaseUnsealed(ctx context.Context, ref storiface.SectorRef, _ []storiface.Range) (storiface.CallID, error) {
	return b.start(ctx, ref, func(s *sector) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		s.delete(storiface.FTUnsealed)
		return nil
	})
}

func (b *box) Fetch(ctx context.Context, ref storiface.SectorRef, kinds storiface.SectorFileType, to storiface.PathType, _ storiface.AcquireMode) (storiface.CallID, error) {
	return b.start(ctx, ref, func(s *sector) error { return s.fetch(kinds, b.disks[to]) })
}

func (b *box) MoveStorage(ctx context.Context, ref storiface.SectorRef, kinds storiface.SectorFileType) (storiface.CallID, error) {
	return b.Fetch(ctx, ref, kinds, storiface.PathStorage, storiface.AcquireMove)
}
