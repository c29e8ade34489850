package placement

import (
	"time"

	"github.com/sealyard/sealyard/storiface"
)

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
func (c *Core) worthStarting(b *bid) bool {
	e := b.entry
	k, backlog := e.kind, e.kind.backlog()
	if e.class.intake || k.proves() || b.offer.duration() == 0 || backlog > 4*k.slots || c.now-e.since > 2*b.cost {
		return true
	}
	deadline := c.now + time.Duration(float64(b.cost)*(1-tolerance))
	rival := c.borrowBid()
	defer c.returnBid(rival)
	// In a large fleet each rival stands for its neighbours by name, which tend to be like it.
	stride := 1 + (len(k.offers)-1)/poll
	for at := int(e.arrival % uint64(stride)); at < len(k.offers); at += stride {
		o := k.offers[at]
		if o == b.offer || o.slots == 0 || c.now+o.duration() >= deadline {
			continue
		}
		if !c.checkEligible(rival.reset(e, o)) {
			continue
		}
		rival.transfer = c.transferTime(&rival.plan, o.worker)
		from := c.now + c.fetchDelay(rival)
		rival.cost = from - c.now + o.duration()
		if rival.plan.fetch > 0 && !c.worthMoving(rival) {
			continue
		}
		backlog -= stride * c.startsBy(o, from, deadline-o.duration())
		if backlog <= 0 {
			b.quicker = o
			return b.record(verdict{rule: RuleSooner, detail: "%v is expected to finish it sooner", subject: o.worker.Info.Hostname})
		}
	}
	return true
}
