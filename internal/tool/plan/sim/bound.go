package sim

import (
	"math"
	"sort"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/storiface"
)

// forever is the bound of a fleet that cannot finish.
const forever = 100 * 365 * 24 * time.Hour

// LowerBound is a time before which no scheduler can finish a fleet's batch.
//
// Each resource must let the whole batch through, and so must the boxes, whose resources
// several stages share. And since PC1s end no sooner than on slots that never idle, the last
// of them leave their sectors for every later resource. The bound does not count work that
// a death destroys, or the time that a slot stands empty while room is made for a C2.
func LowerBound(f *fleetfile.Fleet) time.Duration {
	quickest := newModel(f, 1-f.Jitter)
	bound := quickest.routeBound(max(quickest.resourceBound(), quickest.lastSectorsBound()))
	return time.Duration(min(bound, forever.Seconds()) * float64(time.Second))
}

// resourceBound is when the slowest resource has let the whole batch through.
func (m *model) resourceBound() (bound float64) {
	resources, firstPC1 := m.resources(), m.timeOfPC1(1)
	mean := newModel(m.Fleet, leastStretch(m.Fleet, m.Sectors))
	for i, r := range mean.resources() {
		start := resources[i].before
		if !r.early {
			start += firstPC1
		}
		bound = max(bound, mean.timeThrough(r, m.Sectors, start)+resources[i].after)
	}
	return bound
}

// lastSectorsBound is when the sectors whose PC1s end last have passed the resources after PC1.
func (m *model) lastSectorsBound() (bound float64) {
	resources, inOrder := m.resources(), m.pc1EndsInOrder()
	for last, tries := 1, 0; last <= m.Sectors && tries < 64; tries++ {
		ended := m.timeOfPC1(m.Sectors - last + 1)
		if inOrder != nil && inOrder[m.Sectors-last] > ended {
			ended = inOrder[m.Sectors-last]
		} else { // the whole of a wave of PC1s ends at once
			last = max(last, m.Sectors-m.pc1sBy(ended-1e-3))
		}
		mean := newModel(m.Fleet, leastStretch(m.Fleet, last))
		for i, r := range mean.resources() {
			if least := resources[i]; r.name == "PC1" {
				bound = max(bound, ended+least.after)
			} else if !r.early {
				bound = max(bound, mean.timeThrough(r, last, ended+least.before)+least.after)
			}
		}
		last += 1 + last/8
	}
	return bound
}

// meanStretch is the factor by which jitter changes the total work of the tasks of a type that start last.
func meanStretch(f *fleetfile.Fleet, task storiface.TaskType, last int) float64 {
	var total float64
	for nth := f.Sectors - last + 1; nth <= f.Sectors; nth++ {
		total += f.Stretch(task, nth)
	}
	return total / float64(last)
}

// leastStretch is the least meanStretch of any stage.
func leastStretch(f *fleetfile.Fleet, last int) float64 {
	least := 1 + f.Jitter
	for _, task := range Stages {
		if f.Jitter > 0 {
			least = min(least, meanStretch(f, task, last))
		}
	}
	return least
}

// timeThrough is when a resource that begins at start has let n sectors through.
func (m *model) timeThrough(r resource, n int, start float64) float64 {
	rates := make([]float64, len(m.boxes))
	for i, b := range m.boxes {
		rates[i] = r.rate(b)
	}
	return earliest(func(at float64) bool {
		var through float64
		for i, b := range m.boxes {
			switch span := min(at, b.until) - max(start, b.from); {
			case span <= 0:
			case r.within != nil:
				through += r.within(b, span)
			default:
				through += rates[i] * span
			}
		}
		return through >= float64(n)
	})
}

// earliest is the last millisecond before a condition comes to hold.
func earliest(holds func(seconds float64) bool) float64 {
	first := sort.Search(int(forever.Milliseconds()), func(ms int) bool { return holds(float64(ms) / 1000) })
	if first == int(forever.Milliseconds()) {
		return math.Inf(1)
	}
	return float64(first-1) / 1000
}
