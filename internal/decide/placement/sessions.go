package placement

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// Timeouts pause while most of a fleet of at least this size is silent: that
// is a switch outage, which must not discard every running PC1.
const outageFleetSize = 3

type sessions struct {
	timeout time.Duration
	// workers is sorted by name, which breaks ties.
	workers   []*worker
	bySession map[uuid.UUID]*worker
	// fleet counts the remote workers that are not lost, and silentWorkers has
	// those that are silent and not lost yet.
	fleet         int
	silentWorkers []*worker
}

// AddWorker adds a session that the core does not know.
func (c *Core) AddWorker(session uuid.UUID, description Description) {
	w := &worker{Description: Description{Info: description.Info}, session: session, machine: c.machineOf(uuid.Nil)}
	for _, k := range c.kinds {
		c.addOffer(w, k)
	}
	c.describe(w, description)
	c.bySession[session] = w
	c.workers = inserted(c.workers, w, compareWorkers)
	c.countInFleet(w, 1)
}

// CheckPassed records that a worker answered with its own session.
func (c *Core) CheckPassed(session uuid.UUID, description Description) {
	if w := c.bySession[session]; w != nil {
		c.setProblem(w, nil)
		c.describe(w, description)
	}
}

// CheckFailed disables a worker, and requeues what it has not started.
func (c *Core) CheckFailed(session uuid.UUID, problem error) {
	if w := c.bySession[session]; w != nil {
		c.setProblem(w, problem)
	}
}

func (c *Core) setProblem(w *worker, problem error) {
	wasEnabled, wasSilent := w.enabled(), w.silent()
	w.problem = problem
	switch {
	case w.silent() && !wasSilent:
		c.silentWorkers = append(c.silentWorkers, w)
	case wasSilent && !w.silent():
		if w.lost {
			c.countInFleet(w, 1)
		}
		c.silentWorkers, w.silentFor, w.lost = without(c.silentWorkers, w), 0, false
	case w.enabled() == wasEnabled:
		return
	}
	c.updateWorker(w)
	for _, e := range slices.Concat(w.inWindows, w.preparing) {
		if e.state != preparing {
			c.requeue(e)
		}
	}
}

func (c *Core) countInFleet(w *worker, n int) {
	if !w.Local {
		c.fleet += n
	}
}

// DropWorker forgets a session that has ended.
func (c *Core) DropWorker(session uuid.UUID) {
	w := c.bySession[session]
	if w == nil {
		return
	}
	c.setProblem(w, ErrWorkerGone)
	c.countInFleet(w, -1)
	delete(c.bySession, session)
	c.workers = without(c.workers, w)
	for _, e := range c.abandon(w, ErrWorkerGone) {
		c.finish(e, ErrWorkerGone)
	}
	w.Tasks, w.Paths = nil, nil
	c.updateWorker(w)
	c.effects = append(c.effects, Effect{Action: DoDrop, Worker: session})
}

// abandon tells the jobs at work on a worker to go on without it. Their
// resources stay counted, since the work itself may not have stopped.
func (c *Core) abandon(w *worker, cause error) []*entry {
	atWork := slices.Concat(w.preparing, w.running)
	for _, e := range atWork {
		c.Cancel(e.ID, cause)
		c.sendFinish(e, cause)
		c.endTransfer(e)
	}
	return atWork
}

// Advance moves the clock, and gives up on workers that have been silent too long.
func (c *Core) Advance(now time.Time) {
	elapsed := max(0, now.Sub(c.epoch)-c.now)
	c.now += elapsed
	if len(c.silentWorkers) == 0 || c.outage() {
		return
	}
	c.silentWorkers = slices.DeleteFunc(c.silentWorkers, func(w *worker) bool {
		w.silentFor += elapsed
		if w.silentFor >= c.timeout {
			w.lost = true
			c.countInFleet(w, -1)
			c.abandon(w, ErrWorkerLost)
			c.effects = append(c.effects, Effect{Action: DoCheckSlowly, Worker: w.session})
		}
		return w.lost
	})
}

func (c *Core) outage() bool {
	var silent int
	for _, w := range c.silentWorkers {
		if !w.Local {
			silent++
		}
	}
	return c.fleet >= outageFleetSize && 2*silent > c.fleet
}
