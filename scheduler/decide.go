package scheduler

import (
	"cmp"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// decide starts everything that can start, and returns the effects of that and
// of the events since the last call.
func (c *core) decide() []effect {
	c.findReachablePaths()
	for _, w := range c.workers {
		c.startPrepared(w)
	}
	// Windows are filled first, so that room is held for an urgent task before
	// others start. Each start can open a window again.
	for progress := true; progress; {
		progress = c.assignAll()
		progress = c.startAll() || progress
		progress = progress || c.vacateWindows() || c.fetchAhead()
	}
	effects := c.effects
	c.effects = nil
	return effects
}

func (c *core) findReachablePaths() {
	clear(c.reachable)
	for _, w := range c.workers {
		for _, id := range w.Paths {
			c.reachable[id] = c.reachable[id] || !w.silent()
		}
	}
}

func (c *core) assignAll() (progress bool) {
	return c.sweep(func(cl *class) *queue { return &cl.unassigned }, (*workerState).hasWindowFor, c.assign)
}

func (c *core) startAll() (progress bool) {
	return c.sweep(func(cl *class) *queue { return &cl.movable }, (*workerState).hasRoomFor, c.start)
}

// sweep offers tasks to place in queue order, and leaves each class at its first
// refusal. A worker with no room for one task has none for later ones of its
// kind, so a busy fleet is looked at once per kind, and not once per class.
func (c *core) sweep(queueOf func(*class) *queue, hasRoom func(*workerState, *entry) bool, place func(*entry, []*workerState) bool) (progress bool) {
	withRoom := map[kind][]*workerState{}
	var heads queue
	addHead := func(cl *class) {
		if e := queueOf(cl).first(); e != nil {
			heads.add(e)
		}
	}
	for _, cl := range c.classes {
		addHead(cl)
	}
	for e := heads.first(); e != nil; e = heads.first() {
		heads.remove(e)
		workers, seen := withRoom[e.kind()]
		if !seen {
			workers = slices.Clone(c.workers)
		}
		workers = slices.DeleteFunc(workers, func(w *workerState) bool { return w.offers(e.Type) != nil || !hasRoom(w, e) })
		withRoom[e.kind()] = workers
		if cl := e.class; place(e, workers) {
			progress = true
			addHead(cl)
		}
	}
	return progress
}

var notEnabled = Refusal{Rule: RuleTask, Detail: "not enabled"}

// offers applies the rules of the task type alone.
func (w *workerState) offers(task storiface.TaskType) *Refusal {
	switch {
	case !slices.Contains(w.Tasks, task):
		return &notEnabled
	case !w.enabled():
		return &Refusal{Rule: RuleDisabled, Detail: w.problem.Error()}
	case w.Unready[task] != "":
		return &Refusal{Rule: RuleTask, Detail: w.Unready[task]}
	}
	return nil
}

// eligible applies the rules that do not depend on the worker's ledgers.
func (c *core) eligible(e *entry, w *workerState) (filePlan, *Refusal) {
	if refusal := w.offers(e.Type); refusal != nil {
		return filePlan{}, refusal
	}
	if w.session == e.Avoid && slices.ContainsFunc(c.workers, func(other *workerState) bool { return other != w && !other.Draining && c.couldRun(e, other) }) {
		return filePlan{}, &Refusal{Rule: RuleTask, Detail: "it failed here, and another worker can run it"}
	}
	if (w.Cordoned || w.Draining) && (e.Reads == storiface.FTNone || c.lacksFiles(e, w)) {
		return filePlan{}, &Refusal{Rule: RuleCordoned, Detail: "it takes no new work"}
	}
	if w.Draining && slices.ContainsFunc(c.workers, func(other *workerState) bool { return !other.Draining && c.couldRun(e, other) }) {
		return filePlan{}, &Refusal{Rule: RuleCordoned, Detail: "it is draining, and another worker can run it"}
	}
	plan, refusal := c.planFiles(e, w)
	if refusal == nil {
		refusal = c.admitSector(e, w, plan)
	}
	return plan, refusal
}

// couldRun reports whether a task would start on a worker that was idle.
func (c *core) couldRun(e *entry, w *workerState) bool {
	_, refusal := c.eligible(e, w)
	return refusal == nil && new(ledger).admit(&w.Description, e) == nil
}

func (w *workerState) hasRoomFor(e *entry) bool { return w.active.admit(&w.Description, e) == nil }

// startable applies every rule to starting a task on a worker now.
func (c *core) startable(e *entry, w *workerState) (filePlan, *Refusal) {
	plan, refusal := c.eligible(e, w)
	if refusal != nil {
		return plan, refusal
	}
	load := &w.active
	if plan.fetch > 0 {
		// By the time its files are there, those being fetched now will be running.
		load = load.with(&w.Description, w.preparing.entries())
	}
	if refusal := load.admit(&w.Description, e); refusal != nil {
		return plan, refusal
	}
	return plan, w.mayOvertake(e)
}

// A candidate is a worker that could take a task.
type candidate struct {
	worker *workerState
	plan   filePlan
}

// best picks the worker that fetches least; then the one that the task is
// assigned to, whose utilization already counts it; then the least utilized.
func best(e *entry, workers []*workerState, accepts func(*entry, *workerState) (filePlan, *Refusal)) (choice candidate, ok bool) {
	var leastLoad float64
	for _, w := range workers {
		plan, refusal := accepts(e, w)
		if refusal != nil {
			continue
		}
		load := -1.0
		if w != e.worker {
			load = w.utilization()
		}
		if !ok || cmp.Or(cmp.Compare(plan.fetch, choice.plan.fetch), cmp.Compare(load, leastLoad)) < 0 {
			choice, leastLoad, ok = candidate{w, plan}, load, true
		}
	}
	return choice, ok
}

// assign puts a task in a window of one of these workers, which have room in one.
func (c *core) assign(e *entry, workers []*workerState) bool {
	if choice, ok := best(e, workers, c.eligible); ok {
		c.repack(choice.worker, append(choice.worker.assigned(), e))
	}
	return e.stage == assigned
}

// start gives a task to any worker that has room now, whichever window it was in.
func (c *core) start(e *entry, workers []*workerState) bool {
	choice, ok := best(e, workers, c.startable)
	if ok {
		c.commit(e, choice)
	}
	return ok
}

// fetchAhead prepares one task of each kind on a busy worker, so that its
// transfer overlaps the compute before it. More would tie tasks to this worker
// that one which joins later could start sooner.
func (c *core) fetchAhead() (progress bool) {
	for _, w := range c.workers {
		for _, e := range w.assigned() {
			if w.preparing.count(e.kind()) > 0 || !c.lacksFiles(e, w) || w.preparing.admit(&w.Description, e) != nil {
				continue
			}
			if plan, refusal := c.eligible(e, w); refusal == nil && plan.fetch > 0 && w.mayOvertake(e) == nil {
				c.commit(e, candidate{w, plan})
				progress = true
				break
			}
		}
	}
	return progress
}

// commit makes a task's place final.
func (c *core) commit(e *entry, to candidate) {
	w := to.worker
	c.release(e)
	c.reserveDisk(e, to.plan.space)
	if to.plan.fetch == 0 {
		c.run(e, w)
		return
	}
	c.beginStep(e, w, preparing, &w.preparing)
	c.emit(doPrepare, e, nil)
}

func (c *core) startPrepared(w *workerState) {
	for _, e := range w.preparing.entries() {
		switch {
		case e.stage != prepared:
		case w.offers(e.Type) != nil || new(ledger).admit(&w.Description, e) != nil:
			// The worker has changed. Room held for this task would be held for ever.
			c.requeue(e)
		case w.runnable(e) == nil:
			w.preparing.remove(e)
			c.run(e, w)
		}
	}
}

// runnable applies the rules that remain for a prepared task.
func (w *workerState) runnable(e *entry) *Refusal {
	if refusal := w.active.admit(&w.Description, e); refusal != nil {
		return refusal
	}
	return w.mayOvertake(e)
}

func (c *core) run(e *entry, w *workerState) {
	c.beginStep(e, w, running, &w.active)
	c.emit(doRun, e, nil)
}

func (c *core) beginStep(e *entry, w *workerState, next stage, counted *ledger) {
	c.steps++
	e.stage, e.worker, e.since, e.step = next, w, c.now, c.steps
	counted.add(&w.Description, e)
}
