package core

import (
	"cmp"
	"time"
)

const (
	// assumedLink is 10 Gb/s, until any transfer has been timed.
	assumedLink = 1.25e9
	// The time of a smaller transfer is mostly latency.
	leastTimedTransfer = 64 << 20
)

// A transfer is a fetch in progress. It shares the busier of its two links with
// the others there, so only part of its time says how fast those links are.
type transfer struct {
	from, to *worker
	bytes    int64
	// alone is how long it would have run so far with the links to itself, as of counted.
	alone   time.Duration
	counted instant
}

func (c *Core) beginTransfer(e *entry, plan *filePlan) {
	t := &transfer{from: plan.source, to: e.worker, bytes: plan.fetch, counted: c.now}
	c.countShares(t)
	t.from.sends, t.to.fetches = append(t.from.sends, t), append(t.to.fetches, t)
	e.transfer = t
}

func (c *Core) endTransfer(e *entry) {
	if t := e.transfer; t != nil {
		c.countShares(t)
		t.from.sends, t.to.fetches = without(t.from.sends, t), without(t.to.fetches, t)
		e.transfer = nil
	}
}

// countShares goes before a change to the number of transfers at either end of this one.
func (c *Core) countShares(changing *transfer) {
	for _, list := range [...][]*transfer{changing.from.sends, changing.to.fetches} {
		for _, t := range list {
			t.alone += (c.now - t.counted) / t.sharers()
			t.counted = c.now
		}
	}
}

func (t *transfer) sharers() time.Duration {
	return time.Duration(max(len(t.from.sends), len(t.to.fetches)))
}

// learnLink credits a rate to the slower end. Of the other it shows only that it is no slower.
func (c *Core) learnLink(t *transfer) {
	c.countShares(t)
	if t.bytes < leastTimedTransfer || t.alone <= 0 {
		return
	}
	rate := float64(t.bytes) / t.alone.Seconds()
	slower := min(t.from.machine.link.mean, t.to.machine.link.mean)
	for _, link := range [...]*average{&t.from.machine.link, &t.to.machine.link} {
		if link.mean <= slower || link.mean < rate {
			link.add(rate)
		}
	}
	c.typicalLink.add(rate)
}

// timeAlone is how long some bytes take between two workers with nothing else to move.
func (c *Core) timeAlone(bytes int64, from, to *worker) time.Duration {
	typical := cmp.Or(c.typicalLink.mean, assumedLink)
	rate := min(cmp.Or(from.machine.link.mean, typical), cmp.Or(to.machine.link.mean, typical))
	return time.Duration(min(float64(bytes)/rate*float64(time.Second), float64(longest)))
}

// transferTime is how long a plan's fetch would take beside those in progress.
func (c *Core) transferTime(plan *filePlan, to *worker) time.Duration {
	if plan.fetch == 0 {
		return 0
	}
	return c.timeAlone(plan.fetch, plan.source, to) * time.Duration(1+max(len(plan.source.sends), len(to.fetches)))
}

// arrival is when a task's files are expected to be on its worker.
func (c *Core) arrival(e *entry) instant {
	t := e.transfer
	if t == nil {
		return c.now
	}
	done := t.alone + (c.now-t.counted)/t.sharers()
	return c.now + remaining(c.timeAlone(t.bytes, t.from, t.to), done)*t.sharers()
}
