package placement

import (
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// localFinish is when the workers that hold the files of a task's class would be through with it.
func (c *Core) localFinish(e *entry) instant {
	cl := e.class
	if cl.localFinishTurn == c.turnCount {
		return cl.localFinish
	}
	var slots, asked int
	var duration time.Duration
	cl.localFinish, cl.localFinishTurn = never, c.turnCount
	for o := range cl.localOffers() {
		if o.slots > 0 && c.eligible(e, o) {
			slots, duration = slots+o.slots, o.duration()
			cl.localFinish = min(cl.localFinish, c.openingOf(o).at+c.timeOn(o))
		}
		asked++
		if asked == lookahead {
			break
		}
	}
	if cl.localFinish < never {
		cl.localFinish += min(duration, maxEstimate) * time.Duration(min((cl.lanes[movable].Len()-1)/slots, 1000))
	}
	return cl.localFinish
}

// mayLeaveFiles is a quick test that spares the whole fleet from being asked.
func (c *Core) mayLeaveFiles(e *entry, l lane) bool {
	localFinish := c.localFinish(e)
	return localFinish >= never || l == movable && localFinish > c.now+2*moveOverhead
}

// staysWithFiles keeps a task that can run where its files are out of other workers' windows.
func (c *Core) staysWithFiles(b *bid) bool {
	if b.plan.fetch > 0 && c.localFinish(b.entry) < never {
		return b.record(verdict{rule: RuleSooner})
	}
	return true
}

// worthMoving lets a task leave its files only if it would finish sooner by more than
// the transfer's time. A worker that makes such files itself will soon have its own,
// so it must also gain half the time that making them takes. With a transfer of 10
// minutes and a PC1 of 3 hours, a PC2 moves to a PC1 box to gain over 100 minutes.
func (c *Core) worthMoving(b *bid) bool {
	e := b.entry
	margin, w, localFinish := b.transfer, b.offer.worker, c.localFinish(e)
	if localFinish >= never {
		return true
	}
	if producer := e.kind.producer(); producer != nil && w.offers[producer.index].slots > 0 {
		margin += producer.typical.duration() / 2
	}
	if c.now+b.cost+margin >= localFinish {
		return b.record(verdict{rule: RuleSooner, detail: "moving its files here would gain too little"})
	}
	return true
}

// ownFilesFirst keeps a worker from taking another worker's task while it has one of its own.
func (c *Core) ownFilesFirst(b *bid) bool {
	if b.offer.worker.hasLocalTask(b.entry) && c.localFinish(b.entry) < never {
		return b.record(verdict{rule: RuleSooner, detail: "tasks whose files are here come first"})
	}
	return true
}

// hasLocalTask reports whether a task as urgent as this one, and of its kind, waits with its files on a worker.
func (w *worker) hasLocalTask(e *entry) bool {
	return slices.ContainsFunc(w.inWindows, func(own *entry) bool {
		return own.kind == e.kind && own.Priority >= e.Priority && own.class.filesAreOn(w)
	})
}

// producer is the kind that makes the files that this kind reads, if there is one.
func (k *kind) producer() *kind {
	switch k.task {
	case storiface.TTPreCommit1:
		return k.stages.ap
	case storiface.TTPreCommit2:
		return k.stages.pc1
	}
	return nil
}
