package scheduler

import (
	"cmp"
	"slices"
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
		progress = c.sweep(func(cl *class) *queue { return &cl.unassigned }, c.assign)
		progress = c.sweep(func(cl *class) *queue { return &cl.movable }, c.start) || progress
		if !progress {
			progress = c.fetchAhead()
		}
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

// sweep offers tasks to place in queue order, and leaves each class at its first refusal.
func (c *core) sweep(queueOf func(*class) *queue, place func(*entry) bool) (progress bool) {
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
		if cl := e.class; place(e) {
			progress = true
			addHead(cl)
		}
	}
	return progress
}

var notEnabled = Refusal{Rule: RuleTask, Detail: "not enabled"}

// eligible applies the rules that do not depend on how busy the worker is.
func (c *core) eligible(e *entry, w *workerState) (filePlan, *Refusal) {
	switch {
	case !slices.Contains(w.Tasks, e.Type):
		return filePlan{}, &notEnabled
	case !w.enabled():
		return filePlan{}, &Refusal{Rule: RuleDisabled, Detail: w.problem.Error()}
	case w.Unready[e.Type] != "":
		return filePlan{}, &Refusal{Rule: RuleTask, Detail: w.Unready[e.Type]}
	}
	return c.planFiles(e, w)
}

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
func (c *core) best(e *entry, accepts func(*workerState) (filePlan, bool)) (candidate, bool) {
	var candidates []candidate
	for _, w := range c.workers {
		if plan, ok := accepts(w); ok {
			candidates = append(candidates, candidate{w, plan})
		}
	}
	if len(candidates) == 0 {
		return candidate{}, false
	}
	load := func(w *workerState) float64 {
		if w == e.worker {
			return -1
		}
		return w.utilization()
	}
	return slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.plan.fetch, b.plan.fetch), cmp.Compare(load(a.worker), load(b.worker)))
	}), true
}

func (c *core) assign(e *entry) bool {
	choice, ok := c.best(e, func(w *workerState) (filePlan, bool) {
		plan, refusal := c.eligible(e, w)
		return plan, refusal == nil && w.windowFor(e) != nil
	})
	if ok {
		c.repack(choice.worker, append(choice.worker.assigned(), e))
	}
	return e.stage == assigned
}

// start gives a task to any worker that has room now, whichever window it was in.
func (c *core) start(e *entry) bool {
	choice, ok := c.best(e, func(w *workerState) (filePlan, bool) {
		plan, refusal := c.startable(e, w)
		return plan, refusal == nil
	})
	if ok {
		c.commit(e, choice)
	}
	return ok
}

// fetchAhead prepares one assigned task per busy worker, so that its transfer
// overlaps the compute before it.
func (c *core) fetchAhead() (progress bool) {
	for _, w := range c.workers {
		for _, e := range w.assigned() {
			plan, refusal := c.eligible(e, w)
			if refusal == nil && plan.fetch > 0 && w.preparing.admit(&w.Description, e) == nil && w.mayOvertake(e) == nil {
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
	w.noteOvertaking(e)
	c.release(e)
	c.reserveDisk(e, to.plan.space)
	if to.plan.fetch == 0 {
		c.run(e, w)
		return
	}
	e.stage, e.worker, e.since = preparing, w, c.now
	w.preparing.add(&w.Description, e)
	c.emit(doPrepare, e, nil)
}

func (c *core) startPrepared(w *workerState) {
	for _, e := range w.preparing.entries() {
		if e.stage != prepared {
			continue
		}
		if !slices.Contains(w.Tasks, e.Type) {
			c.requeue(e)
		} else if w.runnable(e) == nil {
			w.noteOvertaking(e)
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
	e.stage, e.worker, e.since = running, w, c.now
	w.active.add(&w.Description, e)
	c.emit(doRun, e, nil)
}
