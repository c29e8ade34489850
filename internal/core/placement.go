package core

import (
	"slices"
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
	return c.sourceFree(&b.plan, o.worker)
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

// bestBid asks every worker that has room. It reports false if none takes the task.
func (c *Core) bestBid(e *entry, l lane, best *bid) bool {
	var next bid
	best.offer = nil
	ask := func(o *offer) {
		// The rules cost more than the ranking, so a worker that cannot win is spared them.
		if next.offer, next.transfer, next.cost = o, 0, c.leastCost(e, o); best.offer != nil && !next.beats(best, e) {
			return
		}
		if c.consider(e, o, l, &next).ok() && (best.offer == nil || next.beats(best, e)) {
			*best = next
		}
	}

	cl := e.class
	for o := range cl.homes() {
		if o.isOpen(e, l) {
			ask(o)
		}
	}
	if cl.family == nil || cl.family.homed && !c.mayLeaveHome(e, l) {
		return best.offer != nil
	}
	for _, o := range e.kind.offers {
		if o.isOpen(e, l) && (o.mayRun || l == unassigned) {
			ask(o)
		}
	}
	if best.offer == nil && l == movable && cl.reads != storiface.FTNone {
		for _, o := range e.kind.offers {
			if o.mayFetch && !o.mayRun {
				ask(o)
			}
		}
	}
	return best.offer != nil
}

// isOpen is a quick test that a worker must pass to get a task.
func (o *offer) isOpen(e *entry, l lane) bool {
	if l == unassigned {
		return !e.kind.proves() && o.hasWindowFor(e)
	}
	return o.mayRun || o.mayFetch && e.Reads != storiface.FTNone
}

// finishAtHome is when the workers that hold the files of a task's class would be through with it.
func (c *Core) finishAtHome(e *entry) instant {
	cl := e.class
	if cl.stayTurn == c.turn {
		return cl.stay
	}
	var slots, asked int
	var duration time.Duration
	cl.stay, cl.stayTurn = never, c.turn
	for o := range cl.homes() {
		if o.slots > 0 && c.eligible(e, o, new(filePlan)).ok() {
			slots, duration = slots+o.slots, o.duration()
			cl.stay = min(cl.stay, c.openingOf(o).at+duration)
		}
		if asked++; asked == lookahead {
			break
		}
	}
	if cl.stay < never {
		cl.stay += min(duration, longest) * time.Duration(min((cl.lanes[movable].Len()-1)/slots, 1000))
	}
	return cl.stay
}

// mayLeaveHome is a quick test that spares the whole fleet from being asked.
func (c *Core) mayLeaveHome(e *entry, l lane) bool {
	stay := c.finishAtHome(e)
	return stay >= never || l == movable && stay > c.now
}

// worthMoving lets a task leave its files only for a clear gain: more than the
// transfer takes again. A worker that makes such files itself will soon have its
// own, and must also gain half the time that making them took.
func (c *Core) worthMoving(e *entry, b *bid, finish instant) verdict {
	margin, w, stay := b.transfer, b.offer.worker, c.finishAtHome(e)
	if stay >= never {
		return verdict{}
	}
	if w.hasOwn(e) {
		return verdict{rule: RuleSooner, detail: "tasks whose files are here come first"}
	}
	if maker := e.kind.maker(); maker != nil && w.offers[maker.index].slots > 0 {
		margin += maker.typical.duration() / 2
	}
	if finish+margin >= stay {
		return verdict{rule: RuleSooner, detail: "moving its files here would gain too little"}
	}
	return verdict{}
}

// hasOwn reports whether a task as urgent as this one, and of its kind, waits with its files on a worker.
func (w *worker) hasOwn(e *entry) bool {
	return slices.ContainsFunc(w.line, func(own *entry) bool {
		return own.kind == e.kind && own.Priority >= e.Priority && own.class.heldBy(w)
	})
}

// maker is the stage that makes the files that this one reads, if there is one.
func (k *kind) maker() *kind {
	switch k.task {
	case storiface.TTPreCommit1:
		return k.chain.ap
	case storiface.TTPreCommit2:
		return k.chain.pc1
	}
	return nil
}

// backlog counts the tasks that will want the same slots as this kind's.
func (k *kind) backlog() int {
	switch ch := k.chain; k.task {
	case storiface.TTPreCommit1:
		return ch.beforePC1() + ch.ap.ready()
	case storiface.TTCommit2:
		return k.ready() + ch.pc2.ready()
	}
	return k.ready()
}

// worthStarting keeps a slow or busy worker from a task if others would be through
// with the whole backlog before it was through with that one. An estimate can be
// wrong, so no task waits for this longer than it would have run.
func (c *Core) worthStarting(e *entry, b *bid) verdict {
	k, backlog := e.kind, e.kind.backlog()
	if e.class.intake || k.proves() || b.offer.duration() == 0 || backlog > 4*k.slots || c.now-e.since > 2*b.cost {
		return verdict{}
	}
	deadline := c.now + time.Duration(float64(b.cost)*(1-tolerance))
	var rival bid
	for _, o := range k.offers {
		if o == b.offer || o.slots == 0 || c.now+o.duration() >= deadline {
			continue
		}
		if rival = (bid{offer: o}); !c.eligible(e, o, &rival.plan).ok() {
			continue
		}
		rival.transfer = c.transferTime(&rival.plan, o.worker)
		from := max(c.openingOf(o).at, c.now+rival.transfer)
		if rival.plan.fetch > 0 && !c.worthMoving(e, &rival, from+o.duration()).ok() {
			continue
		}
		if backlog -= c.startsBy(o, from, deadline-o.duration()); backlog <= 0 {
			return verdict{rule: RuleSooner, detail: "%v is expected to finish it sooner", subject: o.worker.Info.Hostname}
		}
	}
	return verdict{}
}
