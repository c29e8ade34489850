package workers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const cancelTimeout = 5 * time.Second

// stop acts on the end of a call's context.
func (f *Fleet) stop(l *link, p *pending, cause error) {
	if errors.Is(cause, scheduler.ErrWorkerGone) {
		return // the worker's next session may have it
	}
	f.mu.Lock()
	p.unwanted = true
	f.mu.Unlock()
	// A lost worker's call may yet be reinstated, so it is judged when the worker is back.
	if !errors.Is(cause, scheduler.ErrWorkerLost) && !p.unconfirmed {
		l.cancel(f.lifetime, p.id)
	}
}

// GiveUp disowns a task's call, if it has one. The call is stopped once its worker answers.
func (f *Fleet) GiveUp(task uuid.UUID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.orphans, task)
	if p := f.byTask[task]; p != nil {
		if p.unwanted = true; p.link == nil || isClosed(p.link.closed) {
			f.endLocked(p, vanished)
		} else if !p.link.isLost() {
			f.Scheduler.CheckWorker(p.link.session)
		}
	}
}

// AwaitGivenUp returns once a worker has no call on a sector, or ctx has ended.
// It is for a task that is yet to make its own, so any is one that was given
// up. A stock worker ends those only by finishing them.
func (f *Fleet) AwaitGivenUp(ctx context.Context, session uuid.UUID, sector abi.SectorID) {
	_, _, starting := f.find(storiface.CallID{Sector: sector})
	for _, bound := range starting {
		select {
		case <-bound:
		case <-ctx.Done():
		}
	}
	if l, err := f.link(session); err == nil {
		l.awaitNone(ctx, func(p *pending) bool { return p.id.Sector == sector })
	}
}

// HasGivenUp reports whether a call that was given up may still write a sector's files to a path.
func (f *Fleet) HasGivenUp(path storiface.PathID, sector abi.SectorID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for l := range f.hosts[path] {
		// Until a worker is enlisted, only its report tells of its calls.
		if !l.enlisted && slices.ContainsFunc(l.latest.Load().Calls, func(c storiface.LiveCall) bool { return c.ID.Sector == sector && !c.Done }) {
			return true
		}
		for p := range l.calls {
			if p.unwanted && p.id.Sector == sector {
				return true
			}
		}
	}
	return false
}

// disownStrays gives up the calls of a new worker that nobody waits for.
func (f *Fleet) disownStrays(l *link) (found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, live := range l.latest.Load().Calls {
		if f.pending[live.ID] == nil {
			f.register(l, live.ID, Call{Task: uuid.New()}).unwanted, found = true, true
		}
	}
	return found
}

// cancel asks once. A stock worker cannot stop, and ours is asked again at each heartbeat.
func (l *link) cancel(ctx context.Context, id storiface.CallID) {
	if l.stock.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	if err := l.control.CallCancel(ctx, id); err != nil {
		log.Debugw("call not cancelled", "call", id.ID, "error", err)
		return
	}
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	if p := l.fleet.pending[id]; p != nil && p.link == l && !p.cancelled {
		p.cancelled = true
		l.fleet.Scheduler.CheckWorker(l.session) // if it never began, only a report tells
	}
}

// cancelledCalls lists those that can no longer start, so that a later report tells whether they run.
func (l *link) cancelledCalls() (cancelled []*pending) {
	l.fleet.mu.Lock()
	defer l.fleet.mu.Unlock()
	for p := range l.calls {
		if p.cancelled {
			cancelled = append(cancelled, p)
		}
	}
	return cancelled
}

// cancelUnwanted stops the calls that were given up, and those in the latest
// report that nobody waits for. It ends those of cancelled that the report lacks.
func (l *link) cancelUnwanted(ctx context.Context, cancelled []*pending) {
	f := l.fleet
	strays := l.mayHaveStrays.Swap(false)
	var unwanted []storiface.CallID
	f.mu.Lock()
	for _, p := range cancelled {
		if _, live := l.liveCall(p.id); !live {
			f.endLocked(p, vanished)
		}
	}
	for p := range l.calls {
		if p.unwanted && !p.unconfirmed {
			unwanted = append(unwanted, p.id)
		}
	}
	for _, live := range l.latest.Load().Calls {
		if strays && f.pending[live.ID] == nil {
			l.mayHaveStrays.Store(true) // until a report is free of them
			if len(f.starting[live.ID.Sector]) == 0 {
				unwanted = append(unwanted, live.ID)
			}
		}
	}
	f.mu.Unlock()
	for _, id := range unwanted {
		l.cancel(ctx, id)
	}
}

func (l *link) liveCall(id storiface.CallID) (storiface.LiveCall, bool) {
	live := l.latest.Load().Calls
	if i := slices.IndexFunc(live, func(c storiface.LiveCall) bool { return c.ID == id }); i >= 0 {
		return live[i], true
	}
	return storiface.LiveCall{}, false
}

// Cancel ends a task, whether the scheduler has it or it is an orphan's.
func (f *Fleet) Cancel(task uuid.UUID, cause error) {
	if !f.finishOrphan(task, cause) {
		f.Scheduler.Cancel(f.placedAs(task), cause)
	}
}

// Abort cancels the task that a call serves, and waits until the call has stopped.
func (f *Fleet) Abort(ctx context.Context, id storiface.CallID, cancel func(task uuid.UUID) error) error {
	p, _, _ := f.find(id)
	if p == nil {
		return errors.New("no such call is running: `miner sealing jobs` lists those that are")
	}
	if err := cancel(p.task); err != nil {
		return fmt.Errorf("the attempt is being stopped, but would go on if the miner restarted first: %w", err)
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
