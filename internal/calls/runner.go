// Package calls runs a worker's asynchronous calls. Each is recorded on disk,
// answered at once, run in the background, and its result is sent until the
// miner acknowledges it.
package calls

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("worker")

const resendDelay = time.Second

var (
	errRestarted = &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "the worker was stopped or restarted"}
	errCancelled = errors.New("cancelled by the miner")
)

// Deliver makes one try at handing a result to the miner.
type Deliver func(ctx context.Context, method Method, id storiface.CallID, result Result) error

// Work is the body of a call. It must return soon after ctx ends.
type Work func(ctx context.Context, call *Call) (Result, error)

// A Call is one that is live.
type Call struct {
	// Scratch is a directory of the call's own, deleted with it.
	Scratch string

	runner *Runner
	status storiface.LiveCall
	cancel context.CancelCauseFunc
	// ended is closed when the work has stopped, and gone when the call is no longer live.
	ended, gone chan struct{}
}

// Update changes what Live shows of the call.
func (c *Call) Update(change func(*storiface.LiveCall)) {
	c.runner.mu.Lock()
	defer c.runner.mu.Unlock()
	change(&c.status)
}

// A Runner owns the calls of one worker.
type Runner struct {
	journal  journal
	deliver  Deliver
	lifetime context.Context
	stop     context.CancelCauseFunc
	running  sync.WaitGroup

	mu sync.Mutex
	// live is in order of arrival.
	live []*Call
}

// Open starts to hand back the calls that an earlier process left in dir: each
// with its result if it had one, and otherwise as failed, its child ended.
func Open(dir string, deliver Deliver) (*Runner, error) {
	r := &Runner{journal: journal(dir), deliver: deliver}
	r.lifetime, r.stop = context.WithCancelCause(context.Background())
	leftovers, err := r.journal.read()
	if err != nil {
		return nil, err
	}
	for _, left := range leftovers {
		if err := execute.KillLeftover(r.journal.scratch(left.ID)); err != nil {
			return nil, err
		}
	}
	for _, left := range leftovers {
		err := r.launch(left, func(context.Context, *Call) (Result, error) {
			if left.Result == nil {
				return Result{}, errRestarted
			}
			return *left.Result, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Start begins a call. Calls on one sector run one after another, so that its
// files never have two writers here.
func (r *Runner) Start(method Method, task storiface.TaskType, sector abi.SectorID, work Work) (storiface.CallID, error) {
	rec := record{ID: storiface.CallID{Sector: sector, ID: uuid.New()}, Method: method, Task: task}
	if err := r.journal.write(rec); err != nil {
		return storiface.CallID{}, fmt.Errorf("recording the call: %w", err)
	}
	return rec.ID, r.launch(rec, work)
}

func (r *Runner) launch(rec record, work Work) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		return errRestarted
	}
	earlier := slices.DeleteFunc(slices.Clone(r.live), func(c *Call) bool {
		return c.status.ID.Sector != rec.ID.Sector || rec.Method == DataCid
	})
	ctx, cancel := context.WithCancelCause(r.lifetime)
	call := &Call{
		Scratch: r.journal.scratch(rec.ID),
		runner:  r, status: storiface.LiveCall{ID: rec.ID, Task: rec.Task},
		cancel: cancel, ended: make(chan struct{}), gone: make(chan struct{}),
	}
	r.live = append(r.live, call)
	r.running.Go(func() {
		defer r.remove(call)
		for _, c := range earlier {
			<-c.ended
		}
		result, err := work(ctx, call)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if cancel(nil); err != nil {
			log.Warnw("call failed", "method", rec.Method, "sector", rec.ID.Sector.Number, "call", rec.ID.ID, "error", err)
			result = failed(err)
		}
		close(call.ended)
		rec.Result = &result
		r.handBack(rec)
	})
	return nil
}

func (r *Runner) handBack(rec record) {
	if err := r.journal.write(rec); err != nil {
		log.Errorw("result not recorded: a restart would lose it", "call", rec.ID.ID, "error", err)
	}
	for r.lifetime.Err() == nil {
		err := r.deliver(r.lifetime, rec.Method, rec.ID, *rec.Result)
		if err == nil {
			if err := r.journal.forget(rec.ID); err != nil {
				log.Errorw("finished call not deleted", "call", rec.ID.ID, "error", err)
			}
			return
		}
		log.Debugw("result not delivered", "call", rec.ID.ID, "error", err)
		select {
		case <-time.After(resendDelay):
		case <-r.lifetime.Done():
		}
	}
}

func (r *Runner) remove(call *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live = slices.DeleteFunc(r.live, func(c *Call) bool { return c == call })
	close(call.gone)
}

// Cancel stops a call. One that is unknown has stopped already.
func (r *Runner) Cancel(_ context.Context, id storiface.CallID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.live {
		if c.status.ID == id {
			c.cancel(errCancelled)
		}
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
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close stops every call and waits for it. Undelivered results stay in the journal.
func (r *Runner) Close() {
	r.mu.Lock()
	r.stop(errRestarted)
	r.mu.Unlock()
	r.running.Wait()
}
