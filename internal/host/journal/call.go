package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

const resendDelay = time.Second

var (
	// ErrStopping is the cause that ends every call's context when its Runner stops.
	ErrStopping = &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "the worker was stopped or restarted"}
	// ErrLeftRunning is returned by work that goes on without this process. Its
	// call stays in the journal, to be resumed from its checkpoint.
	ErrLeftRunning = errors.New("the task was left running")

	errCancelled = errors.New("cancelled by the miner")
)

// Work is the body of a call. It is always run, if need be with a context that
// has ended already, and must return soon after ctx ends.
type Work func(ctx context.Context, call *Call) (Result, error)

// A Call is one that is live.
type Call struct {
	// Scratch is a directory of the call's own, deleted with it.
	Scratch string

	runner *Runner
	// record belongs to the call's goroutine, and status to the runner's mutex.
	record record
	status storiface.LiveCall
	cancel context.CancelCauseFunc
	// ended is closed when the work has stopped, and gone when the call is no longer live.
	ended, gone chan struct{}
}

// ID is the name under which the miner knows the call.
func (c *Call) ID() storiface.CallID { return c.record.ID }

// Update changes what Live shows of the call.
func (c *Call) Update(change func(*storiface.LiveCall)) {
	c.runner.mu.Lock()
	defer c.runner.mu.Unlock()
	change(&c.status)
}

// Begin notes that the call has stopped waiting, and is at work from now on.
func (c *Call) Begin() {
	c.record.Started = time.Now()
	c.Update(func(status *storiface.LiveCall) { status.Waiting, status.Started = "", c.record.Started })
}

// Discount takes a time that came to nothing out of how long the call has been at work. The next Checkpoint stores that.
func (c *Call) Discount(lost time.Duration) {
	c.record.Started = c.record.Started.Add(max(0, min(lost, time.Since(c.record.Started))))
	c.Update(func(status *storiface.LiveCall) { status.Started = c.record.Started })
}

// Checkpoint stores what a later process needs to resume the call.
func (c *Call) Checkpoint(state any) (err error) {
	c.record.Checkpoint, err = json.Marshal(state)
	if err == nil {
		err = c.runner.journal.write(c.record)
	}
	if err != nil {
		return fmt.Errorf("recording the call: %w", err)
	}
	return nil
}

// run waits for the earlier calls on the sector, does the work and hands its result back.
func (c *Call) run(ctx context.Context, earlier []*Call, work Work) {
	for _, other := range earlier {
		select {
		case <-other.ended:
		case <-ctx.Done():
		}
	}
	result, err := work(ctx, c)
	if errors.Is(err, ErrLeftRunning) {
		close(c.ended)
		return
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	c.cancel(nil)
	if err != nil {
		log.Warnw("call failed", "method", c.record.Method, "sector", c.record.ID.Sector.Number, "call", c.record.ID.ID, "error", err)
		result = failed(err)
	}
	var took time.Duration
	c.Update(func(status *storiface.LiveCall) {
		took = elapsed(*status)
		status.Elapsed, status.Done, status.Waiting = took, true, ""
		result.Warning = status.Warning
		if err != nil {
			result.Failure.GPUs = status.GPUs
		}
	})
	if ended := c.runner.hooks.Ended; ended != nil {
		ended(c.record.Task, took, result.Failure)
	}
	// Until the result is stored, a restart would resume this call and touch its files.
	c.record.Checkpoint, c.record.Result = nil, &result
	if err := c.runner.journal.write(c.record); err != nil {
		log.Errorw("result not recorded: a restart could lose it", "call", c.record.ID.ID, "error", err)
	}
	close(c.ended)
	c.handBack()
}

func elapsed(status storiface.LiveCall) time.Duration {
	if status.Done || status.Started.IsZero() {
		return status.Elapsed
	}
	return time.Since(status.Started)
}

// handBack sends the result until it is acknowledged, or once if the runner is stopping.
func (c *Call) handBack() {
	r, rec := c.runner, c.record
	for r.delivering.Err() == nil {
		err := r.hooks.Deliver(r.delivering, rec.Method, rec.ID, *rec.Result)
		if err == nil {
			r.forget(c)
			return
		}
		log.Debugw("result not delivered", "call", rec.ID.ID, "error", err)
		if !timing.Pause(r.working, resendDelay) {
			return
		}
	}
}
