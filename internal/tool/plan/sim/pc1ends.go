package sim

import (
	"math"
	"slices"
)

// pc1sOf is the most PC1s that a box can start and end within a span.
func (m *model) pc1sOf(b modelBox, span float64) int {
	if b.slots[pc1] == 0 || span < 0 {
		return 0
	}
	rounds := func(pause float64) int { return int(min((span+pause)/max(b.takes[pc1]+pause, 1e-9), 1<<30)) }
	count := b.slots[pc1] * rounds(0)
	if b.Scratch > 0 {
		count = min(count, int(b.Scratch/scratchOf(m.Fleet, pc1))*rounds(m.leaving(b)))
	}
	return count
}

// pc1sBy is the most PC1s that can have ended by a time.
func (m *model) pc1sBy(at float64) (count int) {
	for _, b := range m.boxes {
		count += m.pc1sOf(b, min(at, b.until)-max(b.from, m.least[ap]))
	}
	return count
}

func (m *model) timeOfPC1(n int) float64 {
	return earliest(func(at float64) bool { return m.pc1sBy(at) >= n })
}

// pc1EndsInOrder gives the earliest ends of the batch's PC1s, sorted, with the jitter that each really
// has. It takes every slot to be as fast as the fastest. Then no scheduler can do better than to start each
// PC1 on the slot that is free first. It returns nil if there is no jitter, or if a death makes PC1s repeat.
func (m *model) pc1EndsInOrder() []float64 {
	if m.Jitter == 0 {
		return nil
	}
	var free []float64
	pause := math.Inf(1)
	for _, b := range m.boxes {
		slots := b.slots[pc1]
		if slots == 0 {
			continue
		}
		if !math.IsInf(b.until, 1) {
			return nil
		}
		if room := int(b.Scratch / scratchOf(m.Fleet, pc1)); b.Scratch > 0 && room <= slots {
			slots, pause = room, min(pause, m.leaving(b))
		} else {
			pause = 0
		}
		free = append(free, slices.Repeat([]float64{max(b.from, m.least[ap])}, slots)...)
	}
	if len(free) == 0 {
		return nil
	}
	slices.Sort(free)
	ends := make([]float64, m.Sectors)
	for i := range ends {
		ends[i] = free[0] + m.least[pc1]*m.Stretch(pc1, i+1)/(1-m.Jitter)
		at, _ := slices.BinarySearch(free[1:], ends[i]+pause)
		free = slices.Insert(free[1:], at, ends[i]+pause)
	}
	slices.Sort(ends)
	return ends
}
