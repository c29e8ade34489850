package sim

import (
	"math"
	"sort"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
)

// forever is the bound of a fleet that cannot finish.
const forever = 100 * 365 * 24 * time.Hour

// LowerBound is a time before which no scheduler can finish a fleet's batch.
//
// Each resource must let the whole batch through. And since PC1s end no sooner
// than on slots that never idle, the last m of them leave m sectors for every
// later resource. It does not count tasks that compete for one box's memory,
// or work that a death destroys, so it is loose for such fleets.
func LowerBound(f *fleetfile.Fleet) time.Duration {
	quickest, mean := newModel(f, 1-f.Jitter), newModel(f, meanScale(f))
	resources := quickest.resources()
	firstPC1 := quickest.timeOfPC1(1)
	var bound float64
	for i, r := range mean.resources() {
		start := resources[i].before
		if !r.early {
			start += firstPC1
		}
		bound = max(bound, mean.timeThrough(r, f.Sectors, start)+resources[i].after)
	}

	// The last of a wave of PC1s adds nothing to the first, so m goes from wave to wave.
	for m, waves := 1, 0; m <= f.Sectors && waves < 64; waves++ {
		ended := quickest.timeOfPC1(f.Sectors - m + 1)
		m = max(m, f.Sectors-quickest.pc1sBy(ended-1e-3))
		for _, r := range resources {
			if r.name == "PC1" {
				bound = max(bound, ended+r.after)
			} else if !r.early {
				bound = max(bound, quickest.timeThrough(r, m, ended+r.before)+r.after)
			}
		}
		m++
	}
	return time.Duration(min(bound, forever.Seconds()) * float64(time.Second))
}

// meanScale is the least factor by which jitter changes a stage's total work.
func meanScale(f *fleetfile.Fleet) float64 {
	scale := 1 + f.Jitter
	for _, task := range Stages {
		var sum float64
		for number := range abi.SectorNumber(f.Sectors) {
			sum += f.Stretch(task, number+1)
		}
		scale = min(scale, sum/float64(f.Sectors))
	}
	return scale
}

// pc1sBy is the most PC1s that can have ended by a time.
func (m *model) pc1sBy(at float64) (count int) {
	for _, b := range m.boxes {
		slots := b.slots[pc1]
		if b.Scratch > 0 {
			slots = min(slots, int(b.Scratch/scratchOf(m.Fleet, pc1)))
		}
		if span := min(at, b.until) - max(b.from, m.least[ap]); slots > 0 && span >= 0 {
			count += slots * int(min(span/max(b.takes[pc1], 1e-9), 1<<30))
		}
	}
	return count
}

func (m *model) timeOfPC1(n int) float64 {
	return earliest(func(at float64) bool { return m.pc1sBy(at) >= n })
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
			if span := min(at, b.until) - max(start, b.from); span > 0 {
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
