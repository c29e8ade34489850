package placement

import (
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// Estimates within this fraction of each other count as equal.
const tolerance = 0.1

// timeOn is what a task costs on a worker once it starts: its duration, and the time that
// the choice of this worker adds to another step.
func (c *Core) timeOn(o *offer) time.Duration {
	switch st := o.kind.stages; o.kind.task {
	case storiface.TTPreCommit1:
		return o.duration() + c.timeToPC2(o)
	case storiface.TTPreCommit2:
		// Until its sector is finalized, the replica takes the scratch that a PC1 slot is waiting for.
		if o.worker.offers[st.pc1.index].isShortOfScratch() && st.pc1.contenders() > 0 {
			return 2*o.duration() + c.seedWait(st) + st.c2.typical.duration()
		}
	}
	return o.duration()
}

// leastCost is a task's time on a worker, without transfer or wait. A new sector
// counts its PC1 too, and should begin on a worker that needs a sector for its own PC1.
func (c *Core) leastCost(e *entry, o *offer) time.Duration {
	if !e.class.intake {
		return c.timeOn(o)
	}
	st := e.kind.stages
	if pc1 := o.worker.offers[st.pc1.index]; pc1.demand > 0 && st.shortfallOn(o.worker) > 0 {
		return o.duration() + c.timeOn(pc1)
	}
	return o.duration() + maxEstimate
}

// beats prefers the sooner finish; then the shorter transfer; then the worker
// that the task is assigned to, whose utilization counts it; then the least utilized.
func (b *bid) beats(other *bid) bool {
	e, w, rival := b.entry, b.offer.worker, other.offer.worker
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

// maxAsked is how many workers are asked for one task. In a larger fleet, a worker that is
// passed over still finds its own tasks, at every change and heartbeat.
const maxAsked = 24

// bestBid asks the workers that have room, and the one that wants the task, if
// any does. It reports false if none takes it.
func (c *Core) bestBid(e *entry, l lane, wants *offer, best *bid) bool {
	next := c.borrowBid()
	defer c.returnBid(next)
	next.entry, best.offer = e, nil
	var asked int
	ask := func(o *offer) (more bool) {
		// The rules cost more than the ranking, so a worker that cannot win is spared them.
		next.offer, next.transfer, next.cost = o, 0, c.leastCost(e, o)
		wins := func() bool { return best.offer == nil || next.beats(best) }
		if wins() && c.pace(e, o.worker, 0).ok() && c.consider(e, o, l, next) && wins() {
			*best = *next
		}
		asked++
		return asked < maxAsked
	}

	cl, k := e.class, e.kind
	for o := range cl.localOffers() {
		if o.isOpen(e, l) && !ask(o) {
			break
		}
	}
	staysLocal := best.offer != nil && !clearlyLess(k.typical.duration(), best.cost)
	// A large fleet is only sampled. If one sample had no better offer than the worker that wants the task, the next is not worth its cost.
	needless := wants != nil && cl.askedInVain == c.decision && len(k.offers) > maxAsked
	if !staysLocal && !needless && cl.family != nil && (!cl.family.hasLocalWorker || c.mayLeaveFiles(e, l)) {
		asked = 0
		k.walk(func(o *offer) bool { return l == movable && !o.mayRun || !o.isOpen(e, l) || ask(o) })
		asked = 0
		if best.offer == nil && l == movable && cl.reads != storiface.FTNone && !cl.family.hasLocalWorker {
			k.walk(func(o *offer) bool { return o.mayRun || !o.mayFetch || ask(o) })
		}
		if l == movable && (best.offer == nil || best.offer == wants) {
			cl.askedInVain = c.decision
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
		at++
		if !visit(k.offers[at-1]) && len(k.offers) > maxAsked {
			k.cursor = at
			return
		}
	}
}

// isOpen is a quick test that a worker must pass to get a task.
func (o *offer) isOpen(e *entry, l lane) bool {
	if l == unassigned {
		return !e.kind.isPoSt() && o.hasWindowFor(e)
	}
	return o.mayRun || o.mayFetch && e.Reads != storiface.FTNone
}
