package placement

import (
	"slices"
	"time"
)

// mayOvertake applies the holds to a task that fits on a worker. Room is held for
// the first task of each kind that is prepared there, or is in its windows and
// more urgent, and that does not fit yet.
func (c *Core) mayOvertake(b *bid) bool {
	e, o, w := b.entry, b.offer, b.offer.worker
	if e.kind.proves() {
		return true
	}
	var checked *kind
	blocks := func(held *entry) bool {
		if held.kind == checked || held.kind == e.kind {
			return false
		}
		checked = held.kind
		return !w.active.fits(w.offerFor(held)) && !c.delaysLittle(e, o, held) && !o.leavesRoomFor(held)
	}
	for _, held := range w.preparing {
		if held == e {
			return true
		}
		if held.stage == prepared && blocks(held) {
			return b.record(verdict{rule: RuleHeld, detail: "room is kept for %v", subject: held})
		}
	}
	for _, held := range w.line {
		if compareEntries(held, e) >= 0 {
			break
		}
		if blocks(held) {
			return b.record(verdict{rule: RuleHeld, detail: "room is kept for %v", subject: held})
		}
	}
	return true
}

// leavesRoomFor is leavesRoom, kept until the worker is settled again.
func (o *offer) leavesRoomFor(held *entry) bool {
	if o.beside != held {
		o.beside, o.fitsBeside = held, o.worker.leavesRoom(o, held)
	}
	return o.fitsBeside
}

// leavesRoom reports whether one more task takes only room that the held one
// will not need. That one then waits for no more than it did before.
func (w *worker) leavesRoom(o *offer, held *entry) bool {
	wanted := w.offerFor(held)
	// The newest tasks are the ones that may stay, since they will be the last to end.
	staying := w.idle.clone()
	stay := func(granted claim) {
		if !staying.fits(wanted) {
			staying.remove(&granted)
		}
	}
	if held.stage == assigned {
		for _, e := range w.preparing {
			stay(staying.add(w.offerFor(e)))
		}
	}
	for i := len(w.running) - 1; i >= 0; i-- {
		staying.put(&w.running[i].claim)
		stay(w.running[i].claim)
	}
	staying.add(o)
	return staying.fits(wanted)
}

// delaysLittle lets a task of known length fill in if it will be over by the time
// that the held one could start. A held task of no higher priority also gives way
// for a while, where keeping the room empty would waste much of it and its own
// stage has time to spare.
func (c *Core) delaysLittle(e *entry, o *offer, held *entry) bool {
	duration := o.duration()
	if duration == 0 || held.stage == prepared {
		return false
	}
	idle := c.openingOf(o.worker.offerFor(held)).at - c.now
	patient := held.Priority <= e.Priority && c.now-held.since < duration/5 && held.kind.backlogTime() < duration/4
	return duration <= idle || patient && idle > duration/10
}

// backlogTime is how long a kind's queue would last with all of its slots at work.
func (k *kind) backlogTime() time.Duration {
	return min(k.typical.duration(), longest) / time.Duration(max(1, k.slots)) * time.Duration(min(k.ready(), 1000))
}

// fetchMayOvertake applies mayOvertake to a fetch that would pass a more urgent task. A prepared
// task goes first, so a steady stream of fetches would starve a task that needs no files.
func (c *Core) fetchMayOvertake(b *bid) bool {
	e, o := b.entry, b.offer
	overdue := func(held *entry) bool {
		return held.rank().compare(e.rank()) < 0 && c.now-held.since > 2*(b.transfer+o.duration())
	}
	if c.openingOf(o).overtakes || slices.ContainsFunc(o.worker.line, overdue) {
		return c.mayOvertake(b)
	}
	return true
}
