package placement

import "slices"

const (
	windowCount = 2
	// windowLength bounds a window of tasks that cost next to nothing, and a worker's fetches.
	windowLength = 64
)

// assign puts a task into a worker's windows. The next recount says which window.
func (c *Core) assign(e *entry, w *worker) {
	e.class.leave(e, unassigned)
	e.state, e.worker = assigned, w
	w.inWindows = inserted(w.inWindows, e, compareEntries)
	c.markWindowsChanged(w, e)
}

func (c *Core) unassign(e *entry) {
	w := e.worker
	w.inWindows = without(w.inWindows, e)
	e.state, e.worker = waiting, nil
	c.join(e, unassigned)
	c.markWindowsChanged(w, e)
}

// windowFor returns the first window that has room for a task, or -1.
func (w *worker) windowFor(o *offer) int {
	for i := range w.windows {
		if w.windows[i].tasks < windowLength && w.windows[i].fits(o) {
			return i
		}
	}
	return -1
}

// hasWindowFor counts only the tasks that are at least as urgent: the others can be pushed out.
func (o *offer) hasWindowFor(e *entry) bool {
	return o.hasWindowAt(e.rank()) && o.slots > 0
}

func (o *offer) hasWindowAt(r rank) bool { return !o.windowsFull || r.compare(o.cutoff) < 0 }

// repack fills a worker's windows afresh, each task into the first where it
// fits. That is compaction. Tasks that are left over wait again, and so do those
// whose files or disk have gone, so that no room is held for them.
func (c *Core) repack(w *worker) {
	for i := range w.windows {
		w.windows[i].set(&w.idle)
	}
	for _, o := range w.listed {
		o.windowsFull = false
	}
	var checked *class
	var eligible bool
	for _, e := range slices.Clone(w.inWindows) {
		o := w.offerFor(e)
		if e.class != checked {
			checked, eligible = e.class, c.eligible(e, o)
		}
		e.window = w.windowFor(o)
		if e.window < 0 || !eligible {
			c.unassign(e)
			continue
		}
		w.windows[e.window].add(o)
		for _, other := range w.listed {
			if !other.windowsFull && w.windowFor(other) < 0 {
				other.windowsFull, other.cutoff = true, e.rank()
			}
		}
	}
}
