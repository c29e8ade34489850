package placement

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// permitted applies the rules that concern one worker alone and do not depend on its load.
func (c *Core) permitted(cl *class, o *offer, plan *filePlan) verdict {
	w := o.worker
	if v := o.takes(); !v.ok() {
		return v
	}
	if w.closed() && !cl.kind.proves() && (cl.reads == storiface.FTNone || !cl.heldBy(w)) {
		return verdict{rule: RuleCordoned, detail: "it takes no new work"}
	}
	if v := c.planFiles(cl, w, plan); !v.ok() {
		return v
	}
	return c.keepRoom(cl, w, plan)
}

// eligible applies every rule that does not depend on the worker's load.
func (c *Core) eligible(e *entry, o *offer, plan *filePlan) verdict {
	if v := c.permitted(e.class, o, plan); !v.ok() {
		return v
	}
	switch w := o.worker; {
	case slices.Contains(e.Exclude, w.session):
		return verdict{rule: RuleTask, detail: "it failed here"}
	case w.session == e.Avoid && c.anotherCould(e, w):
		return verdict{rule: RuleTask, detail: "it failed here, and another worker can run it"}
	case w.Draining && !e.InPlace && c.anotherCould(e, w):
		return verdict{rule: RuleCordoned, detail: "it is draining, and another worker can run it"}
	}
	return c.pace(e, o.worker, 0)
}

// anotherCould reports whether a task would start on some other worker, were that idle.
func (c *Core) anotherCould(e *entry, than *worker) bool {
	for _, o := range e.kind.offers {
		w := o.worker
		if w != than && !w.Draining && w.session != e.Avoid && !slices.Contains(e.Exclude, w.session) &&
			w.idle.fits(o) && c.permitted(e.class, o, new(filePlan)).ok() {
			return true
		}
	}
	return false
}

// runnable applies the rules of load to a task whose files are there.
func (c *Core) runnable(e *entry, o *offer) verdict {
	if v := o.admitNow(); !v.ok() {
		return v
	}
	return c.mayOvertake(e, o)
}

// fetchable lets a task fetch if there will be room for it about when its files
// arrive. Any earlier would tie it to this worker, when another may come free.
func (c *Core) fetchable(e *entry, b *bid) verdict {
	o, w := b.offer, b.offer.worker
	opening, duration := c.openingOf(o), o.duration()
	early := b.transfer * 3 / 2
	if opening.at-c.now <= early+duration/4 && c.finishAtHome(e) >= never {
		early += duration / 4 // it must move anyway, and the task before it may end early
	}
	due := opening.at-c.now <= early
	if duration == 0 {
		due = opening.at == c.now || opening.at < never && w.fetched.count(o.kind) == 0
	}
	if !due || !o.mayFetch {
		return w.lackOfRoom(o)
	}
	return verdict{}
}

// lackOfRoom names what a worker lacks once the tasks that it has fetched run too.
func (w *worker) lackOfRoom(o *offer) verdict {
	v := w.active.admit(o)
	if v.ok() {
		load := w.active.clone()
		for _, e := range w.preparing {
			load.add(w.offerFor(e))
		}
		v = load.admit(o)
	}
	if v.ok() {
		return verdict{rule: RuleHeld, detail: "it has other tasks to fetch and run first"}
	}
	return v
}
