package placement

import (
	"cmp"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// lookahead is how many classes of a family a worker looks at.
const lookahead = 15

// Decide starts everything that can start, and returns the effects of that and
// of the events since the last call.
func (c *Core) Decide() []Effect {
	c.deciding = true
	c.decision++
	for t, ok := c.nextTurn(); ok; t, ok = c.nextTurn() {
		if t.offer != nil {
			t.offer.hasTurn[t.lane] = false
			c.findTask(t)
		} else {
			t.class.hasTurn[t.lane] = false
			c.findWorker(t.class.first(t.lane), t.lane, nil)
		}
	}
	effects := c.effects
	c.deciding, c.effects = false, nil
	return effects
}

// recount brings a worker's ledgers up to date, starts what it has prepared, and gives its offers their turns.
func (c *Core) recount(w *worker) {
	c.wakePassedOver(w)
	w.active.set(&w.idle)
	for _, e := range w.running {
		w.active.put(&e.usage)
	}
	c.startPrepared(w)
	w.incoming.set(&w.idle)
	for _, e := range w.preparing {
		w.incoming.add(w.offerFor(e))
	}
	for _, o := range w.listed {
		switch o.kind.task {
		case storiface.TTPreCommit1:
			c.updateDemand(o)
		case storiface.TTCommit2:
			o.setC2Room(c.c2RoomOf(o))
		}
	}
	c.repack(w)
	w.dirty = false

	w.utilization = w.active.utilization(w) + w.incoming.utilization(w)
	for i := range w.windows {
		if w.windows[i].tasks > 0 {
			w.utilization += w.windows[i].utilization(w)
		}
	}
	needsMoreSources := c.needsMoreSources(w)
	for _, o := range w.listed {
		k := o.kind
		o.forgetRoomChecks()
		if !o.mayRun {
			o.fullUntil = c.now
		}
		o.mayRun = o.slots > 0 && o.admitNow().ok()
		o.mayFetch = o.slots > 0 && w.incoming.tasks < windowLength && (needsMoreSources || w.incoming.fits(o))
		best := rank{k.topPriority, k.order}
		if w.onlyWindowsChanged && best.compare(w.mostUrgentChange) < 0 {
			continue
		}
		if k.queued[movable] > 0 && (o.mayRun || o.mayFetch) {
			c.giveTurn(o, movable, best)
		}
		if k.queued[unassigned] > 0 && o.hasWindowAt(best) {
			c.giveTurn(o, unassigned, best)
		}
	}
}

func (c *Core) startPrepared(w *worker) {
	for _, e := range slices.Clone(w.preparing) {
		o := w.offerFor(e)
		o.forgetRoomChecks() // each start changes what fits
		switch {
		case e.state != prepared:
		case !o.typeVerdict().ok() || !w.idle.fits(o):
			// The worker has changed. Room held for this task would be held for ever.
			c.requeue(e)
		case c.givesWay(e) || !c.passes(runPhase, e, o):
		case e.hasLostRoom():
			c.requeue(e)
		default:
			w.preparing = without(w.preparing, e)
			c.run(e, DoRun)
		}
	}
}

// findTask lets a worker name the task that it would take. Another worker may still outbid it.
func (c *Core) findTask(t turn) {
	o := t.offer
	e := c.choose(o, t.lane)
	switch {
	case e == nil:
	case e.rank().compare(t.queueKey.rank) > 0:
		c.giveTurn(o, t.lane, e.rank())
	case t.lane == unassigned:
		c.assign(e, o.worker)
	case c.findWorker(e, movable, o):
		c.giveTurn(o, movable, t.queueKey.rank)
	}
}

// A choice is a task that a worker could take.
type choice struct {
	entry *entry
	// stolen is set if it could run where its files are, and sends counts the transfers of their source.
	stolen bool
	sends  int
}

// beats prefers, at equal rank, a task that is not another worker's, and then a source that is idle.
func (a choice) beats(b choice) bool {
	if order := a.entry.rank().compare(b.entry.rank()); order != 0 || a.stolen == b.stolen {
		return cmp.Or(order, cmp.Compare(a.sends, b.sends), compareEntries(a.entry, b.entry)) < 0
	}
	return b.stolen
}

// choose looks at the classes with files on a worker, and at the first of all others.
func (c *Core) choose(o *offer, l lane) *entry {
	var best choice
	b := c.borrowBid()
	defer c.returnBid(b)
	// look reports whether the rest of the class's family is worth a look.
	look := func(cl *class, stolen bool) bool {
		next := choice{entry: cl.first(l), stolen: stolen}
		if next.entry == nil || !o.isOpen(next.entry, l) || best.entry != nil && !next.beats(best) {
			return true
		}
		if !c.consider(next.entry, o, l, b) {
			return b.refusedBy.scope == thisClass
		}
		if b.plan.fetch > 0 {
			next.stolen, next.sends = c.localFinish(next.entry) < never, len(b.plan.source.sends)
		}
		if best.entry == nil || next.beats(best) {
			best = next
		}
		return true
	}

	for _, p := range o.worker.paths {
		for _, cl := range p.classes[o.kind] {
			look(cl, false)
		}
	}
	for _, f := range o.kind.families {
		if f.lanes[l].Len() == 0 {
			continue
		}
		// A worker gets a turn after each of its starts. Other workers' tasks are no more worth moving then.
		this := visit{c.decision, o, f.hasLocalWorker && o.worker.hasLocalTask(f.lanes[l].items[0].first(l))}
		if f.leftAlone[l] == this {
			continue
		}
		for _, cl := range f.lanes[l].front(lookahead) {
			if !look(cl, f.hasLocalWorker) {
				break
			}
		}
		if f.hasLocalWorker && best.entry == nil {
			f.leftAlone[l] = this
		}
	}
	return best.entry
}

// findWorker gives a task to the worker with the best bid, and reports whether there was one.
func (c *Core) findWorker(e *entry, l lane, wants *offer) bool {
	b := c.borrowBid()
	defer c.returnBid(b)
	if e == nil || !c.bestBid(e, l, wants, b) {
		return false
	}
	cl := e.class
	if l == unassigned {
		c.assign(e, b.offer.worker)
		c.wake(cl)
		return true
	}
	// The quicker worker may be one that has room, and was not asked.
	if !c.check(winnerPhase, b) && (b.quicker == nil || !b.quicker.mayRun || !c.consider(e, b.quicker, l, b)) {
		return false
	}
	c.commit(e, b)
	c.wake(cl)
	return true
}

// commit makes a task's place final.
func (c *Core) commit(e *entry, b *bid) {
	w := b.offer.worker
	c.release(e)
	c.bindTo(e, w)
	c.bookDisk(e, b.plan.bookings[:b.plan.count])
	c.noteStart(e.kind, b.plan.fetch > 0)
	if b.plan.fetch == 0 {
		c.run(e, DoRun)
		return
	}
	e.state, e.since = preparing, c.now
	w.preparing = inserted(w.preparing, e, compareEntries)
	c.beginTransfer(e, &b.plan)
	c.emit(DoPrepare, e, nil)
}

func (c *Core) bindTo(e *entry, w *worker) {
	e.worker = w
	e.kind.atWork++
	c.markChanged(w)
}

func (c *Core) run(e *entry, how Action) {
	w := e.worker
	e.state, e.since, e.usage = running, c.now, w.active.add(w.offerFor(e))
	w.running = append(w.running, e)
	w.version++
	c.emit(how, e, nil)
}
