package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// startTimeout leaves time to send C2 its input over a slow link.
	startTimeout  = 2 * time.Minute
	cancelTimeout = 5 * time.Second
)

// ErrStopping ends the wait for a call when the miner stops. The call itself goes on.
var ErrStopping = errors.New("the miner is stopping")

// A Call is one asynchronous call on a worker.
type Call struct {
	// Task is the scheduler's ID of the task that the call serves.
	Task   uuid.UUID
	Sector abi.SectorID
	Start  func(context.Context, *api.Worker) (storiface.CallID, error)
	// Started, if set, is told the worker's ID for the call.
	Started func(storiface.CallID)
	// Store, if set, is given the result before the worker is told that we have
	// it. If it fails, the worker sends the result again.
	Store func(calls.Result) error
}

// A pending call has no result yet.
type pending struct {
	id    storiface.CallID
	task  uuid.UUID
	store func(calls.Result) error
	// unwanted is guarded by the fleet's lock.
	unwanted bool
	// result is set once done is closed.
	result calls.Result
	done   chan struct{}
}

// Do starts a call and waits for its result. If ctx ends it asks the worker to
// stop, and waits on until it has, or until the session is dropped.
func (f *Fleet) Do(ctx context.Context, session uuid.UUID, call Call) (calls.Result, error) {
	l, err := f.link(session)
	if err != nil {
		return calls.Result{}, err
	}
	if ctx.Err() != nil {
		return calls.Result{}, context.Cause(ctx)
	}
	p, err := f.start(l, call)
	if err != nil {
		return calls.Result{}, err
	}
	return f.wait(ctx, l, p)
}

func (f *Fleet) start(l *link, call Call) (*pending, error) {
	// A result can overtake the reply that gives its ID, and then waits for this.
	bound := make(chan struct{})
	f.mu.Lock()
	f.starting[call.Sector] = append(f.starting[call.Sector], bound)
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.starting[call.Sector] = slices.DeleteFunc(f.starting[call.Sector], func(c chan struct{}) bool { return c == bound })
		if len(f.starting[call.Sector]) == 0 {
			delete(f.starting, call.Sector)
		}
		close(bound)
	}()

	// Not the task's context: a start that is given up halfway leaves a call that nobody knows.
	ctx, cancel := context.WithTimeout(f.lifetime, startTimeout)
	defer cancel()
	id, err := call.Start(ctx, l.work)
	if errors.Is(err, api.ErrUnreachable) {
		l.mayHaveStrays.Store(true)
		f.Scheduler.CheckWorker(l.session)
	}
	if err != nil {
		return nil, err
	}
	if call.Started != nil {
		call.Started(id)
	}
	return f.expect(id, call), nil
}

func (f *Fleet) expect(id storiface.CallID, call Call) *pending {
	p := &pending{id: id, task: call.Task, store: call.Store, done: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending[id] = p
	return p
}

func (f *Fleet) wait(ctx context.Context, l *link, p *pending) (calls.Result, error) {
	stopped := ctx.Done()
	for {
		select {
		case <-p.done:
			if ctx.Err() != nil {
				return calls.Result{}, context.Cause(ctx)
			}
			return p.result, p.failure()
		case <-l.closed:
			if f.lifetime.Err() != nil {
				return calls.Result{}, ErrStopping
			}
			f.forget(p)
			return calls.Result{}, scheduler.ErrWorkerGone
		case <-stopped:
			if stopped = nil; f.lifetime.Err() != nil {
				return calls.Result{}, ErrStopping
			}
			f.mu.Lock()
			p.unwanted = true
			f.mu.Unlock()
			l.cancel(f.lifetime, p.id)
		}
	}
}

func (p *pending) failure() error {
	if p.result.Failure == nil {
		return nil
	}
	return p.result.Failure
}

// forget reports whether the call was still pending.
func (f *Fleet) forget(p *pending) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, was := f.pending[p.id]
	delete(f.pending, p.id)
	return was
}

// Returns gives the handlers by which workers hand back results.
func (f *Fleet) Returns() api.Returns { return calls.Receive(f.accept) }

func (f *Fleet) accept(ctx context.Context, id storiface.CallID, result calls.Result) error {
	p, starting := f.find(id)
	for i := 0; p == nil && i < len(starting); i++ {
		select {
		case <-starting[i]:
			p, _ = f.find(id)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if p == nil {
		return nil // repeated, or given up: acknowledged so that the worker stops sending it
	}
	if p.store != nil {
		if err := p.store(result); err != nil {
			return err
		}
	}
	if f.forget(p) {
		p.result = result
		close(p.done)
		f.finishOrphan(p.task, p.failure())
	}
	return nil
}

func (f *Fleet) find(id storiface.CallID) (*pending, []chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pending[id], slices.Clone(f.starting[id.Sector])
}

// cancel asks once. A stock worker cannot stop, and ours is asked again at each heartbeat.
func (l *link) cancel(ctx context.Context, id storiface.CallID) {
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	if err := l.control.CallCancel(ctx, id); err != nil {
		log.Debugw("call not cancelled", "call", id.ID, "error", err)
	}
}

// cancelUnwanted stops the calls in the latest report that were given up, or whose start got no reply.
func (l *link) cancelUnwanted(ctx context.Context) {
	f := l.fleet
	strays := l.mayHaveStrays.Swap(false)
	var unwanted []storiface.CallID
	f.mu.Lock()
	for _, live := range l.latest.Load().Calls {
		p := f.pending[live.ID]
		stray := p == nil && strays
		if stray {
			l.mayHaveStrays.Store(true) // until a report is free of them
		}
		if (p != nil && p.unwanted) || (stray && len(f.starting[live.ID.Sector]) == 0) {
			unwanted = append(unwanted, live.ID)
		}
	}
	f.mu.Unlock()
	for _, id := range unwanted {
		l.cancel(ctx, id)
	}
}

// Abort cancels the task that a call serves, and waits until the call has stopped.
func (f *Fleet) Abort(ctx context.Context, id storiface.CallID, cancel func(task uuid.UUID)) error {
	p, _ := f.find(id)
	if p == nil {
		return errors.New("no such call is running: `miner sealing jobs` lists those that are")
	}
	cancel(p.task)
	if p, _ = f.find(id); p == nil {
		return nil
	}
	ctx, stop := context.WithTimeout(ctx, 2*cancelTimeout)
	defer stop()
	select {
	case <-p.done:
		return nil
	case <-ctx.Done():
		return errors.New("the attempt is aborted, but its worker has not stopped it yet; the slot stays taken until it does")
	}
}
