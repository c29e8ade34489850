package placement

import "github.com/sealyard/sealyard/storiface"

func (c *Core) takesTaskType(b *bid) bool { return b.record(b.offer.typeVerdict()) }

// passesCordon lets a cordoned worker run only PoSts and the tasks whose files it holds.
func (c *Core) passesCordon(b *bid) bool {
	cl, w := b.entry.class, b.offer.worker
	if w.refusesNewWork() && !cl.kind.isPoSt() && (cl.reads == storiface.FTNone || !cl.filesAreOn(w)) {
		return b.record(verdict{rule: RuleCordoned, detail: "it takes no new work"})
	}
	return true
}

// passesDrain keeps even those tasks from a draining worker, if they can go elsewhere.
func (c *Core) passesDrain(b *bid) bool {
	if b.offer.worker.Draining && !b.entry.class.inPlace && c.anotherCould(b) {
		return b.record(verdict{rule: RuleCordoned, detail: "it is draining, and another worker can run it"})
	}
	return true
}

func (c *Core) keyFailures(task *Task, key *classKey) {
	key.exclude, key.avoid = listOf(task.Exclude), task.Avoid
}

func (c *Core) hasNotFailedHere(b *bid) bool {
	switch cl, session := b.entry.class, b.offer.worker.session; {
	case cl.exclude.contains(session):
		return b.record(verdict{rule: RuleTask, detail: "it failed here"})
	case session == cl.avoid && c.anotherCould(b):
		return b.record(verdict{rule: RuleTask, detail: "it failed here, and another worker can run it"})
	}
	return true
}

// anotherCould reports whether a task would start on some other worker than the bidder, were that worker idle.
func (c *Core) anotherCould(b *bid) bool {
	rival := c.borrowBid()
	defer c.returnBid(rival)
	for _, o := range b.entry.kind.offers {
		if o != b.offer && c.couldTake(rival.reset(b.entry, o)) {
			return true
		}
	}
	return false
}

// couldTake reports whether a bidder, were it idle, would be a worker to leave a task to.
func (c *Core) couldTake(b *bid) bool {
	cl, w := b.entry.class, b.offer.worker
	return !w.Draining && !cl.isTooSlow(w) && w.session != cl.avoid && !cl.exclude.contains(w.session) && w.idle.fits(b.offer) && c.check(workerPhase, b)
}
