package workers

import (
	"context"
	"errors"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// startTimeout leaves time to send C2 its input over a slow link.
	startTimeout = 2 * time.Minute
	// resendDelay is the pause before a start that got no reply is sent again.
	resendDelay = time.Second
)

// ErrStopping ends the wait for a call when the miner stops. The call itself goes on.
var ErrStopping = errors.New("the miner is stopping")

// A Call is one asynchronous call on a worker.
type Call struct {
	// Task is the scheduler's ID of the task that the call serves.
	Task   uuid.UUID
	Sector abi.SectorID
	// Key, unless zero, becomes the call's ID on a worker of ours, so that Start
	// can be repeated until it gets a reply.
	Key   uuid.UUID
	Start func(context.Context, *api.Worker) (storiface.CallID, error)
	// Started, if set, is told the call's ID if the worker has chosen it.
	Started func(storiface.CallID)
	// Store, if set, is given the result before the worker is told that we have
	// it. If it fails, the worker sends the result again. Such a call outlives its
	// worker's session: its owner must Resume it or GiveUp on it then.
	Store func(journal.Result) error
}

// Do starts a call and waits for its result. If ctx ends it asks the worker to
// stop, and waits on until it has, or until the session is dropped.
func (f *Fleet) Do(ctx context.Context, session uuid.UUID, call Call) (journal.Result, error) {
	l, err := f.link(session)
	if err != nil {
		return journal.Result{}, err
	}
	if ctx.Err() != nil {
		return journal.Result{}, context.Cause(ctx)
	}
	p, err := f.startKeyed(ctx, l, call)
	if errors.Is(err, api.ErrUnsupported) {
		p, err = f.startUnkeyed(l, call)
	}
	if err != nil {
		return journal.Result{}, err
	}
	return f.wait(ctx, l, p)
}

// unanswered reports whether a start may have been carried out in spite of its error.
func unanswered(err error) bool {
	return errors.Is(err, api.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// startKeyed returns once the worker has answered, or asking it has become pointless.
func (f *Fleet) startKeyed(ctx context.Context, l *link, call Call) (*pending, error) {
	if call.Key == uuid.Nil || l.stock.Load() {
		return nil, api.ErrUnsupported
	}
	p := f.expect(l, storiface.CallID{Sector: call.Sector, ID: call.Key}, call)
	keyed := l.work.Keyed(call.Key)
	for first := true; ; first = false {
		starting, cancel := context.WithTimeout(ctx, startTimeout)
		_, err := call.Start(starting, keyed)
		if cancel(); err == nil {
			return p, nil
		}
		l.mayHaveStrays.Store(true)
		if !unanswered(err) {
			f.end(p, journal.Result{})
			return nil, err
		}
		if first {
			f.Scheduler.CheckWorker(l.session)
		}
		select {
		case <-time.After(resendDelay):
			continue
		case <-p.done:
		case <-l.closed:
		case <-ctx.Done():
		}
		return p, nil
	}
}

func (f *Fleet) startUnkeyed(l *link, call Call) (*pending, error) {
	defer f.announceStart(call.Sector)()
	// Not the task's context: a start that is given up halfway leaves a call that nobody knows.
	ctx, cancel := context.WithTimeout(f.lifetime, startTimeout)
	defer cancel()
	if err := l.checkSameProcess(ctx); err != nil {
		return nil, err
	}
	id, err := call.Start(ctx, l.work)
	if unanswered(err) {
		l.mayHaveStrays.Store(true)
		f.Scheduler.CheckWorker(l.session)
		if call.Store != nil {
			return f.expectUnconfirmed(l, call), nil
		}
		// An AP or a fetch is started again, which must not happen there while this one may be writing.
		if l.stock.Load() && call.Sector != (abi.SectorID{}) {
			f.RecallGivenUp(l.session, storiface.CallID{Sector: call.Sector})
		}
	}
	if err != nil {
		return nil, err
	}
	if call.Started != nil {
		call.Started(id)
	}
	return f.expect(l, id, call), nil
}

func (f *Fleet) wait(ctx context.Context, l *link, p *pending) (journal.Result, error) {
	stopped := ctx.Done()
	for {
		select {
		case <-p.done:
			if ctx.Err() != nil {
				return journal.Result{}, context.Cause(ctx)
			}
			return p.result, p.failure()
		case <-l.closed:
			if f.lifetime.Err() != nil {
				return journal.Result{}, ErrStopping
			}
			f.leave(l, p)
			return journal.Result{}, scheduler.ErrWorkerGone
		case <-stopped:
			if stopped = nil; f.lifetime.Err() != nil {
				return journal.Result{}, ErrStopping
			}
			f.stop(l, p, context.Cause(ctx))
		}
	}
}
