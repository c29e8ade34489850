package placement

import (
	"slices"
	"time"
)

// overrunPause keeps tasks with a ticket from a worker on which one has just expired, until
// its description can say what follows. The slot that the task frees would be refilled before that.
const overrunPause = 15 * time.Second

// Slowness is what is known of a worker whose tasks have outlasted their tickets. The zero value says nothing against it.
type Slowness struct {
	// Reason is for people. A worker that has one gets a task with a ticket only if no worker without one could run it.
	Reason string
	// Barred keeps those tasks away even then.
	Barred bool
}

// noteSlowness comes before a worker's description is replaced. A slow worker that has
// just joined pauses too: after a restart of the miner, the faster ones may be yet to join.
func (c *Core) noteSlowness(w *worker, next Slowness) {
	switch {
	case next == w.Slowness:
	case w.version == 0:
		w.ticketsPausedUntil = c.now + overrunPause
	default:
		w.ticketsPausedUntil = 0
	}
}

func (c *Core) keyTicket(task *Task, key *classKey) { key.ticketed = task.Ticketed }

// mayTakeTicket keeps a task with a ticket from a worker that is barred from those, or may be about to be.
func (c *Core) mayTakeTicket(b *bid) bool {
	switch w := b.offer.worker; {
	case !b.entry.class.ticketed:
	case w.Slowness.Barred:
		return b.record(verdict{rule: RuleTask, detail: "%v", subject: w.Slowness.Reason})
	case c.now < w.ticketsPausedUntil:
		return b.record(verdict{rule: RuleTask, detail: "a PC1 has outlasted its ticket here, so it pauses for a moment"})
	}
	return true
}

// yieldsToFasterWorker has a task with a ticket wait for a worker that is not known to be slow, however
// busy or full that is, or until a silent one is given up. The wait costs nothing of the ticket, which is drawn when the task starts.
func (c *Core) yieldsToFasterWorker(b *bid) bool {
	e, w := b.entry, b.offer.worker
	if !e.class.isTooSlow(w) {
		return true
	}
	rival := c.borrowBid()
	defer c.returnBid(rival)
	if slices.ContainsFunc(e.kind.offers, func(o *offer) bool {
		other := o.worker
		if e.class.isTooSlow(other) || other.refusesNewWork() || e.class.exclude.contains(other.session) || !other.idle.admitGiven(o, 0).ok() {
			return false
		}
		if other.silent() {
			return !other.lost
		}
		return c.check(workerPhase, rival.reset(e, o)) || rival.refusal.rule == RuleDisk && e.class.couldWriteOn(other)
	}) {
		return b.record(verdict{rule: RuleTask, detail: "%v", subject: w.Slowness.Reason})
	}
	return true
}

func (n *needs) isTooSlow(w *worker) bool { return n.ticketed && w.Slowness.Reason != "" }
