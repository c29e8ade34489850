package placement

import (
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// contenders counts the tasks that will want the same slots as this kind's.
func (k *kind) contenders() int {
	switch st := k.stages; k.task {
	case storiface.TTPreCommit1:
		return st.beforePC1() + st.ap.ready()
	case storiface.TTCommit2:
		return k.ready() + st.pc2.ready()
	}
	return k.ready()
}

// worthStarting keeps a slow or busy worker from a task if other workers would finish
// all contenders before this worker finished the one task. An estimate can be
// wrong, so a worker with room leaves no task waiting for longer than twice its cost there.
func (c *Core) worthStarting(b *bid) bool {
	e := b.entry
	k, contenders := e.kind, e.kind.contenders()
	waited := c.now - max(e.since, b.offer.fullUntil)
	if e.class.intake || k.isPoSt() || b.offer.duration() == 0 || contenders > 4*k.slots || waited > 2*b.cost {
		return true
	}
	deadline := c.now + time.Duration(float64(b.cost)*(1-tolerance))
	rival := c.borrowBid()
	defer c.returnBid(rival)
	// In a large fleet each rival stands for its neighbours by name, which tend to be like it.
	stride := 1 + (len(k.offers)-1)/maxAsked
	for at := int(e.arrival % uint64(stride)); at < len(k.offers); at += stride {
		o := k.offers[at]
		if o == b.offer || o.slots == 0 || c.now+c.timeOn(o) >= deadline {
			continue
		}
		from, ok := c.couldStart(rival.reset(e, o))
		if !ok {
			continue
		}
		contenders -= stride * c.startsBy(o, from, deadline-c.timeOn(o))
		if contenders <= 0 {
			b.quicker = o
			return b.record(verdict{rule: RuleSooner, detail: "%v is expected to finish it sooner", subject: o.worker.Info.Hostname})
		}
	}
	return true
}

// couldStart is when a rival could start a task, if it would take the task at all. For a PC1, the rival's own
// sectors are no obstacle: those that wait are among the contenders, and those that run will free their scratch.
func (c *Core) couldStart(rival *bid) (from instant, ok bool) {
	o, isPC1 := rival.offer, rival.entry.Type == storiface.TTPreCommit1
	if !c.checkEligible(rival) && (!isPC1 || rival.refusal.rule != RuleDisk || o.worker.active.count(o.kind) == 0) {
		return 0, false
	}
	rival.transfer = c.transferTime(&rival.plan, o.worker)
	delay := c.fetchDelay(rival)
	rival.cost = delay + c.timeOn(o)
	return c.now + delay, rival.plan.fetch == 0 || c.worthMoving(rival) && (isPC1 || c.ownFilesFirst(rival))
}
