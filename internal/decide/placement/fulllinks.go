package placement

import "time"

// Sharing a full link would move no more bytes. Both transfers would arrive when the second
// does, and would take up scratch meanwhile. So long transfers take turns, at either end.

const (
	// A transfer that would take this long waits for a full link instead of sharing it.
	longTransfer = 4 * time.Minute
	// maxFetches is a worker's default --parallel-fetch-limit.
	maxFetches = 5
)

// loadAhead is the bytes per second, and the number, of the transfers that a fetch would have to wait for.
// It does not wait for one that is four times its size, as a replica is beside an unsealed file.
func (c *Core) loadAhead(b *bid, transfers []*transfer) (load float64, count int) {
	for _, t := range transfers {
		speed, whole, done := c.progress(t)
		// One that is far behind may hang, unless there was nothing to judge its time by.
		moves := done < 2*whole || c.typicalLink.samples == 0 && done < 20*whole
		if moves && t.bytes <= 4*b.plan.fetch {
			load, count = load+speed, count+1
		}
	}
	return load, count
}

// sourceLinkFree keeps a long fetch from a source whose link is full.
func (c *Core) sourceLinkFree(b *bid) bool {
	from, to := b.plan.source, b.offer.worker
	if from.bulkSends == 0 || b.transfer < longTransfer {
		return true
	}
	load, sends := c.loadAhead(b, from.sends)
	// A source that has only met slower receivers has not shown what it can do.
	probing := from.machine.link.out == 0 && from.machine.link.rate.samples > 0 &&
		float64(sends)*c.speed(from, 1, to, 1) <= c.linkOf(from)*(1+tolerance)
	if load < c.linkOf(from)*3/4 || probing {
		return true
	}
	return b.record(verdict{rule: RuleNetwork, detail: "the link of %v, which holds its files, is full", subject: from.Info.Hostname})
}

// ownLinkFree keeps a long fetch from a worker whose own link has proved full. A worker whose fetches would
// fill its scratch needs no such proof. It fetches one at a time unless several have proved to be faster.
func (c *Core) ownLinkFree(b *bid) bool {
	if b.transfer < longTransfer {
		return true
	}
	w := b.offer.worker
	link := &w.machine.link
	load, fetches := c.loadAhead(b, w.fetches)
	provedFull := link.in > 0 && load >= c.linkOf(w)*3/4
	// Until it has tried several at once, it must be let try.
	sharingHelps := link.together == 0 || link.alone > 0 && link.alone < link.together*3/4
	if provedFull || fetches > 0 && fetches+1 >= b.offer.diskSlots() && !sharingHelps {
		return b.record(verdict{rule: RuleNetwork, detail: "its own link is full"})
	}
	return true
}

// needsMoreSources reports whether a worker's fetches are long, and leave some of its link
// unused. Its sources are then slower than it is, and fetching no more than it can
// run at once would leave it idle.
func (c *Core) needsMoreSources(w *worker) bool {
	link := &w.machine.link
	if link.latestFetch < longTransfer || len(w.preparing) >= maxFetches {
		return false
	}
	var load float64
	for _, t := range w.fetches {
		load += c.speed(t.from, len(t.from.sends), w, 1)
	}
	probing := link.in == 0 && len(w.fetches) == len(w.preparing) && load <= link.rate.mean*(1+tolerance)
	return probing || link.fasterThanSources && load < link.rate.mean*3/4
}
