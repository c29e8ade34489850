package scheduler

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// An effect is something that the core wants done. Those for one worker must be
// carried out in order.
type effect struct {
	action action
	worker uuid.UUID
	task   uuid.UUID
	err    error
}

type action int

const (
	// The core expects stepEnded or stepNotBegun after doPrepare and doRun.
	doPrepare action = iota
	doRun
	// doAdopt is doRun for work that has begun already, and so cannot be taken back.
	doAdopt
	// doStop asks a step to end early. The task keeps its resources until it has.
	doStop
	// doFinish tells the job that its task is over.
	doFinish
	// doCheckSlowly lengthens a worker's heartbeat until it answers again.
	doCheckSlowly
	doDrop
)

// core holds all of the scheduler's state. Its methods are the events; decide
// then turns any number of them into effects.
type core struct {
	now           time.Time
	workerTimeout time.Duration

	tasks    map[uuid.UUID]*entry
	bySector map[abi.SectorID][]*entry
	classes  map[classKey]*class
	arrivals uint64
	steps    uint64

	// workers is sorted by name, which breaks ties.
	workers   []*workerState
	bySession map[uuid.UUID]*workerState

	paths map[storiface.PathID]*pathState
	files map[abi.SectorID]Holders
	// reachable has the paths of the workers that answer.
	reachable map[storiface.PathID]bool

	effects []effect
}

func newCore(now time.Time, workerTimeout time.Duration) *core {
	return &core{
		now:           now,
		workerTimeout: workerTimeout,
		tasks:         map[uuid.UUID]*entry{},
		bySector:      map[abi.SectorID][]*entry{},
		classes:       map[classKey]*class{},
		bySession:     map[uuid.UUID]*workerState{},
		paths:         map[storiface.PathID]*pathState{},
		files:         map[abi.SectorID]Holders{},
		reachable:     map[storiface.PathID]bool{},
	}
}

func (c *core) submit(t Task) { c.enqueue(c.register(t)) }

func (c *core) register(t Task) *entry {
	if c.tasks[t.ID] != nil {
		panic("scheduler: task " + t.ID.String() + " was submitted twice")
	}
	c.arrivals++
	e := &entry{Task: t, order: t.Type.Order(), arrival: c.arrivals, since: c.now}
	c.tasks[t.ID] = e
	c.bySector[t.Sector.ID] = append(c.bySector[t.Sector.ID], e)
	return e
}

// cancel ends a task that is idle, and asks one that is at work to stop.
func (c *core) cancel(id uuid.UUID, cause error) {
	e := c.tasks[id]
	switch {
	case e == nil || e.cancelled != nil:
	case e.stage == preparing || e.stage == running:
		e.cancelled = cause
		c.emit(doStop, e, cause)
	default:
		c.finish(e, cause)
	}
}

// prioritize changes a task's place in the queue.
func (c *core) prioritize(id uuid.UUID, priority int) {
	switch e := c.tasks[id]; {
	case e == nil:
	case e.class == nil:
		e.Priority = priority
	default:
		c.release(e)
		e.Priority = priority
		c.enqueue(e)
	}
}

// stepEnded records that a task's Prepare or Run has returned.
func (c *core) stepEnded(id uuid.UUID, err error) {
	e := c.tasks[id]
	switch {
	case e == nil: // its worker was dropped meanwhile
	case e.stage == running || err != nil:
		c.finish(e, err)
	case e.cancelled != nil || !e.worker.enabled():
		c.stepNotBegun(id)
	default:
		e.stage = prepared
	}
}

// stepNotBegun takes back a task whose worker failed a check before it could begin.
func (c *core) stepNotBegun(id uuid.UUID) {
	switch e := c.tasks[id]; {
	case e == nil:
	case e.cancelled != nil:
		c.finish(e, e.cancelled)
	default:
		c.requeue(e)
	}
}

func (c *core) enqueue(e *entry) {
	key := classKeyOf(e.Task, c.files[e.Sector.ID])
	if c.classes[key] == nil {
		c.classes[key] = &class{key: key}
	}
	e.stage, e.class = waiting, c.classes[key]
	e.class.movable.add(e)
	e.class.unassigned.add(e)
}

func (c *core) requeue(e *entry) {
	if e.stage > assigned {
		e.since = c.now
	}
	c.release(e)
	c.enqueue(e)
}

// release takes a task out of every queue, window, ledger and reservation.
func (c *core) release(e *entry) {
	if cl := e.class; cl != nil {
		e.class = nil
		cl.movable.remove(e)
		cl.unassigned.remove(e)
		if cl.movable.Len() == 0 {
			delete(c.classes, cl.key)
		}
	}
	if w := e.worker; w != nil {
		e.worker = nil
		w.active.remove(e)
		w.preparing.remove(e)
		if e.stage == assigned {
			c.repack(w, slices.DeleteFunc(w.assigned(), func(other *entry) bool { return other == e }))
		}
	}
	e.releaseDisk()
}

func (c *core) finish(e *entry, err error) {
	c.report(e, err)
	c.release(e)
	delete(c.tasks, e.ID)
	sector := e.Sector.ID
	c.bySector[sector] = slices.DeleteFunc(c.bySector[sector], func(other *entry) bool { return other == e })
	if len(c.bySector[sector]) == 0 {
		delete(c.bySector, sector)
	}
}

func (c *core) report(e *entry, err error) {
	if !e.reported {
		e.reported = true
		c.emit(doFinish, e, err)
	}
}

func (c *core) emit(action action, e *entry, err error) {
	next := effect{action: action, task: e.ID, err: err}
	if e.worker != nil {
		next.worker = e.worker.session
	}
	c.effects = append(c.effects, next)
}
