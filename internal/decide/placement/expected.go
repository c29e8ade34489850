package placement

import (
	"slices"
	"sort"
	"time"
)

// expectedStart is when a task that waits should run, or never if that depends
// on something that has not been timed or cannot be foreseen.
func (c *Core) expectedStart(e *entry) instant {
	if e.class == nil {
		return c.expectedRoom(e)
	}
	ahead, offers := c.ahead(e), e.kind.offers
	if cl := e.class; cl.family == nil || c.localFinish(e) < never {
		ahead, offers = cl.ahead(e), slices.Collect(cl.localOffers())
	}
	offers = slices.DeleteFunc(slices.Clone(offers), func(o *offer) bool { return o.slots == 0 || !c.eligibleInTime(e, o) })
	start := c.timeOfStart(offers, ahead+1)

	if st := e.kind.stages; e.class.intake && len(st.pc1.offers) > 0 && start < never {
		pc1 := c.timeOfStart(st.pc1.offers, ahead+1+st.beforePC1())
		if pc1 >= never {
			return never
		}
		start = max(start, pc1-st.leadTime(st.pc1.typical.duration()))
		if slowest := c.fallenBehind(st); slowest != nil {
			start = max(start, c.now+time.Duration(min((c.surplus(slowest)+float64(ahead+1))/c.rate(slowest), float64(never/2))))
		}
	}
	return start
}

// eligibleInTime is eligible, but for the refusals that pass as sectors move on.
func (c *Core) eligibleInTime(e *entry, o *offer) bool {
	b := c.borrowBid()
	defer c.returnBid(b)
	return c.checkEligible(b.reset(e, o)) || b.refusal.rule == RulePace || b.refusal.rule == RuleDisk && len(o.worker.running) > 0
}

// expectedRoom is for a task whose files are on their way or there.
func (c *Core) expectedRoom(e *entry) instant {
	w := e.worker
	o, load, start := w.offerFor(e), w.active.clone(), c.arrival(e)
	for _, other := range slices.SortedFunc(slices.Values(w.running), func(a, b *entry) int { return int(c.end(a) - c.end(b)) }) {
		if load.fits(o) {
			break
		}
		if w.offerFor(other).duration() == 0 {
			return never
		}
		start = max(start, c.end(other))
		load.remove(&other.usage)
	}
	return start
}

// ahead counts the queued tasks of its kind that go before a task.
func (c *Core) ahead(e *entry) (count int) {
	for _, cl := range c.classes {
		if cl.kind == e.kind && !cl.unreachable {
			count += cl.ahead(e)
		}
	}
	return count
}

func (cl *class) ahead(e *entry) (count int) {
	for _, other := range cl.lanes[movable].items {
		if compareEntries(other, e) < 0 {
			count++
		}
	}
	return count
}

// timeOfStart is when these offers will have started n more tasks, to the second.
func (c *Core) timeOfStart(offers []*offer, n int) instant {
	const horizon = 10 * 365 * 24 * 3600
	if len(offers) == 0 || offers[0].kind.typical.samples == 0 {
		return never
	}
	seconds := sort.Search(horizon, func(seconds int) bool {
		var starts int
		for _, o := range offers {
			starts += c.startsBy(o, c.openingOf(o).at, c.now+instant(seconds)*time.Second)
			if starts >= n {
				return true
			}
		}
		return false
	})
	if seconds == horizon {
		return never
	}
	return c.now + instant(seconds)*time.Second
}
