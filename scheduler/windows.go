package scheduler

import (
	"cmp"
	"maps"
	"slices"
)

const (
	windowCount = 2
	// windowLength bounds a window of tasks that cost next to nothing.
	windowLength = 64
)

// assigned lists the tasks in a worker's windows, in queue order.
func (w *workerState) assigned() []*entry {
	var all []*entry
	for i := range w.windows {
		all = append(all, w.windows[i].entries()...)
	}
	slices.SortFunc(all, compareEntries)
	return all
}

// windowFor returns the first window that has room for a task, or nil. Only the
// tasks that go before it count: those that go after can be pushed out.
func (w *workerState) windowFor(e *entry) *ledger {
	for i := range w.windows {
		ahead := &w.windows[i]
		for other := range w.windows[i].claims {
			if compareEntries(e, other) > 0 {
				continue
			}
			if ahead == &w.windows[i] {
				ahead = ahead.with(&w.Description, nil)
			}
			ahead.remove(other)
		}
		if len(ahead.claims) < windowLength && ahead.admit(&w.Description, e) == nil {
			return &w.windows[i]
		}
	}
	return nil
}

func (w *workerState) hasWindowFor(e *entry) bool { return w.windowFor(e) != nil }

// vacateWindows sends back the tasks at the front of a window whose files or
// disk have gone since they were assigned, so that no room is held for them.
func (c *core) vacateWindows() (progress bool) {
	for _, w := range c.workers {
		if next := w.next(); next != nil {
			if _, refusal := c.eligible(next, w); refusal != nil {
				c.repack(w, w.assigned())
				progress = true
			}
		}
	}
	return progress
}

// next returns a worker's most urgent assigned task, which queue order puts into
// its first window, or nil.
func (w *workerState) next() (next *entry) {
	for e := range w.windows[0].claims {
		if next == nil || compareEntries(e, next) < 0 {
			next = e
		}
	}
	return next
}

// repack fills a worker's windows afresh with these tasks, each into the first
// where it fits. That is compaction. Tasks that are left over wait again.
func (c *core) repack(w *workerState, tasks []*entry) {
	previous := w.assigned()
	w.windows = [windowCount]ledger{}
	slices.SortFunc(tasks, compareEntries)
	placed := map[*entry]bool{}
	for _, e := range tasks {
		if _, refusal := c.eligible(e, w); refusal != nil {
			continue
		}
		if window := w.windowFor(e); window != nil {
			window.add(&w.Description, e)
			e.stage, e.worker, placed[e] = assigned, w, true
			e.class.unassigned.remove(e)
		}
	}
	for _, e := range previous {
		if !placed[e] && e.class != nil {
			e.stage, e.worker = waiting, nil
			e.class.unassigned.add(e)
		}
	}
}

// holds lists the tasks for which a worker keeps room against this one: its
// first prepared task and its first assigned task, if they go before it.
func (w *workerState) holds(e *entry) []*entry {
	var holds []*entry
	if first := w.firstPrepared(); first != nil && (e.stage != prepared || first != e) {
		holds = append(holds, first)
	}
	if next := w.next(); e.stage != prepared && next != nil && compareEntries(next, e) < 0 {
		holds = append(holds, next)
	}
	return holds
}

func (w *workerState) firstPrepared() *entry {
	for _, e := range w.preparing.entries() {
		if e.stage == prepared {
			return e
		}
	}
	return nil
}

// mayOvertake lets a task pass one that is held only with room that the held
// task will not need. That one then waits for no more than it did before.
func (w *workerState) mayOvertake(e *entry) *Refusal {
	for _, held := range w.holds(e) {
		beside := w.mayStayBeside(held)
		beside.add(&w.Description, e)
		if beside.admit(&w.Description, held) != nil {
			return refuse(RuleHeld, "room is kept for the %s of sector %d", held.Type.Short(), held.Sector.ID.Number)
		}
	}
	return nil
}

// mayStayBeside counts the tasks that a held task need not wait for. The newest
// are taken first, since they will be the last to end.
func (w *workerState) mayStayBeside(held *entry) *ledger {
	ahead := &w.active
	if held.stage == assigned {
		ahead = ahead.with(&w.Description, w.preparing.entries())
	}
	staying := new(ledger)
	for _, e := range slices.SortedFunc(maps.Keys(ahead.claims), func(a, b *entry) int { return cmp.Compare(b.step, a.step) }) {
		if staying.put(e, ahead.claims[e]); staying.admit(&w.Description, held) != nil {
			staying.remove(e)
		}
	}
	return staying
}

// utilization is the sum over the worker's ledgers and the windows in use.
func (w *workerState) utilization() float64 {
	sum := w.active.utilization(&w.Description) + w.preparing.utilization(&w.Description)
	for i := range w.windows {
		if len(w.windows[i].claims) > 0 {
			sum += w.windows[i].utilization(&w.Description)
		}
	}
	return sum
}
