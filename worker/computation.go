package worker

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/slots"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/storiface"
)

// A computation is a call that runs in a child process.
type computation struct {
	method  calls.Method
	request execute.Request
	needs   storage.Needs
	// findNeeds, if set, stands in for needs that depend on what the index holds.
	findNeeds func(context.Context, abi.SectorID) (storage.Needs, error)
	// Our miner deletes outdated copies itself. Under a stock one, those of
	// supersedes go before the task, and the spare ones of dropsCopies after it.
	supersedes, dropsCopies storiface.SectorFileType
	// freesSpace lets the task run even when the journal has no room.
	freesSpace bool
}

// An attempt is a computation with all that it holds.
type attempt struct {
	*worker
	call        *calls.Call
	request     execute.Request
	dropsCopies storiface.SectorFileType
	// files is nil if the task has none, and child unless it is detached.
	files *storage.Files
	lease *slots.Lease
	child *execute.Detached
}

// A checkpoint is an attempt on disk. It is stored before the child starts.
type checkpoint struct {
	Task        storiface.TaskType
	Sector      storiface.SectorRef
	DropsCopies storiface.SectorFileType `json:",omitempty"`
	Files       *storage.Held            `json:",omitempty"`
	Lease       slots.Held
}

func (w *worker) start(ctx context.Context, c computation) (storiface.CallID, error) {
	if err := findParams(&c.request); err != nil {
		return storiface.CallID{}, err
	}
	return w.calls.Start(ctx, c.method, c.request.Task, c.request.Sector.ID, func(ctx context.Context, call *calls.Call) (calls.Result, error) {
		if stream, ok := c.request.Data.(io.Closer); ok {
			defer stream.Close()
		}
		a := &attempt{worker: w, call: call, request: c.request, dropsCopies: c.dropsCopies}
		result, err := a.run(ctx, c)
		return a.finish(ctx, result, err)
	})
}

// resume takes over an attempt of an earlier process, at whatever point it is.
func (w *worker) resume(call *calls.Call, encoded json.RawMessage) (_ calls.Work, err error) {
	var saved checkpoint
	if err := json.Unmarshal(encoded, &saved); err != nil {
		return nil, err
	}
	a := &attempt{worker: w, call: call, request: execute.Request{Task: saved.Task, Sector: saved.Sector}, dropsCopies: saved.DropsCopies}
	if saved.Files != nil {
		if a.files, err = w.local.Resume(*saved.Files); err != nil {
			return nil, err
		}
	}
	a.lease, a.child = w.box.slots.Resume(saved.Lease), execute.Adopt(call.Scratch)
	a.showLease()
	if execute.Running(call.Scratch) {
		log.Infow("task adopted", "task", saved.Task.Short(), "sector", saved.Sector.ID.Number, "call", call.ID().ID)
		w.box.adopt(a.child)
	}
	return func(ctx context.Context, _ *calls.Call) (calls.Result, error) {
		result, err := a.follow(ctx)
		return a.finish(ctx, result, err)
	}, nil
}

// run takes the files, and then the GPUs and cores, and runs the child.
func (a *attempt) run(ctx context.Context, c computation) (result execute.Result, err error) {
	if err := a.holdFiles(ctx, c); err != nil {
		return result, err
	}
	if a.lease, err = a.acquire(ctx, a.request, a.showWaiting); err != nil {
		return result, err
	}
	a.call.Begin()
	a.showLease()
	log.Infow("task started", "task", a.request.Task.Short(), "sector", a.request.Sector.ID.Number, "call", a.call.ID().ID)

	err = a.call.Checkpoint(a.checkpoint())
	switch {
	case err == nil && a.request.Data != nil: // its stream ends with this process anyway
		return a.runAttached(ctx, a.call.Scratch, a.request, a.lease)
	case err == nil:
		if a.child, err = a.childFor(a.call.Scratch, a.request, a.lease).Detach(a.request); err == nil {
			return a.follow(ctx)
		}
	}
	if c.freesSpace && calls.IsNoSpace(err) {
		return a.runInScratch(ctx, a.request, a.lease)
	}
	return result, err
}

func (a *attempt) checkpoint() checkpoint {
	saved := checkpoint{Task: a.request.Task, Sector: a.request.Sector, DropsCopies: a.dropsCopies, Lease: a.lease.Held()}
	if a.files != nil {
		saved.Files = new(a.files.Held())
	}
	return saved
}

func (a *attempt) holdFiles(ctx context.Context, c computation) error {
	if c.needs == (storage.Needs{}) && c.findNeeds == nil {
		return nil
	}
	sector := c.request.Sector
	a.showWaiting("waiting for its files")
	err := a.miner.patiently(ctx, func() (err error) {
		if err := a.miner.checkWanted(ctx, a.call); err != nil {
			return err
		}
		if c.findNeeds != nil {
			if c.needs, err = c.findNeeds(ctx, sector.ID); err != nil {
				return err
			}
		}
		// What an earlier attempt left on any host must not be taken for this one's. A miner that sees
		// to it is the safer judge, since this very call may have been given up and replaced by now.
		if c.supersedes != storiface.FTNone && a.miner.stock.Load() {
			if err := a.peers.Remove(ctx, sector.ID, c.supersedes); err != nil {
				log.Warnw("an old copy remains", "sector", sector.ID.Number, "error", err)
			}
		}
		a.files, err = a.local.Hold(ctx, sector, c.needs)
		return err
	})
	if err != nil {
		return err
	}
	a.request.Unsealed = a.files.Path(storiface.FTUnsealed)
	a.request.Sealed = a.files.Path(storiface.FTSealed)
	a.request.Cache = a.files.Path(storiface.FTCache)
	a.request.Update = a.files.Path(storiface.FTUpdate)
	a.request.UpdateCache = a.files.Path(storiface.FTUpdateCache)
	a.request.Scratch = a.files.Scratch()
	return nil
}

func (a *attempt) showWaiting(reason string) {
	a.call.Update(func(status *storiface.LiveCall) { status.Waiting = reason })
}

func (a *attempt) showLease() {
	held := a.lease.Held()
	a.call.Update(func(status *storiface.LiveCall) { status.GPUs, status.CPUs = held.GPUs, held.CPUs })
	if len(held.GPUs) > 0 {
		a.miner.nudge()
	}
}

// follow waits for the detached child, and ends it or leaves it if ctx ends first.
func (a *attempt) follow(ctx context.Context) (execute.Result, error) {
	defer a.child.Close()
	defer a.box.disown(a.child)
	a.watchChild(ctx, a.request, a.lease, a.child.Group, a.child.Done())
	if stopping(ctx) && !a.abortsOnStop.Load() && execute.Running(a.call.Scratch) {
		return execute.Result{}, calls.ErrLeftRunning
	}
	if err := a.child.Abort(); err != nil { // nothing happens to one that has ended
		return execute.Result{}, err
	}
	result, err := a.child.Result(a.request)
	return a.judge(a.request, a.lease, result, err)
}

func stopping(ctx context.Context) bool { return errors.Is(context.Cause(ctx), calls.ErrStopping) }

// finish commits a success, and gives back all that the attempt holds, unless
// it is left to the worker's next run.
func (a *attempt) finish(ctx context.Context, result execute.Result, err error) (calls.Result, error) {
	if errors.Is(err, calls.ErrLeftRunning) {
		a.lease.Leave()
		return calls.Result{}, err
	}
	if a.lease != nil {
		a.lease.Release()
	}
	if a.files != nil {
		if err == nil {
			err = a.commit(ctx)
			if err != nil && a.child != nil && stopping(ctx) {
				return calls.Result{}, calls.ErrLeftRunning
			}
		}
		a.files.Release()
	}
	if err == nil {
		a.dropCopies(ctx)
	}
	return calls.Result{Piece: result.Piece, Cids: result.Cids, Output: result.Output, Vanilla: result.Proofs}, err
}

func (a *attempt) commit(ctx context.Context) error {
	return a.miner.patiently(ctx, func() error { return a.files.Commit(ctx) })
}

func (a *attempt) dropCopies(ctx context.Context) {
	if a.dropsCopies == storiface.FTNone || !a.miner.stock.Load() {
		return
	}
	if err := a.peers.RemoveCopies(ctx, a.request.Sector.ID, a.dropsCopies); err != nil {
		log.Warnw("a spare copy remains", "sector", a.request.Sector.ID.Number, "error", err)
	}
}
