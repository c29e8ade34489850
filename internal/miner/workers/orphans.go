package workers

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// An Origin says where a call was started.
type Origin struct {
	Session, Machine uuid.UUID
	// Repo is empty for a stock worker.
	Repo string
}

// An Orphan is a call that the scheduler no longer counts, because the miner or
// its worker has restarted, or because it had been given up.
type Orphan struct {
	// Call has a zero ID if a stock worker's reply to the start never came.
	Call   storiface.CallID
	Origin Origin
	Task   scheduler.Task
	// Store is as in Call, and Finished as in scheduler.Job.
	Store    func(journal.Result) error
	Finished func(error)
}

// An orphan is the scheduler's Job once a worker has taken it back. Until then
// it is in the fleet's away, and whoever takes it out of there finishes it.
type orphan struct {
	Orphan
	fleet   *Fleet
	pending *pending
	since   time.Time
	// placed is its ID in the scheduler, which may still count the earlier one.
	placed uuid.UUID
}

// Resume waits for an orphan's result, or for its worker, until the worker
// timeout. It calls none of the orphan's functions itself.
func (f *Fleet) Resume(resumed Orphan) {
	f.mu.Lock()
	defer f.mu.Unlock()
	o := &orphan{Orphan: resumed, fleet: f, since: time.Now(), placed: uuid.New()}
	id := o.Call
	if id.ID == uuid.Nil {
		id.ID = uuid.New()
	}
	switch known := f.pending[id]; {
	case known != nil && !known.unwanted:
		o.pending = known
		known.bind(nil)
	default:
		o.pending = f.register(nil, id, Call{Task: o.Task.ID, Store: o.Store})
		o.pending.unconfirmed = id != o.Call
		if known != nil {
			// Its resources are freed only after the orphan has been counted.
			defer f.endLocked(known, vanished)
		}
	}
	f.orphans[o.Task.ID] = o
	if l := f.heir(o.Origin); l != nil && l.enlisted {
		if adopted, ok := f.handOver(o, l); ok {
			f.Scheduler.Adopt(l.session, adopted)
		}
		return
	}
	if f.away[o.Origin.Machine] == nil {
		f.away[o.Origin.Machine] = map[*orphan]bool{}
	}
	f.away[o.Origin.Machine][o] = true
}

// heir returns the attached worker that has the calls from an origin. The fleet is locked.
func (f *Fleet) heir(origin Origin) *link {
	if l := f.byRepo[repoKey{origin.Machine, origin.Repo}]; l != nil && !l.retired {
		return l
	}
	if l := f.links[origin.Session]; l != nil && !l.retired {
		return l
	}
	return nil
}

// handOver gives an orphan to its heir, or ends it if that lacks the call. The fleet is locked.
func (f *Fleet) handOver(o *orphan, l *link) (scheduler.Adopted, bool) {
	if _, live := l.liveCall(o.Call); !live && !l.stock.Load() && !o.pending.unconfirmed && !l.isLost() {
		// Its start may still be on the way, and giving it up on this link bars that.
		o.pending.bind(l)
		go o.Finished(vanished.Failure)
		return scheduler.Adopted{}, false
	}
	if o.pending.bind(l); o.pending.unconfirmed {
		l.endWhenQuiet(o.pending)
	}
	task := o.Task
	task.ID = o.placed
	return scheduler.Adopted{Task: task, Job: o}, true
}

// adopt takes the orphans that a new worker is running. The fleet is locked.
func (f *Fleet) adopt(l *link) (all []scheduler.Adopted) {
	for o := range f.away[l.latest.Load().Machine] {
		if _, live := l.liveCall(o.Call); live || f.heir(o.Origin) == l {
			f.takeBack(o)
			if adopted, ok := f.handOver(o, l); ok {
				all = append(all, adopted)
			}
		}
	}
	return all
}

// takeBack reports whether an orphan was still waiting for its worker. The fleet is locked.
func (f *Fleet) takeBack(o *orphan) bool {
	waiting := f.away[o.Origin.Machine]
	was := waiting[o]
	if delete(waiting, o); len(waiting) == 0 {
		delete(f.away, o.Origin.Machine)
	}
	return was
}

func (o *orphan) Prepare(context.Context, uuid.UUID) error { return nil }

func (o *orphan) Run(ctx context.Context, session uuid.UUID) error {
	l, err := o.fleet.link(session)
	if err == nil {
		_, err = o.fleet.wait(ctx, l, o.pending)
	}
	return err
}

func (o *orphan) Finished(err error) { o.Orphan.Finished(err) }

// finishOrphan reports whether the task was an orphan's that no worker has taken back.
func (f *Fleet) finishOrphan(task uuid.UUID, err error) bool {
	f.mu.Lock()
	o := f.orphans[task]
	waiting := o != nil && f.takeBack(o)
	f.mu.Unlock()
	if waiting {
		o.Finished(err)
	}
	return waiting
}

// placedAs gives the ID under which the scheduler knows a task.
func (f *Fleet) placedAs(task uuid.UUID) uuid.UUID {
	f.mu.Lock()
	defer f.mu.Unlock()
	if o := f.orphans[task]; o != nil {
		return o.placed
	}
	return task
}

func (f *Fleet) expireOrphans() {
	var expired []uuid.UUID
	f.mu.Lock()
	for _, waiting := range f.away {
		for o := range waiting {
			if time.Since(o.since) >= f.WorkerTimeout {
				expired = append(expired, o.Task.ID)
			}
		}
	}
	f.mu.Unlock()
	for _, id := range expired {
		f.finishOrphan(id, scheduler.ErrWorkerLost)
	}
}

// Running reports whether a worker that answers has a call that was given up.
// A stock worker is taken to, as long as its session lasts.
func (f *Fleet) Running(origin Origin, id storiface.CallID) (storiface.LiveCall, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.heir(origin)
	if p := f.pending[id]; l == nil || l.isLost() || (p != nil && p.cancelled) {
		return storiface.LiveCall{}, false
	}
	live, ok := l.liveCall(id)
	return live, ok || l.stock.Load()
}
