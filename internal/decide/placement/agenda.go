package placement

import "cmp"

// An agenda has what the events since the last decision may have changed.
type agenda struct {
	touched []*worker
	woken   []turn
	turns   queue[turn]
	// turn numbers the turns and queries. Nothing changes during one.
	turn uint64
}

// A turn is a chance for an offer to find a task, or for a class to find a worker.
type turn struct {
	// ticket is that of the class's first task. For an offer, it has the best rank that it could find.
	ticket ticket
	lane   lane
	offer  *offer
	class  *class
}

// At each rank, tasks start before others are assigned, and workers choose before
// classes do, so that a newcomer does not pass the queue. Assigning an urgent task
// before the less urgent ones start is what holds room for it.
var turnOrder = ordering[turn]{compare: func(a, b turn) int {
	switch {
	case a.ticket.rank != b.ticket.rank:
		return a.ticket.rank.compare(b.ticket.rank)
	case a.lane != b.lane:
		return cmp.Compare(a.lane, b.lane)
	case a.offer != nil && b.offer == nil:
		return -1
	case a.offer == nil && b.offer != nil:
		return 1
	}
	return a.ticket.compare(b.ticket)
}}

// touch has a worker looked at in the next decision.
func (c *Core) touch(w *worker) {
	if !w.touched {
		w.touched = true
		c.touched = append(c.touched, w)
	}
}

// change is touch for a worker whose tasks or setup have changed.
func (c *Core) change(w *worker) {
	w.version++
	c.touch(w)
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
		c.turns.add(turn{ticket: ticket{rank: best, arrival: c.serial}, lane: l, offer: o})
	}
}

// nextTurn brings the touched workers up to date, and returns the most urgent turn.
func (c *Core) nextTurn() (next turn, ok bool) {
	for i := 0; i < len(c.touched); i++ {
		c.turn++
		c.settle(c.touched[i])
	}
	clear(c.touched)
	c.touched = c.touched[:0]

	for _, t := range c.woken {
		if first := t.class.first(t.lane); first != nil {
			t.ticket = first.ticket()
			c.turns.add(t)
		} else {
			t.class.hasTurn[t.lane] = false
		}
	}
	clear(c.woken)
	c.woken = c.woken[:0]

	if c.turn++; c.turns.Len() == 0 {
		return turn{}, false
	}
	return c.turns.take(0), true
}
