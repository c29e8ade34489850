package scheduler

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/storiface"
)

// The values that a zero Config stands for.
const (
	DefaultHeartbeat     = 10 * time.Second
	DefaultWorkerTimeout = 10 * time.Minute
)

// Config holds the scheduler's timings.
type Config struct {
	// Heartbeat is how often each session is checked. A check gets half of it.
	Heartbeat time.Duration
	// WorkerTimeout is how long a worker may be silent before its tasks are given up.
	WorkerTimeout time.Duration
}

// A Scheduler is the loop around the core. Its methods are safe for concurrent
// use, and those without a context never block.
type Scheduler struct {
	heartbeat  time.Duration
	events     *mailbox.Box[func()]
	stopped    chan struct{}
	goroutines sync.WaitGroup

	// The loop owns the rest.
	core    *placement.Core
	drivers map[uuid.UUID]*driver
	// newDrivers are the drivers that the loop has yet to give a goroutine.
	newDrivers []*driver
	// queries are to be answered once the present events are decided.
	queries []func()
}

// New returns a scheduler that queues what it is told until Run is called.
func New(config Config) *Scheduler {
	return &Scheduler{
		heartbeat: cmp.Or(config.Heartbeat, DefaultHeartbeat),
		events:    mailbox.New[func()](),
		stopped:   make(chan struct{}),
		core:      placement.New(time.Now(), cmp.Or(config.WorkerTimeout, DefaultWorkerTimeout)),
		drivers:   map[uuid.UUID]*driver{},
	}
}

// Run schedules until ctx ends, then closes every worker and waits for every job.
func (s *Scheduler) Run(ctx context.Context) {
	defer s.goroutines.Wait()
	defer close(s.stopped)
	for {
		select {
		case <-ctx.Done():
		case <-s.events.Ready():
		}
		s.takeEvents(ctx)
		if ctx.Err() != nil {
			// Steps that end because of the stop must not finish their jobs. The
			// last events may bring workers, which must be closed too.
			s.events.Close()
			s.takeEvents(ctx)
			return
		}
		// A burst of events is folded into one decision.
		s.decide()
		for _, answer := range s.queries {
			answer()
		}
		s.queries = nil
	}
}

func (s *Scheduler) takeEvents(ctx context.Context) {
	s.core.Advance(time.Now())
	for _, event := range s.events.Take() {
		event()
	}
	for _, d := range s.newDrivers {
		s.goroutines.Go(func() { d.run(ctx) })
	}
	s.newDrivers = nil
}

func (s *Scheduler) decide() {
	for _, effect := range s.core.Decide() {
		s.carryOut(effect)
	}
}

func (s *Scheduler) carryOut(e placement.Effect) {
	if e.Action == placement.DoFinish {
		s.goroutines.Go(func() { e.Job.(Job).Finished(e.Err) })
		return
	}
	s.drivers[e.Worker].effects.Put(e)
	if e.Action == placement.DoDrop {
		delete(s.drivers, e.Worker)
	}
}

// Submit queues a task.
func (s *Scheduler) Submit(task Task, job Job) {
	s.events.Put(func() { s.core.Submit(task, job) })
}

// Cancel ends a task with the given cause. An unknown ID is ignored.
func (s *Scheduler) Cancel(id uuid.UUID, cause error) {
	s.events.Put(func() { s.core.Cancel(id, cmp.Or(cause, context.Canceled)) })
}

// Adopted is a task that a worker is already running when it is added.
type Adopted struct {
	Task Task
	// Job's Run is called at once, to wait for the work.
	Job Job
}

// AddWorker starts to schedule on a worker, counting its adopted tasks before
// anything new is placed there. Adding a known session changes nothing, and
// closes the new link. After an error, the link is still the caller's to close.
func (s *Scheduler) AddWorker(session uuid.UUID, worker Worker, description Description, adopted ...Adopted) error {
	if session == uuid.Nil {
		return errors.New("the worker is closing")
	}
	accepted := s.events.Put(func() {
		if s.drivers[session] != nil {
			s.goroutines.Go(worker.Close)
			return
		}
		s.core.AddWorker(session, description)
		s.adopt(session, adopted)
		s.drivers[session] = newDriver(s, session, worker)
		s.newDrivers = append(s.newDrivers, s.drivers[session])
	})
	if !accepted {
		return ErrStopped
	}
	return nil
}

// Adopt counts tasks that a known worker is already running. If the session is
// unknown, their jobs finish with ErrWorkerGone.
func (s *Scheduler) Adopt(session uuid.UUID, adopted ...Adopted) {
	s.events.Put(func() { s.adopt(session, adopted) })
}

func (s *Scheduler) adopt(session uuid.UUID, adopted []Adopted) {
	for _, a := range adopted {
		s.core.Adopt(session, a.Task, a.Job)
	}
}

// DropWorker ends a session now, as if another had answered in its place.
func (s *Scheduler) DropWorker(session uuid.UUID) {
	s.events.Put(func() {
		s.core.DropWorker(session)
		// Its driver goes at once, so that the session can be added again.
		s.decide()
	})
}

// Prioritize changes a task's priority. An unknown ID is ignored.
func (s *Scheduler) Prioritize(id uuid.UUID, priority int) {
	s.events.Put(func() { s.core.Prioritize(id, priority) })
}

// CheckWorker checks a worker now instead of at its next heartbeat.
func (s *Scheduler) CheckWorker(session uuid.UUID) {
	s.events.Put(func() {
		if d := s.drivers[session]; d != nil {
			d.checkSoon()
		}
	})
}

// SetPath records a path's settings and its latest health report.
func (s *Scheduler) SetPath(path Path) { s.events.Put(func() { s.core.SetPath(path) }) }

// RemovePath forgets a path.
func (s *Scheduler) RemovePath(id storiface.PathID) { s.events.Put(func() { s.core.RemovePath(id) }) }

// SetFiles records where all of a sector's files are. The caller must not change holders afterwards.
func (s *Scheduler) SetFiles(sector abi.SectorID, holders Holders) {
	s.events.Put(func() { s.core.SetFiles(sector, holders) })
}

// RestoreSpeeds brings back what Speeds gave before a restart.
func (s *Scheduler) RestoreSpeeds(speeds []Speeds) {
	s.events.Put(func() { s.core.RestoreSpeeds(speeds) })
}
