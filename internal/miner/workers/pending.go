package workers

import (
	"context"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/storiface"
)

// A pending call has no result yet.
type pending struct {
	id    storiface.CallID
	task  uuid.UUID
	store func(journal.Result) error
	// result is set once done is closed.
	result journal.Result
	done   chan struct{}
	// unconfirmed marks a start that got no reply from a worker without keys. Its id is made up.
	unconfirmed bool

	// The fleet's lock guards the rest. link is nil while no session has the call.
	link *link
	// unwanted is set once the call was given up, and cancelled once the worker has heard so.
	unwanted, cancelled bool
	// warning is the one that came just before the result.
	warning string
}

func (p *pending) failure() error {
	if p.result.Failure == nil {
		return nil
	}
	return p.result.Failure
}

// expect registers a call, or returns it if it is known.
func (f *Fleet) expect(l *link, id storiface.CallID, call Call) *pending {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.pending[id]; p != nil {
		return p
	}
	return f.register(l, id, call)
}

// register needs the fleet's lock.
func (f *Fleet) register(l *link, id storiface.CallID, call Call) *pending {
	p := &pending{id: id, task: call.Task, store: call.Store, done: make(chan struct{})}
	f.pending[id], f.byTask[call.Task] = p, p
	p.bind(l)
	return p
}

// bind moves a call to a link, or to none. The fleet is locked.
func (p *pending) bind(l *link) {
	if old := p.link; old != nil {
		delete(old.calls, p)
		close(old.fewerCalls)
		old.fewerCalls = make(chan struct{})
	}
	if isClosed(p.done) {
		l = nil
	}
	if p.link = l; l != nil {
		l.calls[p] = true
	}
}

// end gives a call its result, unless it has one.
func (f *Fleet) end(p *pending, result journal.Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endLocked(p, result)
}

func (f *Fleet) endLocked(p *pending, result journal.Result) {
	if isClosed(p.done) {
		return
	}
	if f.pending[p.id] == p {
		delete(f.pending, p.id)
	}
	if f.byTask[p.task] == p {
		delete(f.byTask, p.task)
	}
	p.bind(nil)
	p.result = result
	close(p.done)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// leave forgets a call of a link that has closed, unless its owner has yet to decide on it.
func (f *Fleet) leave(l *link, p *pending) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.link == l && (p.store == nil || p.unwanted || p.unconfirmed) {
		f.endLocked(p, vanished)
	}
}

// vanished stands in for the result of a call that its worker does not have.
var vanished = journal.Result{Failure: &storiface.CallError{Code: storiface.ErrTempWorkerRestart, Message: "the worker does not have the call"}}

// announceStart makes results for a sector wait until bound is called, since
// one can overtake the reply that gives its ID.
func (f *Fleet) announceStart(sector abi.SectorID) (bound func()) {
	known := make(chan struct{})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.starting[sector] = append(f.starting[sector], known)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.starting[sector] = slices.DeleteFunc(f.starting[sector], func(c chan struct{}) bool { return c == known })
		if len(f.starting[sector]) == 0 {
			delete(f.starting, sector)
		}
		close(known)
	}
}

// Returns gives the handlers by which workers hand back results.
func (f *Fleet) Returns() api.Returns { return journal.Receive(f.accept) }

func (f *Fleet) accept(ctx context.Context, id storiface.CallID, result journal.Result) error {
	p, wanted, err := f.findStarted(ctx, id)
	if err != nil {
		return err
	}
	if !wanted && f.listener != nil {
		if err := f.listener.LateResult(id, result.Failure == nil); err != nil {
			return err
		}
		p, wanted, _ = f.find(id)
	}
	if p == nil {
		return nil // repeated, or given up: acknowledged so that the worker stops sending it
	}
	if wanted && p.store != nil {
		if err := p.store(result); err != nil {
			return err
		}
	}
	f.end(p, result)
	f.finishOrphan(p.task, p.failure())
	return nil
}

// Wanted reports whether a call's result would count.
func (f *Fleet) Wanted(ctx context.Context, id storiface.CallID) (bool, error) {
	_, wanted, err := f.findStarted(ctx, id)
	return wanted, err
}

// findStarted is find, once the replies are in that could give this ID.
func (f *Fleet) findStarted(ctx context.Context, id storiface.CallID) (*pending, bool, error) {
	p, wanted, starting := f.find(id)
	for i := 0; p == nil && i < len(starting); i++ {
		select {
		case <-starting[i]:
			p, wanted, _ = f.find(id)
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
	return p, wanted, nil
}

func (f *Fleet) find(id storiface.CallID) (p *pending, wanted bool, starting []chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p = f.pending[id]
	return p, p != nil && !p.unwanted, slices.Clone(f.starting[id.Sector])
}
