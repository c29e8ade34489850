package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// An Orphan is a call that an earlier miner process started.
type Orphan struct {
	Call    storiface.CallID
	Session uuid.UUID
	Task    scheduler.Task
	// Store is as in Call, and Finished as in scheduler.Job.
	Store    func(calls.Result) error
	Finished func(error)
}

// An orphan is the scheduler's Job once its worker is back. Until then it is in
// the fleet's orphans, and whoever takes it out of there finishes it.
type orphan struct {
	Orphan
	fleet   *Fleet
	pending *pending
	since   time.Time
}

// Resume waits for an orphan's result, or for its worker, until the worker
// timeout. It must be called before any worker can connect.
func (f *Fleet) Resume(o Orphan) {
	p := f.expect(o.Call, Call{Task: o.Task.ID, Store: o.Store})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.orphans[o.Task.ID] = &orphan{Orphan: o, fleet: f, pending: p, since: time.Now()}
}

// adopt takes the orphans that a worker is running. The fleet is locked.
func (f *Fleet) adopt(l *link) []scheduler.Adopted {
	var adopted []scheduler.Adopted
	for id, o := range f.orphans {
		reported := slices.ContainsFunc(l.latest.Load().Calls, func(c storiface.LiveCall) bool { return c.ID == o.Call })
		if o.Session == l.session || reported {
			delete(f.orphans, id)
			adopted = append(adopted, scheduler.Adopted{Task: o.Task, Job: o})
		}
	}
	return adopted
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
	delete(f.orphans, task)
	f.mu.Unlock()
	if o != nil {
		f.forget(o.pending)
		o.Finished(err)
	}
	return o != nil
}

// Cancel ends a task, whether the scheduler has it or it is an orphan's.
func (f *Fleet) Cancel(task uuid.UUID, cause error) {
	if !f.finishOrphan(task, cause) {
		f.Scheduler.Cancel(task, cause)
	}
}

func (f *Fleet) expireOrphans() {
	var expired []uuid.UUID
	f.mu.Lock()
	for id, o := range f.orphans {
		if time.Since(o.since) >= f.WorkerTimeout {
			expired = append(expired, id)
		}
	}
	f.mu.Unlock()
	for _, id := range expired {
		f.finishOrphan(id, scheduler.ErrWorkerLost)
	}
}
