// Package journal runs a worker's asynchronous calls. Each is recorded on disk,
// answered at once, run in the background, and its result is sent until the
// miner acknowledges it.
//
// A call's record holds nothing at first, then a checkpoint, and last the result.
// After a restart, the call accordingly fails, is resumed, or has its result sent again.
package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("worker")

// maxLive is far above what any box runs, and bounds a worker's report.
const maxLive = 4096

// Deliver makes one try at handing a result to the miner.
type Deliver func(ctx context.Context, method Method, id storiface.CallID, result Result) error

// Hooks connect a Runner to its daemon. Only Deliver is required.
type Hooks struct {
	Deliver Deliver
	// Resume takes back what a call held at its checkpoint, and returns the rest of its work.
	Resume func(call *Call, checkpoint json.RawMessage) (Work, error)
	// AdmitTransfer waits for a transfer's turn, which lasts until release.
	AdmitTransfer func(ctx context.Context, call *Call, method Method, sector storiface.SectorRef) (release func(), err error)
	// Ended is told once of each call's end, with a nil failure for a success.
	Ended func(task storiface.TaskType, took time.Duration, failure *storiface.CallError)
}

// A Runner owns the calls of one worker.
type Runner struct {
	journal journal
	hooks   Hooks
	// Work stops first, so that its end can still be reported.
	working, delivering         context.Context
	stopWorking, stopDelivering context.CancelCauseFunc
	running                     sync.WaitGroup

	mu sync.Mutex
	// live is in order of arrival.
	live  []*Call
	spent *spentKeys
}

// Open is OpenWith for work that makes no checkpoints.
func Open(dir string, deliver Deliver) (*Runner, error) {
	return OpenWith(dir, Hooks{Deliver: deliver})
}

// OpenWith takes over the calls that an earlier process left in dir. One
// with a result is handed back, one with a checkpoint is resumed, and any other
// fails with ErrStopping. All are resumed before any of them runs or delivers.
func OpenWith(dir string, hooks Hooks) (*Runner, error) {
	r := &Runner{journal: journal(dir), hooks: hooks, spent: readSpentKeys(dir + ".spent")}
	r.working, r.stopWorking = context.WithCancelCause(context.Background())
	r.delivering, r.stopDelivering = context.WithCancelCause(context.Background())
	leftovers, err := r.journal.read()
	if err != nil {
		return nil, err
	}
	var launches []func()
	for _, left := range leftovers {
		ctx, call := r.add(left)
		if left.Result != nil {
			call.status.Done = true
			close(call.ended)
			launches = append(launches, call.handBack)
			continue
		}
		work, err := r.remainder(call)
		if err != nil {
			return nil, err
		}
		launches = append(launches, func() { call.run(ctx, nil, work) })
	}
	for _, launch := range launches {
		r.running.Go(launch)
	}
	return r, nil
}

// remainder returns the work that is left of an earlier process's call.
func (r *Runner) remainder(call *Call) (Work, error) {
	left := call.record
	if left.Checkpoint != nil && r.hooks.Resume != nil {
		work, err := r.hooks.Resume(call, left.Checkpoint)
		if err == nil {
			return work, nil
		}
		log.Warnw("call not resumed", "method", left.Method, "sector", left.ID.Sector.Number, "error", err)
	}
	return func(context.Context, *Call) (Result, error) { return Result{}, ErrStopping }, abortChild(call.Scratch)
}

// Start begins a call, under the ID that api.CallKey finds in ctx or else a new
// one. A repeat starts nothing, and neither does an error. Calls on one sector
// run one after another, so that its files never have two writers here.
func (r *Runner) Start(ctx context.Context, method Method, task storiface.TaskType, sector abi.SectorID, work Work) (storiface.CallID, error) {
	key := api.CallKey(ctx)
	rec := record{ID: storiface.CallID{Sector: sector, ID: cmp.Or(key, uuid.New())}, Method: method, Task: task, Keyed: key != uuid.Nil}
	recorded, err := r.admit(rec, work)
	if err != nil {
		return storiface.CallID{}, err
	}
	if recorded != nil {
		<-recorded
	}
	return rec.ID, nil
}

// admit returns a channel that is closed once the call is on disk, or nil for a repeat.
func (r *Runner) admit(rec record, work Work) (<-chan struct{}, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch known := r.find(rec.ID.ID); {
	case known != nil && (known.status.ID != rec.ID || known.status.Task != rec.Task):
		return nil, fmt.Errorf("the ID %s is that of %s of sector %d", rec.ID.ID, known.status.Task.Short(), known.status.ID.Sector.Number)
	case known != nil, rec.Keyed && r.spent.has(rec.ID.ID):
		return nil, nil
	case r.working.Err() != nil:
		return nil, ErrStopping
	case len(r.live) >= maxLive:
		return nil, fmt.Errorf("the worker has %d calls that are running or not acknowledged, which is its limit", maxLive)
	}
	earlier := slices.DeleteFunc(slices.Clone(r.live), func(c *Call) bool {
		return c.status.ID.Sector != rec.ID.Sector || rec.Method == DataCid
	})
	ctx, call := r.add(rec)
	if slices.ContainsFunc(earlier, func(c *Call) bool { return !c.status.Done }) {
		call.status.Waiting = "waiting for an earlier call on the sector"
	}
	recorded := make(chan struct{})
	r.running.Go(func() {
		// On a full disk the call goes ahead, since it may be the one that frees
		// space. Work that needs the journal fails at its checkpoint.
		if err := r.journal.write(rec); err != nil {
			log.Warnw("call not recorded", "call", rec.ID.ID, "error", err)
		}
		close(recorded)
		call.run(ctx, earlier, work)
	})
	return recorded, nil
}

func (r *Runner) add(rec record) (context.Context, *Call) {
	ctx, cancel := context.WithCancelCause(r.working)
	call := &Call{
		Scratch: r.journal.scratch(rec.ID),
		runner:  r, record: rec, status: storiface.LiveCall{ID: rec.ID, Task: rec.Task, Started: rec.Started},
		cancel: cancel, ended: make(chan struct{}), gone: make(chan struct{}),
	}
	r.live = append(r.live, call)
	return ctx, call
}

func (r *Runner) find(id uuid.UUID) *Call {
	if i := slices.IndexFunc(r.live, func(c *Call) bool { return c.status.ID.ID == id }); i >= 0 {
		return r.live[i]
	}
	return nil
}

// forget drops a call whose result the miner has acknowledged.
func (r *Runner) forget(call *Call) {
	defer close(call.gone)
	rec := call.record
	if rec.Keyed {
		r.mu.Lock()
		r.spent.add(rec.ID.ID)
		r.mu.Unlock()
	}
	if err := r.journal.forget(rec.ID); err != nil {
		log.Errorw("finished call not deleted", "call", rec.ID.ID, "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live = slices.DeleteFunc(r.live, func(c *Call) bool { return c == call })
}

// Cancel stops a call. One that is unknown has stopped already, or else its
// start was overtaken, and will be ignored.
func (r *Runner) Cancel(_ context.Context, id storiface.CallID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if call := r.find(id.ID); call != nil {
		call.cancel(errCancelled)
	} else {
		r.spent.add(id.ID)
	}
	return nil
}

// Live lists the calls whose results the miner has not acknowledged.
func (r *Runner) Live() []storiface.LiveCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	live := make([]storiface.LiveCall, len(r.live))
	for i, c := range r.live {
		live[i] = c.status
		live[i].Elapsed = elapsed(c.status)
	}
	return live
}

// WaitQuiet returns once no call is live.
func (r *Runner) WaitQuiet(ctx context.Context) error {
	for {
		r.mu.Lock()
		live := slices.Clone(r.live)
		r.mu.Unlock()
		if len(live) == 0 {
			return nil
		}
		select {
		case <-live[0].gone:
		case <-r.working.Done():
			return ErrStopping
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Stop ends the context of every call, waits for its work, and allows some time
// for one more try at each result. Undelivered results stay in the journal.
func (r *Runner) Stop(grace time.Duration) {
	r.mu.Lock()
	r.stopWorking(ErrStopping)
	live := slices.Clone(r.live)
	r.mu.Unlock()
	for _, call := range live {
		<-call.ended
	}
	defer time.AfterFunc(grace, func() { r.stopDelivering(ErrStopping) }).Stop()
	r.running.Wait()
}

// Close is Stop without a further try at any result.
func (r *Runner) Close() {
	r.stopDelivering(ErrStopping)
	r.Stop(0)
}
