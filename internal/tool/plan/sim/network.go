package sim

import (
	"math"
	"slices"
	"time"
)

// fetchLimit is a worker's default --parallel-fetch-limit.
const fetchLimit = 5

// A link is full duplex, and each direction is shared evenly by its transfers.
type link struct {
	sends, fetches []*transfer
	// queued are the fetches over the limit.
	queued []*transfer
}

type transfer struct {
	from, to *box
	bytes    int64
	done     func()

	// left is the bytes to go at since, and rate is in bytes per second.
	left, rate float64
	since      time.Duration
	// version tells the timer that counts from those set for an earlier rate.
	version int
}

func (s *simulation) startTransfer(t *transfer) {
	if len(t.to.fetches) >= fetchLimit {
		t.to.queued = append(t.to.queued, t)
		return
	}
	t.left, t.since = float64(t.bytes), s.now
	t.from.sends, t.to.fetches = append(t.from.sends, t), append(t.to.fetches, t)
	s.reshare(t)
}

// stopTransfer may be called for one that has ended or not begun.
func (s *simulation) stopTransfer(t *transfer) {
	isThis := func(other *transfer) bool { return other == t }
	t.version++
	t.to.queued = slices.DeleteFunc(t.to.queued, isThis)
	if !slices.Contains(t.to.fetches, t) {
		return
	}
	t.from.sends, t.to.fetches = slices.DeleteFunc(t.from.sends, isThis), slices.DeleteFunc(t.to.fetches, isThis)
	s.reshare(t)
	if queued := t.to.queued; len(queued) > 0 {
		t.to.queued = queued[1:]
		s.startTransfer(queued[0])
	}
}

// reshare sets the rates at both ends of a transfer that has come or gone.
func (s *simulation) reshare(changed *transfer) {
	for _, t := range slices.Concat(changed.from.sends, changed.to.fetches) {
		rate := min(t.from.Network/float64(len(t.from.sends)), t.to.Network/float64(len(t.to.fetches)))
		if rate == t.rate {
			continue
		}
		t.left = max(0, t.left-t.rate*(s.now-t.since).Seconds())
		t.rate, t.since = rate, s.now
		t.version++
		version := t.version
		s.after(time.Duration(math.Ceil(t.left/rate*float64(time.Second))), func() {
			if t.version == version {
				s.stopTransfer(t)
				t.done()
			}
		})
	}
}
