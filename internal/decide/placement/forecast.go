package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// maxEstimate bounds one estimate, so that sums of estimates cannot overflow.
	maxEstimate = 30 * 24 * time.Hour
	// A task of unknown length is expected to need at least this much more.
	minUnknownTime = time.Minute
	// A forecast is kept until a task is due to end, and at least this long.
	forecastLife = 10 * time.Second
)

// remaining is how much longer something will take. What is 20 minutes late is expected to
// need 20 more, so a worker whose task hangs attracts less and less work.
func remaining(expected, elapsed time.Duration) time.Duration {
	switch {
	case expected == 0:
		return max(elapsed, minUnknownTime)
	case elapsed < expected:
		return expected - elapsed
	default:
		return max(elapsed-expected, expected/20)
	}
}

// end is when a task whose place is final is expected to be over, if it does not wait for room.
func (c *Core) end(e *entry) instant {
	duration := e.worker.offerFor(e).duration()
	if e.state == running {
		return c.now + remaining(duration, c.now-e.since)
	}
	return c.arrival(e) + remaining(duration, 0)
}

// An opening is when a worker is expected to have room for one more task of a kind.
type opening struct {
	at instant
	// overtakes is set if a more urgent task would still be waiting there.
	overtakes bool

	version uint64
	expires instant
}

func (c *Core) openingOf(o *offer) opening {
	fresh := func(cached *opening) bool { return cached.version == o.worker.version && c.now < cached.expires }
	cached := &o.opening
	if !fresh(cached) && !c.deciding {
		cached = &o.queriedOpening
	}
	if !fresh(cached) {
		*cached = c.forecast(o)
	}
	cached.at = max(cached.at, c.now)
	return *cached
}

// forecast plays a worker's work forward: what runs, what it has fetched, and
// the more urgent tasks in its windows that will not be passed.
func (c *Core) forecast(o *offer) opening {
	type busy struct {
		until instant
		usage *usage
	}
	byEnd := func(a, b busy) int { return cmp.Compare(a.until, b.until) }
	w := o.worker
	load, ends := w.active.clone(), make([]busy, 0, len(w.running)+len(w.preparing))
	for _, e := range w.running {
		ends = append(ends, busy{c.end(e), &e.usage})
	}
	slices.SortStableFunc(ends, byEnd)
	result := opening{at: c.now, version: w.version, expires: c.now + forecastLife}
	if len(ends) > 0 {
		result.expires = max(result.expires, ends[0].until)
	}
	ahead := slices.Clone(w.preparing)
	for _, e := range w.inWindows {
		if e.kind.order < o.kind.order && c.now-e.since >= c.patience(e, o) {
			ahead = append(ahead, e)
		}
	}

	for {
		ahead = slices.DeleteFunc(ahead, func(e *entry) bool {
			next := w.offerFor(e)
			fits := load.fits(next)
			if fits {
				until := max(result.at, c.arrival(e)) + remaining(cmp.Or(next.duration(), o.duration()), 0)
				ends = inserted(ends, busy{until, new(load.add(next))}, byEnd)
			}
			return fits
		})
		if load.fits(o) {
			result.overtakes = len(ahead) > 0
			return result
		}
		if len(ends) == 0 {
			result.at = never
			return result
		}
		result.at = ends[0].until
		load.remove(ends[0].usage)
		ends = ends[1:]
	}
}

// startsBy counts the tasks that an offer's slots could start by a time, if
// none starts before from. A PC1 slot counts only if it has scratch behind it.
func (c *Core) startsBy(o *offer, from, by instant) (starts int) {
	w, duration := o.worker, remaining(o.duration(), 0)
	rounds := func(free instant) int {
		free = max(free, from)
		if free > by {
			return 0
		}
		return int(min(1+(by-free)/duration, 1<<20))
	}
	idle := o.slots
	if o.kind.task == storiface.TTPreCommit1 {
		idle = min(idle, o.diskSlots())
	}
	for _, list := range [...][]*entry{w.running, w.preparing} {
		for _, e := range list {
			switch {
			case e.kind != o.kind:
			case idle > 0:
				idle--
				starts += rounds(c.end(e))
			default:
				starts-- // it has the next free slot
			}
		}
	}
	return max(0, starts+idle*rounds(from))
}
