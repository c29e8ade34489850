package scheduler

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Timeouts pause while most of a fleet of at least this size is silent: that
// is a switch outage, which must not discard every running PC1.
const outageFleetSize = 3

type workerState struct {
	Description
	session uuid.UUID

	// problem is the failure of the latest check; nil means enabled.
	problem   error
	silentFor time.Duration
	lost      bool

	windows           [windowCount]ledger
	preparing, active ledger
}

func (w *workerState) enabled() bool { return w.problem == nil }

func (w *workerState) silent() bool { return errors.Is(w.problem, ErrSilent) }

// addWorker adds a session, with the tasks that it is already running.
func (c *core) addWorker(session uuid.UUID, description Description, adopted []Task) {
	w := &workerState{Description: description, session: session}
	c.bySession[session] = w
	c.workers = append(c.workers, w)
	slices.SortStableFunc(c.workers, func(a, b *workerState) int {
		return cmp.Compare(a.Info.Hostname, b.Info.Hostname)
	})
	for _, t := range adopted {
		c.adopt(session, t)
	}
}

// adopt counts a task that a worker is already running.
func (c *core) adopt(session uuid.UUID, t Task) {
	e, w := c.register(t), c.bySession[session]
	if w == nil {
		c.finish(e, ErrWorkerGone)
		return
	}
	c.beginStep(e, w, running, &w.active)
	c.emit(doAdopt, e, nil)
}

// checkPassed records that a worker answered with its own session.
func (c *core) checkPassed(session uuid.UUID, description Description) {
	if w := c.bySession[session]; w != nil {
		w.Description, w.problem, w.silentFor, w.lost = description, nil, 0, false
		c.repack(w, w.assigned())
	}
}

// checkFailed disables a worker, and requeues what it has not started.
func (c *core) checkFailed(session uuid.UUID, problem error) {
	w := c.bySession[session]
	if w == nil {
		return
	}
	if w.problem = problem; !w.silent() {
		w.silentFor, w.lost = 0, false
	}
	c.repack(w, nil)
	for _, e := range w.preparing.entries() {
		if e.stage == prepared {
			c.requeue(e)
		}
	}
}

// dropWorker forgets a session that has ended.
func (c *core) dropWorker(session uuid.UUID) {
	w := c.bySession[session]
	if w == nil {
		return
	}
	c.checkFailed(session, ErrWorkerGone)
	for _, e := range c.abandon(w, ErrWorkerGone) {
		c.finish(e, ErrWorkerGone)
	}
	delete(c.bySession, session)
	c.workers = slices.DeleteFunc(c.workers, func(other *workerState) bool { return other == w })
	c.effects = append(c.effects, effect{action: doDrop, worker: session})
}

// abandon tells the jobs at work on a worker to go on without it. Their
// resources stay counted, since the work itself may not have stopped.
func (c *core) abandon(w *workerState, cause error) []*entry {
	atWork := append(w.preparing.entries(), w.active.entries()...)
	for _, e := range atWork {
		c.cancel(e.ID, cause)
		c.report(e, cause)
	}
	return atWork
}

// advance moves the clock, and gives up on workers that have been silent too long.
func (c *core) advance(now time.Time) {
	elapsed := now.Sub(c.now)
	c.now = now
	if c.outage() {
		return
	}
	for _, w := range c.workers {
		if !w.silent() || w.lost {
			continue
		}
		if w.silentFor += elapsed; w.silentFor >= c.workerTimeout {
			w.lost = true
			c.abandon(w, ErrWorkerLost)
			c.effects = append(c.effects, effect{action: doCheckSlowly, worker: w.session})
		}
	}
}

func (c *core) outage() bool {
	var fleet, silent int
	for _, w := range c.workers {
		if w.Local || w.lost {
			continue
		}
		fleet++
		if w.silent() {
			silent++
		}
	}
	return fleet >= outageFleetSize && 2*silent > fleet
}
