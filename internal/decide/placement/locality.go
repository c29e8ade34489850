package placement

import (
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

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
		if o.slots > 0 && c.eligible(e, o) {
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
	return stay >= never || l == movable && stay > c.now+2*moveOverhead
}

// staysWithFiles keeps a task that can run where its files are out of other workers' windows.
func (c *Core) staysWithFiles(b *bid) bool {
	if b.plan.fetch > 0 && c.finishAtHome(b.entry) < never {
		return b.record(verdict{rule: RuleSooner})
	}
	return true
}

// worthMoving lets a task leave its files only for a clear gain: more than the
// transfer takes again. A worker that makes such files itself will soon have its
// own, and must also gain half the time that making them took.
func (c *Core) worthMoving(b *bid) bool {
	e := b.entry
	margin, w, stay := b.transfer, b.offer.worker, c.finishAtHome(e)
	if stay >= never {
		return true
	}
	if w.hasOwn(e) {
		return b.record(verdict{rule: RuleSooner, detail: "tasks whose files are here come first"})
	}
	if maker := e.kind.maker(); maker != nil && w.offers[maker.index].slots > 0 {
		margin += maker.typical.duration() / 2
	}
	if c.now+b.cost+margin >= stay {
		return b.record(verdict{rule: RuleSooner, detail: "moving its files here would gain too little"})
	}
	return true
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
