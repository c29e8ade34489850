package worker

import (
	"context"
	"errors"
	"io"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/params"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/storiface"
)

const replica = storiface.FTSealed | storiface.FTCache

// A computation is a call that runs in a child process.
type computation struct {
	method  calls.Method
	request execute.Request
	// uses are files that must exist, and creates are made anew.
	uses, creates storiface.SectorFileType
}

func (w *worker) dataCid(_ context.Context, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
	return w.start(computation{
		method:  calls.DataCid,
		request: execute.Request{Task: storiface.TTDataCid, PieceSize: size, Data: data},
	})
}

func (w *worker) addPiece(_ context.Context, sector storiface.SectorRef, existing []abi.UnpaddedPieceSize, size abi.UnpaddedPieceSize, data io.Reader) (storiface.CallID, error) {
	c := computation{
		method:  calls.AddPiece,
		request: execute.Request{Task: storiface.TTAddPiece, Sector: sector, Existing: existing, PieceSize: size, Data: data},
		uses:    storiface.FTUnsealed,
	}
	if len(existing) == 0 {
		c.uses, c.creates = storiface.FTNone, storiface.FTUnsealed
	}
	return w.start(c)
}

func (w *worker) preCommit1(_ context.Context, sector storiface.SectorRef, ticket abi.SealRandomness, pieces []abi.PieceInfo) (storiface.CallID, error) {
	return w.start(computation{
		method:  calls.SealPreCommit1,
		request: execute.Request{Task: storiface.TTPreCommit1, Sector: sector, Ticket: ticket, Pieces: pieces},
		uses:    storiface.FTUnsealed,
		creates: replica,
	})
}

func (w *worker) preCommit2(_ context.Context, sector storiface.SectorRef, preCommit1 []byte) (storiface.CallID, error) {
	return w.start(computation{
		method:  calls.SealPreCommit2,
		request: execute.Request{Task: storiface.TTPreCommit2, Sector: sector, Input: preCommit1},
		uses:    replica,
	})
}

func (w *worker) commit1(_ context.Context, sector storiface.SectorRef, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness, pieces []abi.PieceInfo, cids storiface.SectorCids) (storiface.CallID, error) {
	return w.start(computation{
		method:  calls.SealCommit1,
		request: execute.Request{Task: storiface.TTCommit1, Sector: sector, Ticket: ticket, Seed: seed, Pieces: pieces, Cids: cids},
		uses:    replica,
	})
}

func (w *worker) commit2(_ context.Context, sector storiface.SectorRef, commit1 []byte) (storiface.CallID, error) {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return storiface.CallID{}, err
	}
	set := params.Find(size, params.Proving)
	if set.Problem != "" {
		return storiface.CallID{}, errors.New(set.Problem)
	}
	return w.start(computation{
		method:  calls.SealCommit2,
		request: execute.Request{Task: storiface.TTCommit2, Sector: sector, Input: commit1, ParamsDir: set.Dir},
	})
}

func (w *worker) finalize(_ context.Context, sector storiface.SectorRef) (storiface.CallID, error) {
	return w.start(computation{
		method:  calls.FinalizeSector,
		request: execute.Request{Task: storiface.TTFinalize, Sector: sector},
		uses:    storiface.FTCache,
	})
}

func (w *worker) releaseUnsealed(_ context.Context, sector storiface.SectorRef, keep []storiface.Range) (storiface.CallID, error) {
	if len(keep) > 0 {
		return w.start(computation{
			method:  calls.ReleaseUnsealed,
			request: execute.Request{Task: storiface.TTFinalizeUnsealed, Sector: sector, Keep: keep},
			uses:    storiface.FTUnsealed,
		})
	}
	return w.calls.Start(calls.ReleaseUnsealed, storiface.TTFinalizeUnsealed, sector.ID, func(ctx context.Context, _ *calls.Call) (calls.Result, error) {
		return calls.Result{}, w.miner.patiently(ctx, func() error { return w.peers.Remove(ctx, sector.ID, storiface.FTUnsealed) })
	})
}

func (w *worker) start(c computation) (storiface.CallID, error) {
	return w.calls.Start(c.method, c.request.Task, c.request.Sector.ID, func(ctx context.Context, call *calls.Call) (calls.Result, error) {
		if stream, ok := c.request.Data.(io.Closer); ok {
			defer stream.Close()
		}
		if c.uses|c.creates == storiface.FTNone {
			return w.runChild(ctx, call, c.request)
		}
		return w.runOnFiles(ctx, call, c)
	})
}

func (w *worker) runOnFiles(ctx context.Context, call *calls.Call, c computation) (calls.Result, error) {
	sector := c.request.Sector
	var files *storage.Files
	err := w.miner.patiently(ctx, func() (err error) {
		// What an earlier attempt left on any host must not be taken for this one's. A miner that sees
		// to it is the safer judge, since this very call may have been given up and replaced by now.
		if c.creates != storiface.FTNone && !w.miner.deletesOldCopies.Load() {
			if err := w.peers.Remove(ctx, sector.ID, c.creates); err != nil {
				log.Warnw("an old copy remains", "sector", sector.ID.Number, "error", err)
			}
		}
		files, err = w.local.Acquire(ctx, sector, c.uses, c.creates)
		return err
	})
	if err != nil {
		return calls.Result{}, err
	}
	defer files.Release()

	c.request.Unsealed = files.Path(storiface.FTUnsealed)
	c.request.Sealed = files.Path(storiface.FTSealed)
	c.request.Cache = files.Path(storiface.FTCache)
	result, err := w.runChild(ctx, call, c.request)
	if err != nil {
		return result, err
	}
	return result, w.miner.patiently(ctx, func() error { return files.Commit(ctx) })
}
