package placement

import (
	"cmp"
	"time"
)

const (
	// assumedLink is 10 Gb/s, until any transfer has been timed.
	assumedLink = 1.25e9
	// The time of a smaller transfer is mostly latency.
	bulkBytes = 64 << 20
	// moveOverhead stands for the calls and syncs of any move, however small.
	moveOverhead = time.Second
	// A link that has proved full is tried with one more transfer after this many.
	probeInterval = 32
)

// A link is a machine's network, as far as transfers have shown it.
type link struct {
	// rate is in bytes per second.
	rate average
	// out and in are its two directions.
	out, in probe
	// alone and together are the rates at which it last received one large fetch, and several at once.
	alone, together float64
	// Of its latest large fetch: how long it took, and whether the source was clearly slower.
	latestFetch       time.Duration
	fasterThanSources bool
}

// A probe counts the transfers until a link is tried with one more at once. It is
// zero while the link may be faster than it has shown.
type probe int

// note takes a transfer that had the link to itself, or that shared it and showed it to be full or not.
func (p *probe) note(shared, full bool) {
	switch {
	case !shared:
		*p = max(0, *p-1)
	case full:
		*p = probeInterval
	default:
		*p = 0
	}
}

// A transfer is a fetch in progress.
type transfer struct {
	from, to *worker
	bytes    int64
	began    instant
	// sent and received are its shares of each link's time, as of counted.
	sent, received time.Duration
	counted        instant
}

func (c *Core) beginTransfer(e *entry, plan *filePlan) {
	t := &transfer{from: plan.source, to: e.worker, bytes: plan.fetch, began: c.now, counted: c.now}
	c.countShares(t)
	t.from.sends, t.to.fetches = append(t.from.sends, t), append(t.to.fetches, t)
	e.transfer = t
	c.countBulk(t, 1)
}

func (c *Core) endTransfer(e *entry) {
	if t := e.transfer; t != nil {
		c.countShares(t)
		t.from.sends, t.to.fetches = without(t.from.sends, t), without(t.to.fetches, t)
		e.transfer = nil
		c.countBulk(t, -1)
	}
}

func (c *Core) countBulk(t *transfer, n int) {
	if t.bytes >= bulkBytes {
		t.from.bulkSends += n
		for _, p := range t.from.paths {
			c.regroupAll(p)
		}
	}
}

// countShares goes before a change to the number of transfers at either end of this one.
func (c *Core) countShares(changing *transfer) {
	for _, list := range [...][]*transfer{changing.from.sends, changing.to.fetches} {
		for _, t := range list {
			t.sent += (c.now - t.counted) / time.Duration(len(t.from.sends))
			t.received += (c.now - t.counted) / time.Duration(len(t.to.fetches))
			t.counted = c.now
		}
	}
}

// learnLink takes what each end carried while a transfer ran. A link is at least
// that fast, and only the end that was nearer to its limit can be slower than thought.
func (c *Core) learnLink(t *transfer) {
	c.countShares(t)
	if t.bytes < bulkBytes || t.sent <= 0 || t.received <= 0 {
		return
	}
	from, to := &t.from.machine.link, &t.to.machine.link
	sent, received := float64(t.bytes)/t.sent.Seconds(), float64(t.bytes)/t.received.Seconds()
	sharedBelow := (c.now - t.began) * 3 / 4
	// A link is full if it carried no more than it had before, and held the other end below its rate.
	from.out.note(t.sent < sharedBelow, sent < from.rate.mean*(1+2*tolerance) && received < to.rate.mean*(1-tolerance))
	to.in.note(t.received < sharedBelow, received < to.rate.mean*(1+2*tolerance) && sent < from.rate.mean*(1-tolerance))
	if t.received < sharedBelow {
		to.together = received
	} else {
		to.alone = received
	}
	senderLimited := sent*to.rate.mean >= received*from.rate.mean
	from.observe(sent, senderLimited)
	to.observe(received, !senderLimited)
	to.latestFetch, to.fasterThanSources = c.now-t.began, from.rate.mean < to.rate.mean*3/4
	c.typicalLink.add(min(from.rate.mean, to.rate.mean))
}

func (l *link) observe(rate float64, limited bool) {
	if rate > l.rate.mean {
		l.rate = average{rate, averageSamples}
	} else if limited {
		l.rate.add(rate)
	}
}

func (c *Core) linkOf(w *worker) float64 {
	return cmp.Or(w.machine.link.rate.mean, c.typicalLink.mean, assumedLink)
}

// speed is the bytes per second between two workers, if each link has that many transfers.
func (c *Core) speed(from *worker, sends int, to *worker, fetches int) float64 {
	return min(c.linkOf(from)/float64(sends), c.linkOf(to)/float64(fetches))
}

func timeFor(bytes int64, speed float64) time.Duration {
	return time.Duration(min(float64(bytes)/speed*float64(time.Second), float64(maxEstimate)))
}

// transferTime is how long a plan's fetch would take beside those in progress.
func (c *Core) transferTime(plan *filePlan, to *worker) time.Duration {
	if plan.fetch == 0 {
		return 0
	}
	return moveOverhead + timeFor(plan.fetch, c.speed(plan.source, len(plan.source.sends)+1, to, len(to.fetches)+1))
}

// progress gives a transfer's present speed, its whole time at that speed, and
// how much of that time its bytes so far stand for.
func (c *Core) progress(t *transfer) (speed float64, whole, done time.Duration) {
	speed = c.speed(t.from, len(t.from.sends), t.to, len(t.to.fetches))
	moved := min(t.sent.Seconds()*c.linkOf(t.from), t.received.Seconds()*c.linkOf(t.to))
	return speed, timeFor(t.bytes, speed), timeFor(int64(moved), speed) + c.now - t.counted
}

// arrival is when a task's files are expected to be on its worker.
func (c *Core) arrival(e *entry) instant {
	if e.transfer == nil {
		return c.now
	}
	_, whole, done := c.progress(e.transfer)
	return c.now + remaining(max(1, whole), done)
}
