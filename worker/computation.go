package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/storiface"
)

// A computation is a call that runs in a child process.
type computation struct {
	request child.Request
	needs   paths.Needs
	// findNeeds, if set, stands in for needs that depend on what the index holds.
	findNeeds func(context.Context, abi.SectorID) (paths.Needs, error)
	// Our miner deletes outdated copies itself. Under a stock one, those of
	// supersedes go before the task, and the spare ones of dropsCopies after it.
	supersedes, dropsCopies storiface.SectorFileType
	// checksums are the files that are final once the task is done, so that the miner can tell later damage.
	checksums storiface.SectorFileType
	// freesSpace lets the task run even when the journal has no room.
	freesSpace bool
}

// An attempt is a computation with all that it holds.
type attempt struct {
	*worker
	call        *journal.Call
	request     child.Request
	dropsCopies storiface.SectorFileType
	checksums   storiface.SectorFileType
	// files is nil if the task has none, and child unless it is detached.
	files     *paths.Files
	admission *slots.Admission
	lease     *slots.Lease
	child     *child.Detached
	// restarts counts the children that were killed before this one.
	restarts int
}

// A checkpoint is an attempt on disk. It is stored before the child starts.
type checkpoint struct {
	Task        storiface.TaskType
	Sector      storiface.SectorRef
	DropsCopies storiface.SectorFileType `json:",omitempty"`
	Checksums   storiface.SectorFileType `json:",omitempty"`
	Files       *paths.Held              `json:",omitempty"`
	Lease       slots.Held
	Restart     *restart `json:",omitempty"`
}

func (w *worker) start(ctx context.Context, c computation) (storiface.CallID, error) {
	if err := findParams(&c.request); err != nil {
		return storiface.CallID{}, err
	}
	return w.calls.Start(ctx, journal.MethodOf(c.request.Task), c.request.Task, c.request.Sector.ID, func(ctx context.Context, call *journal.Call) (journal.Result, error) {
		if stream, ok := c.request.Data.(io.Closer); ok {
			defer stream.Close()
		}
		a := &attempt{worker: w, call: call, request: c.request, dropsCopies: c.dropsCopies, checksums: c.checksums}
		result, err := a.run(ctx, c)
		if fetched, ok := c.request.Data.(*source.Reader); ok && err != nil {
			err = cmp.Or(fetched.Failure(), err)
		}
		return a.finish(ctx, result, err)
	})
}

// resume takes over an attempt of an earlier process, at whatever point it is.
func (w *worker) resume(call *journal.Call, encoded json.RawMessage) (_ journal.Work, err error) {
	var saved checkpoint
	if err := json.Unmarshal(encoded, &saved); err != nil {
		return nil, err
	}
	a := &attempt{worker: w, call: call, request: child.Request{Task: saved.Task, Sector: saved.Sector}, dropsCopies: saved.DropsCopies, checksums: saved.Checksums}
	if saved.Restart != nil {
		a.request, a.restarts = saved.Restart.Request, saved.Restart.Count
	}
	if saved.Files != nil {
		if a.files, err = w.local.Resume(*saved.Files); err != nil {
			return nil, err
		}
	}
	a.lease, a.child = w.box.slots.Resume(saved.Lease), child.Adopt(call.Scratch)
	a.showLease()
	if saved.Restart != nil {
		a.discountOutage(saved.Restart.Began)
	}
	if child.Running(call.Scratch) {
		log.Infow("task adopted", "task", saved.Task.Short(), "sector", saved.Sector.ID.Number, "call", call.ID().ID)
		w.box.adopt(a.child)
		a.admission = w.box.budget.Adopt(saved.Task, w.counted(saved.Task, saved.Sector.ProofType))
	}
	return func(ctx context.Context, _ *journal.Call) (journal.Result, error) {
		result, err := a.follow(ctx)
		return a.finish(ctx, result, err)
	}, nil
}

// run takes the files before the GPUs and cores, which would idle during a fetch.
func (a *attempt) run(ctx context.Context, c computation) (result child.Result, err error) {
	if err := a.holdFiles(ctx, c); err != nil {
		return result, err
	}
	return a.compute(ctx, c.freesSpace)
}

func (a *attempt) checkpoint() checkpoint {
	saved := checkpoint{Task: a.request.Task, Sector: a.request.Sector, DropsCopies: a.dropsCopies, Checksums: a.checksums, Lease: a.lease.Held(), Restart: a.restart()}
	if a.files != nil {
		saved.Files = new(a.files.Held())
	}
	return saved
}

func stopping(ctx context.Context) bool { return errors.Is(context.Cause(ctx), journal.ErrStopping) }

// finish commits a success, and gives back all that the attempt holds, unless
// it is left to the worker's next run.
func (a *attempt) finish(ctx context.Context, result child.Result, err error) (journal.Result, error) {
	if errors.Is(err, journal.ErrLeftRunning) {
		if a.lease != nil {
			a.lease.Leave()
		}
		return journal.Result{}, err
	}
	if a.lease != nil {
		a.lease.Release()
	}
	if a.admission != nil {
		a.admission.Release()
	}
	var sums map[storiface.SectorFileType]string
	if a.files != nil {
		if err == nil {
			sums, err = a.commit(ctx)
			if err != nil && a.child != nil && stopping(ctx) {
				return journal.Result{}, journal.ErrLeftRunning
			}
		}
		err = a.files.Blame(err)
		a.files.Release()
	}
	if err == nil {
		a.dropCopies(ctx)
	}
	return journal.Result{Piece: result.Piece, Cids: result.Cids, Output: result.Output, Vanilla: result.Proofs, Checksums: sums}, err
}
