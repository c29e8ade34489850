package placement

import (
	"errors"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// An instant is a time, counted from the core's start.
type instant = time.Duration

// never is later than anything that happens, and safe to add to.
const never instant = 1 << 61

// A Core holds all of the scheduler's state. Its methods are the events; Decide
// then turns any number of them into effects. Queries are answered as of the
// latest Decide, and change no later one.
type Core struct {
	epoch time.Time
	now   instant

	tasks map[uuid.UUID]*entry
	// bySector has the tasks that read or write files.
	bySector map[abi.SectorID][]*entry
	kinds    []*kind
	classes  map[classKey]*class
	families map[familyKey]*family
	// serial numbers arrivals and steps.
	serial uint64

	sessions
	paths map[storiface.PathID]*path
	pools map[string]*pool
	files map[abi.SectorID]locations
	// longTerm has those of the paths that store sealed sectors.
	longTerm longTermPaths
	learned

	agenda
	// deciding is set during Decide. The rules also run for queries, and must then
	// leave nothing behind that a decision reads.
	deciding bool
	// These save an allocation each time that the table of filters is run.
	spareBids   []*bid
	spareLedger ledger
	scratchKey  classKey
	effects     []Effect
}

// New returns a core that knows of no worker, path or task.
func New(now time.Time, workerTimeout time.Duration) *Core {
	return &Core{
		epoch:    now,
		tasks:    map[uuid.UUID]*entry{},
		bySector: map[abi.SectorID][]*entry{},
		classes:  map[classKey]*class{},
		families: map[familyKey]*family{},
		sessions: sessions{timeout: workerTimeout, bySession: map[uuid.UUID]*worker{}},
		paths:    map[storiface.PathID]*path{},
		pools:    map[string]*pool{},
		files:    map[abi.SectorID]locations{},
		learned:  learned{machines: map[uuid.UUID]*machine{}, typical: averages{}},
		agenda:   agenda{turns: queue[turn]{order: &turnOrder}},
	}
}

// Submit queues a task. Its effects will carry job.
func (c *Core) Submit(t Task, job any) {
	e := c.register(t, job)
	c.enqueue(e)
	c.followSubmission(e)
	for id := range c.files[t.Sector.ID].of(storiface.FTUnsealed).all {
		if p := c.paths[id]; p != nil {
			p.dropAwaitingPC1(func(a awaitingPC1) bool { return a.sector == t.Sector.ID })
		}
	}
}

// Adopt counts a task that a worker is already running. If its ID is still in
// use, that earlier task is given up, and this one takes over when it has stopped.
func (c *Core) Adopt(session uuid.UUID, t Task, job any) {
	c.Cancel(t.ID, ErrWorkerLost)
	if earlier := c.tasks[t.ID]; earlier != nil {
		earlier.pendingAdoptions = append(earlier.pendingAdoptions, adoption{session, t, job})
		return
	}
	e, w := c.register(t, job), c.bySession[session]
	if w == nil {
		c.finish(e, ErrWorkerGone)
		return
	}
	e.adopted = true
	c.bindTo(e, w)
	c.run(e, DoAdopt)
}

// An adoption waits until the earlier task with its ID has stopped.
type adoption struct {
	session uuid.UUID
	task    Task
	job     any
}

func (c *Core) register(t Task, job any) *entry {
	if c.tasks[t.ID] != nil {
		panic("scheduler: task " + t.ID.String() + " was submitted twice")
	}
	c.serial++
	e := &entry{Task: t, job: job, kind: c.kindOf(t.Type, t.Sector.ProofType), arrival: c.serial, since: c.now}
	c.tasks[t.ID] = e
	if t.Reads|t.Writes != storiface.FTNone {
		c.bySector[t.Sector.ID] = append(c.bySector[t.Sector.ID], e)
	}
	return e
}

// Cancel ends a task that is idle, and asks one that is at work to stop.
func (c *Core) Cancel(id uuid.UUID, cause error) {
	e := c.tasks[id]
	switch {
	case e == nil || e.cancelled != nil:
	case e.state == preparing || e.state == running:
		e.cancelled = cause
		if errors.Is(cause, ErrOverrun) {
			e.worker.ticketsPausedUntil = c.now + overrunPause
			c.markChanged(e.worker)
		}
		c.emit(DoStop, e, cause)
	default:
		c.finish(e, cause)
	}
}

// Prioritize changes a task's place in the queue.
func (c *Core) Prioritize(id uuid.UUID, priority int) {
	switch e := c.tasks[id]; {
	case e == nil:
	case e.class == nil:
		e.Priority = priority
		slices.SortFunc(e.worker.preparing, compareEntries)
		c.markChanged(e.worker)
	default:
		c.release(e)
		e.Priority = priority
		c.enqueue(e)
	}
}

// StepEnded records that a task's fetch or run has returned.
func (c *Core) StepEnded(id uuid.UUID, err error) {
	e := c.tasks[id]
	if e == nil || e.state != preparing && e.state != running {
		return // its worker was dropped meanwhile
	}
	if err == nil {
		c.learn(e)
		c.keepBookingsUntilReported(e)
		c.noteAwaitingPC1(e)
		c.followRun(e)
	}
	switch {
	case e.state == running || err != nil:
		c.finish(e, err)
	case e.cancelled != nil || !e.worker.enabled():
		c.StepNotBegun(id)
	default:
		c.endTransfer(e)
		e.state = prepared
		c.markChanged(e.worker)
	}
}

// StepNotBegun takes back a task whose worker failed a check before it could begin.
func (c *Core) StepNotBegun(id uuid.UUID) {
	switch e := c.tasks[id]; {
	case e == nil:
	case e.cancelled != nil:
		c.finish(e, e.cancelled)
	default:
		c.requeue(e)
	}
}

func (c *Core) requeue(e *entry) {
	if e.state > assigned {
		e.since = c.now
	}
	c.release(e)
	c.enqueue(e)
}

// release takes a task out of every queue, window, ledger and booking.
func (c *Core) release(e *entry) {
	if e.state == assigned {
		c.unassign(e)
	}
	if e.class != nil {
		c.dequeue(e)
	}
	if w := e.worker; w != nil {
		c.endTransfer(e)
		c.releaseDisk(e)
		w.running, w.preparing = without(w.running, e), without(w.preparing, e)
		e.kind.atWork--
		e.worker = nil
		c.markChanged(w)
	}
	c.wakeIntake(e.kind)
}

func (c *Core) finish(e *entry, err error) {
	c.sendFinish(e, err)
	c.release(e)
	delete(c.tasks, e.ID)
	rest := without(c.bySector[e.Sector.ID], e)
	if len(rest) > 0 {
		c.bySector[e.Sector.ID] = rest
	} else {
		delete(c.bySector, e.Sector.ID)
	}
	for _, next := range e.pendingAdoptions {
		c.Adopt(next.session, next.task, next.job)
	}
}

func (c *Core) sendFinish(e *entry, err error) {
	if !e.finishSent {
		e.finishSent = true
		c.emit(DoFinish, e, err)
	}
}

func (c *Core) emit(action Action, e *entry, err error) {
	next := Effect{Action: action, Task: e.ID, Job: e.job, Err: err}
	if e.worker != nil {
		next.Worker = e.worker.session
	}
	c.effects = append(c.effects, next)
}

// without removes an item from a list in place, and keeps the order.
func without[T comparable](list []T, item T) []T {
	if at := slices.Index(list, item); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}

// inserted adds an item to a sorted list, after its equals.
func inserted[T any](list []T, item T, compare func(a, b T) int) []T {
	at := len(list)
	for at > 0 && compare(item, list[at-1]) < 0 {
		at--
	}
	return slices.Insert(list, at, item)
}
