package placement

import "cmp"

// An agenda has what the events since the last decision may have changed.
type agenda struct {
	dirty []*worker
	woken []turn
	turns queue[turn]
	// turnCount numbers the turns and queries. Nothing changes during one, so it dates a cached result.
	turnCount uint64
	// decision numbers the calls of Decide. During one, workers only fill up, so a search that failed need not be repeated.
	decision uint64
}

// A turn is a chance for an offer to find a task, or for a class to find a worker.
type turn struct {
	// queueKey is that of the class's first task. For an offer, it has the best rank that the offer could find.
	queueKey queueKey
	lane     lane
	offer    *offer
	class    *class
}

// At each rank, tasks start before others are assigned, and workers choose before
// classes do, so that a newcomer does not pass the queue. Assigning an urgent task
// before the less urgent ones start is what holds room for it.
var turnOrder = ordering[turn]{compare: func(a, b turn) int {
	switch {
	case a.queueKey.rank != b.queueKey.rank:
		return a.queueKey.rank.compare(b.queueKey.rank)
	case a.lane != b.lane:
		return cmp.Compare(a.lane, b.lane)
	case a.offer != nil && b.offer == nil:
		return -1
	case a.offer == nil && b.offer != nil:
		return 1
	}
	return a.queueKey.compare(b.queueKey)
}}

// markDirty has a worker looked at again in the next decision.
func (c *Core) markDirty(w *worker) {
	w.onlyWindowsChanged = false
	if !w.dirty {
		w.dirty = true
		c.dirty = append(c.dirty, w)
	}
}

// markChanged is markDirty for a worker whose tasks or setup have changed, which outdates its forecasts.
func (c *Core) markChanged(w *worker) {
	w.version++
	c.markDirty(w)
}

// markWindowsChanged is markChanged for a task that has entered or left a worker's windows.
// That makes no difference to more urgent tasks, so the worker need not look for those again.
func (c *Core) markWindowsChanged(w *worker, e *entry) {
	onlyWindows := !w.dirty || w.onlyWindowsChanged
	if !w.dirty || e.rank().compare(w.mostUrgentChange) < 0 {
		w.mostUrgentChange = e.rank()
	}
	c.markChanged(w)
	w.onlyWindowsChanged = onlyWindows
}

// wake has a class offered to the workers in the next decision.
func (c *Core) wake(cl *class) {
	for l := range laneCount {
		if !cl.hasTurn[l] {
			cl.hasTurn[l] = true
			c.woken = append(c.woken, turn{lane: l, class: cl})
		}
	}
}

func (c *Core) giveTurn(o *offer, l lane, best rank) {
	if !o.hasTurn[l] {
		o.hasTurn[l] = true
		c.serial++
		c.turns.add(turn{queueKey: queueKey{rank: best, arrival: c.serial}, lane: l, offer: o})
	}
}

// nextTurn brings the dirty workers up to date, and returns the most urgent turn.
func (c *Core) nextTurn() (next turn, ok bool) {
	for i := 0; i < len(c.dirty); i++ {
		c.turnCount++
		c.recount(c.dirty[i])
	}
	clear(c.dirty)
	c.dirty = c.dirty[:0]

	for _, t := range c.woken {
		if first := t.class.first(t.lane); first != nil {
			t.queueKey = first.queueKey()
			c.turns.add(t)
		} else {
			t.class.hasTurn[t.lane] = false
		}
	}
	clear(c.woken)
	c.woken = c.woken[:0]

	c.turnCount++
	if c.turns.Len() == 0 {
		return turn{}, false
	}
	return c.turns.take(0), true
}
