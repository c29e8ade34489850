package scheduler

import "slices"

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
	// Queue order puts a worker's most urgent task into its first window.
	if next := w.windows[0].entries(); e.stage != prepared && len(next) > 0 && compareEntries(next[0], e) < 0 {
		holds = append(holds, next[0])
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

// mayOvertake lets a task pass one that is held only if the held task would
// still fit beside all that have passed it. It then waits no longer than for
// the tasks that were there before it.
func (w *workerState) mayOvertake(e *entry) *Refusal {
	for _, held := range w.holds(e) {
		past := append(w.overtakersOf(held, e), e)
		if new(ledger).with(&w.Description, past).admit(&w.Description, held) != nil {
			return refuse(RuleHeld, "room is kept for the %s of sector %d", held.Type.Short(), held.Sector.ID.Number)
		}
	}
	return nil
}

func (w *workerState) noteOvertaking(e *entry) {
	for _, held := range w.holds(e) {
		held.overtakers = append(w.overtakersOf(held, e), e)
	}
}

// overtakersOf lists the overtakers that still hold room on this worker, but for one.
func (w *workerState) overtakersOf(held, except *entry) []*entry {
	return slices.DeleteFunc(slices.Clone(held.overtakers), func(e *entry) bool {
		return e == except || e.worker != w || e.stage < preparing
	})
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
