package placement

import (
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// mayOvertake refuses a task that fits on a worker but would delay an urgent task
// that does not fit yet. Urgent here means prepared on that worker, or in its windows
// and ahead in the queue. Room is held for the first urgent task of each kind.
func (c *Core) mayOvertake(b *bid) bool {
	e, o, w := b.entry, b.offer, b.offer.worker
	if e.kind.isPoSt() {
		return true
	}
	var checked *kind
	blocks := func(urgent *entry) bool {
		if urgent.kind == checked || urgent.kind == e.kind {
			return false
		}
		checked = urgent.kind
		return !w.active.fits(w.offerFor(urgent)) && !c.delaysLittle(e, o, urgent) && !o.leavesRoomFor(urgent)
	}
	for _, urgent := range w.preparing {
		if urgent == e {
			return true
		}
		if urgent.state == prepared && blocks(urgent) {
			return b.record(verdict{rule: RuleHeld, detail: "room is kept for %v", subject: urgent})
		}
	}
	for _, urgent := range w.inWindows {
		if compareEntries(urgent, e) >= 0 {
			break
		}
		if blocks(urgent) {
			return b.record(verdict{rule: RuleHeld, detail: "room is kept for %v", subject: urgent})
		}
	}
	return true
}

type roomCheck struct {
	urgent *entry
	isLeft bool
}

// leavesRoomFor is leavesRoom, kept until the worker is recounted.
func (o *offer) leavesRoomFor(urgent *entry) bool {
	at := slices.IndexFunc(o.roomChecks, func(check roomCheck) bool { return check.urgent == urgent })
	if at < 0 {
		at, o.roomChecks = len(o.roomChecks), append(o.roomChecks, roomCheck{urgent, o.worker.leavesRoom(o, urgent)})
	}
	return o.roomChecks[at].isLeft
}

func (o *offer) forgetRoomChecks() { o.roomChecks = slices.Delete(o.roomChecks, 0, len(o.roomChecks)) }

// leavesRoom reports whether one more task takes only room that the urgent task
// will not need. The urgent task then waits no longer than it did before.
func (w *worker) leavesRoom(o *offer, urgent *entry) bool {
	wanted := w.offerFor(urgent)
	// The newest tasks are the ones that may stay, since they will be the last to end.
	staying := w.idle.clone()
	keep := func(granted usage) {
		if !staying.fits(wanted) {
			staying.remove(&granted)
		}
	}
	if urgent.state == assigned {
		for _, e := range w.preparing {
			keep(staying.add(w.offerFor(e)))
		}
	}
	for i := len(w.running) - 1; i >= 0; i-- {
		staying.put(&w.running[i].usage)
		keep(w.running[i].usage)
	}
	staying.add(o)
	return staying.fits(wanted)
}

// delaysLittle lets a task of known length fill in if it will be over by the time
// that the urgent task could start. An urgent task of no higher priority also gives way
// for a while, if holding the room would leave it empty for long and the urgent
// task's own queue is short.
func (c *Core) delaysLittle(e *entry, o *offer, urgent *entry) bool {
	duration := o.duration()
	if duration == 0 || urgent.state == prepared {
		return false
	}
	idle := c.openingOf(o.worker.offerFor(urgent)).at - c.now
	patient := urgent.Priority <= e.Priority && c.now-urgent.since < duration/5 && urgent.kind.backlogTime() < duration/4
	return duration <= idle || patient && idle > duration/10
}

// backlogTime is how long a kind's queue would last with all of its slots at work.
func (k *kind) backlogTime() time.Duration {
	return min(k.typical.duration(), maxEstimate) / time.Duration(max(1, k.slots)) * time.Duration(min(k.ready(), 1000))
}

// fetchMayOvertake applies mayOvertake to a fetch that would pass a more urgent task. A prepared
// task goes first, so a steady stream of fetches would starve a task that needs no files.
func (c *Core) fetchMayOvertake(b *bid) bool {
	e, o := b.entry, b.offer
	overdue := func(urgent *entry) bool {
		return urgent.rank().compare(e.rank()) < 0 && c.now-urgent.since > 2*(b.transfer+o.duration())+c.patience(urgent, o)
	}
	if c.openingOf(o).overtakes || slices.ContainsFunc(o.worker.inWindows, overdue) {
		return c.mayOvertake(b)
	}
	return true
}

// patience is how long an urgent task lets less urgent ones fetch their files ahead of it. A C2 lets PC2s
// do so for a seed wait. Were all C2s run first, no PC2 would end meanwhile, and a seed wait later there
// would be no C2 to run, while PC2s alone cannot keep the GPUs busy over a slow link.
func (c *Core) patience(urgent *entry, o *offer) time.Duration {
	st := o.kind.stages
	if st == nil || urgent.kind != st.c2 || o.kind != st.pc2 {
		return 0
	}
	wait := min(c.seedWait(st), st.pc1.typical.duration()/2)
	// The last sectors of a batch all go first. The C2s then fill the GPUs during those sectors' seed wait.
	if left := st.pc1.contenders() + st.pc1.atWork + st.pc2.ready(); float64(left)*st.pc2.typical.mean < float64(st.pc2.slots)*float64(wait) {
		return maxEstimate
	}
	return wait
}

// givesWay reports whether a prepared task lets a more urgent C2 start first, which has waited for
// twice the time that both take. A worker that fetches for several tasks always has one prepared.
func (c *Core) givesWay(e *entry) bool {
	w := e.worker
	o := w.offerFor(e)
	return slices.ContainsFunc(w.inWindows, func(urgent *entry) bool {
		c2 := w.offerFor(urgent)
		return urgent.Type == storiface.TTCommit2 && urgent.rank().compare(e.rank()) < 0 && c2.duration() > 0 &&
			c.now-urgent.since > 2*(o.duration()+c2.duration())+c.patience(urgent, o) && w.active.fits(c2)
	})
}
