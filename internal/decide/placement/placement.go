package placement

import (
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// Estimates within this fraction of each other count as equal.
const tolerance = 0.1

// A bid is what a worker would make of a task.
type bid struct {
	offer *offer
	plan  filePlan
	// transfer is how long its files would take, and cost how long until it is over.
	transfer, cost time.Duration
}

// consider applies every rule to starting a task on a worker now, or for the
// lane of the windows, to putting it in one.
func (c *Core) consider(e *entry, o *offer, l lane, b *bid) verdict {
	*b = bid{offer: o}
	if v := c.eligible(e, o, &b.plan); !v.ok() {
		return v
	}
	b.transfer, b.cost = c.transferTime(&b.plan, o.worker), c.leastCost(e, o)
	switch {
	case l == unassigned:
		return c.assignable(e, b)
	case b.plan.fetch == 0:
		return c.runnable(e, o)
	}
	if v := c.fetchable(e, b); !v.ok() {
		return v
	}
	b.cost += max(b.transfer, c.openingOf(o).at-c.now)
	if v := c.worthMoving(e, b, c.now+b.cost); !v.ok() {
		return v
	}
	if v := c.sourceFree(&b.plan, o.worker); !v.ok() || !c.fetchOvertakes(e, b) {
		return v
	}
	return c.mayOvertake(e, o)
}

// assignable keeps a task that can run where its files are out of other workers' windows.
func (c *Core) assignable(e *entry, b *bid) verdict {
	o, k := b.offer, e.kind
	if v := o.worker.idle.admit(o); !v.ok() {
		return v
	}
	if b.cost += b.transfer; b.plan.fetch > 0 && c.finishAtHome(e) < never {
		return verdict{rule: RuleSooner}
	}
	return c.pace(e, o.worker, k.queued[movable]-k.queued[unassigned])
}

// leastCost is a task's time on a worker, without transfer or wait. A new sector
// counts its PC1 too, and should begin on a worker that wants one for itself.
func (c *Core) leastCost(e *entry, o *offer) time.Duration {
	if !e.class.intake {
		return o.duration()
	}
	ch := e.kind.chain
	if pc1 := o.worker.offers[ch.pc1.index]; pc1.demand > 0 && ch.shortfallOn(o.worker) > 0 {
		return o.duration() + pc1.duration()
	}
	return o.duration() + longest
}

// beats prefers the sooner finish; then the shorter transfer; then the worker
// that the task is assigned to, whose utilization counts it; then the least utilized.
func (b *bid) beats(other *bid, e *entry) bool {
	w, rival := b.offer.worker, other.offer.worker
	switch {
	case clearlyLess(b.cost, other.cost) || clearlyLess(other.cost, b.cost):
		return b.cost < other.cost
	case b.transfer != other.transfer:
		return b.transfer < other.transfer
	case e.worker == w || e.worker == rival:
		return e.worker == w
	}
	return w.utilization < rival.utilization
}

func clearlyLess(a, b time.Duration) bool { return float64(a) < float64(b)*(1-tolerance) }

// poll is how many workers are asked for one task. In a larger fleet, one that is
// passed over still finds its own tasks, at every change and heartbeat.
const poll = 24

// bestBid asks the workers that have room, and the one that wants the task, if
// any does. It reports false if none takes it.
func (c *Core) bestBid(e *entry, l lane, wants *offer, best *bid) bool {
	var next bid
	var asked int
	ask := func(o *offer) (more bool) {
		// The rules cost more than the ranking, so a worker that cannot win is spared them.
		next.offer, next.transfer, next.cost = o, 0, c.leastCost(e, o)
		wins := func() bool { return best.offer == nil || next.beats(best, e) }
		if wins() && c.pace(e, o.worker, 0).ok() && c.consider(e, o, l, &next).ok() && wins() {
			*best = next
		}
		asked++
		return asked < poll
	}

	cl, k := e.class, e.kind
	for o := range cl.homes() {
		if o.isOpen(e, l) && !ask(o) {
			break
		}
	}
	atHome := best.offer != nil && !clearlyLess(k.typical.duration(), best.cost)
	if !atHome && cl.family != nil && (!cl.family.homed || c.mayLeaveHome(e, l)) {
		asked = 0
		k.walk(func(o *offer) bool { return l == movable && !o.mayRun || !o.isOpen(e, l) || ask(o) })
		if asked = 0; best.offer == nil && l == movable && cl.reads != storiface.FTNone && !cl.family.homed {
			k.walk(func(o *offer) bool { return o.mayRun || !o.mayFetch || ask(o) })
		}
	}
	if wants != nil && wants != best.offer {
		ask(wants)
	}
	return best.offer != nil
}

// walk visits a kind's offers until told to stop. The next walk goes on from there.
func (k *kind) walk(visit func(*offer) (more bool)) {
	at := min(k.cursor, len(k.offers))
	for range k.offers {
		if at == len(k.offers) {
			at = 0
		}
		if at++; !visit(k.offers[at-1]) && len(k.offers) > poll {
			k.cursor = at
			return
		}
	}
}

// isOpen is a quick test that a worker must pass to get a task.
func (o *offer) isOpen(e *entry, l lane) bool {
	if l == unassigned {
		return !e.kind.proves() && o.hasWindowFor(e)
	}
	return o.mayRun || o.mayFetch && e.Reads != storiface.FTNone
}
