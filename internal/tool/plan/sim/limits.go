package sim

import (
	"math"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	ap  = storiface.TTAddPiece
	pc1 = storiface.TTPreCommit1
	pc2 = storiface.TTPreCommit2
	c1  = storiface.TTCommit1
	c2  = storiface.TTCommit2
	fin = storiface.TTFinalize
)

// A Limit is the most that one resource lets through, whatever the scheduler does.
type Limit struct {
	Resource      string
	SectorsPerDay float64
}

// Limits gives each resource's limit, for the boxes that are there in the end.
func Limits(f *fleetfile.Fleet) []Limit {
	m := newModel(f, 1)
	var limits []Limit
	for _, r := range m.resources() {
		var rate float64
		for _, b := range m.boxes {
			if b.until == math.Inf(1) {
				rate += r.rate(b)
			}
		}
		if !math.IsInf(rate, 1) && !math.IsNaN(rate) {
			limits = append(limits, Limit{r.name, rate * (24 * time.Hour).Seconds()})
		}
	}
	return limits
}

// A model is a fleet for arithmetic. Its times are in seconds.
type model struct {
	*fleetfile.Fleet
	boxes []modelBox
	// least is each stage's shortest time on any box.
	least map[storiface.TaskType]float64
	// The same, times the devices and the bytes of memory that it takes.
	leastGPUTime, leastMemoryTime map[storiface.TaskType]float64
	// copy is the shortest time in which a replica crosses the network, and
	// fetch is that too, or zero if some box does both PC1 and PC2.
	copy, fetch  float64
	replicaBytes float64
}

type modelBox struct {
	*fleetfile.Kind
	from, until float64
	slots       map[storiface.TaskType]int
	takes       map[storiface.TaskType]float64
}

// newModel multiplies every task's duration by scale.
func newModel(f *fleetfile.Fleet, scale float64) *model {
	m := &model{
		Fleet: f, replicaBytes: float64(scratchOf(f, pc2)),
		least: map[storiface.TaskType]float64{}, leastGPUTime: map[storiface.TaskType]float64{},
		leastMemoryTime: map[storiface.TaskType]float64{},
	}
	var sender, receiver float64
	var b modelBox
	var both bool
	for _, spec := range f.Boxes() {
		if b.Kind != spec.Kind {
			b = m.newBox(spec.Kind, scale)
		}
		joins, _ := f.When(spec.Name, fleetfile.Join)
		b.from, b.until = joins.Seconds(), math.Inf(1)
		if dies, ok := f.When(spec.Name, fleetfile.Die); ok {
			b.until = dies.Seconds()
		}
		m.boxes = append(m.boxes, b)
		if b.slots[pc1] > 0 {
			sender = max(sender, b.Network)
		}
		if b.slots[pc2] > 0 {
			receiver = max(receiver, b.Network)
		}
		both = both || b.slots[pc1] > 0 && b.slots[pc2] > 0
	}
	m.copy = m.replicaBytes / min(sender, receiver)
	if !both {
		m.fetch = m.copy
	}
	return m
}

func (m *model) newBox(kind *fleetfile.Kind, scale float64) modelBox {
	b := modelBox{Kind: kind, slots: map[storiface.TaskType]int{}, takes: map[storiface.TaskType]float64{}}
	for _, task := range Stages {
		b.slots[task], _ = Slots(m.Fleet, kind, task)
		if b.slots[task] == 0 {
			continue
		}
		b.takes[task] = kind.Tasks[task].Seconds() * scale
		lower(m.least, task, b.takes[task])
		lower(m.leastGPUTime, task, b.takes[task]*b.gpuShare(m, task))
		lower(m.leastMemoryTime, task, b.takes[task]*float64(kind.Resources.Need(task, m.Proof()).MaxMemory))
	}
	return b
}

func lower(least map[storiface.TaskType]float64, task storiface.TaskType, value float64) {
	if before, ok := least[task]; !ok || value < before {
		least[task] = value
	}
}

// A resource is something that every sector needs some of.
type resource struct {
	name string
	// rate is the sectors per second that one box lets through.
	rate func(modelBox) float64
	// early marks one that is used up to the end of PC1. The least time before it
	// counts from the start for those, and from the end of PC1 for the others.
	early         bool
	before, after float64
	// within, if set, is the most sectors in a span of seconds, where that is more than rate allows.
	within func(b modelBox, span float64) float64
}

// afterPC2 is the least time from the end of a PC2 until its sector is finalized.
func (m *model) afterPC2() float64 {
	return m.SeedWait.Seconds() + m.least[c1] + m.least[c2] + m.least[fin]
}

func (m *model) resources() []resource {
	stage := func(task storiface.TaskType) func(modelBox) float64 {
		return func(b modelBox) float64 { return b.rate(task) }
	}
	// What a box does of PC1 or PC2 beyond what it does of the other crosses its link.
	linked := func(task, other storiface.TaskType) func(modelBox) float64 {
		return func(b modelBox) float64 { return min(b.rate(task), b.rate(other)+b.Network/m.replicaBytes) }
	}
	// One round of the other stage may lie outside the span: PC1s that began before it, or PC2s that end after it.
	linkedWithin := func(task, other storiface.TaskType) func(modelBox, float64) float64 {
		return func(b modelBox, span float64) float64 {
			return min(b.rate(task)*span, linked(task, other)(b)*span+float64(b.slots[other]))
		}
	}
	seed, t := m.SeedWait.Seconds(), m.least
	afterPC2 := m.afterPC2()
	afterPC1 := m.fetch + t[pc2] + afterPC2
	return []resource{
		{"AP", stage(ap), true, 0, t[pc1] + afterPC1, nil},
		{"PC1", stage(pc1), true, t[ap], afterPC1, nil},
		{"PC2", stage(pc2), false, m.fetch, afterPC2, nil},
		{"C1", stage(c1), false, m.fetch + t[pc2] + seed, t[c2] + t[fin], nil},
		{"C2", stage(c2), false, m.fetch + t[pc2] + seed + t[c1], t[fin], nil},
		{"GPUs", m.gpuRate, false, m.fetch, t[fin], nil},
		{"network out of PC1", linked(pc1, pc2), true, t[ap], t[pc2] + afterPC2, linkedWithin(pc1, pc2)},
		{"network into PC2", linked(pc2, pc1), false, 0, afterPC2, linkedWithin(pc2, pc1)},
		{"scratch for PC1", m.pc1ScratchRate, true, t[ap], 0, nil},
		{"scratch for PC2", m.pc2ScratchRate, false, 0, 0, nil},
		{"scratch", m.scratchRate, true, t[ap], 0, nil},
		{"scratch disks for PC1", m.diskRate(pc1), true, t[ap], 0, nil},
		{"scratch disks for PC2", m.diskRate(pc2), false, 0, 0, nil},
		{"memory", m.memoryRate, true, t[ap], 0, nil},
		{"network into storage", m.storeRate, false, afterPC1, 0, nil},
	}
}

func (b modelBox) rate(task storiface.TaskType) float64 {
	if b.slots[task] == 0 {
		return 0
	}
	return float64(b.slots[task]) / b.takes[task]
}

// gpuRate is for PC2 and C2 together. If either can do without a GPU, there is no such limit.
func (m *model) gpuRate(b modelBox) float64 {
	var need, worth float64
	for _, task := range []storiface.TaskType{pc2, c2} {
		if b.slots[task] > 0 && b.gpuShare(m, task) == 0 {
			return math.Inf(1)
		}
		// A box is worth what it does best, compared with the quickest at that.
		need += m.leastGPUTime[task]
		if b.slots[task] > 0 {
			worth = max(worth, m.leastGPUTime[task]/(b.takes[task]*b.gpuShare(m, task)))
		}
	}
	if need == 0 {
		return math.Inf(1) // other boxes do both without a GPU
	}
	return float64(b.GPUs) * worth / need
}

// memoryRate is for PC1, PC2 and C2 together.
func (m *model) memoryRate(b modelBox) float64 {
	if b.slots[pc1]+b.slots[pc2]+b.slots[c2] == 0 {
		return 0
	}
	return float64(b.Memory) / (m.leastMemoryTime[pc1] + m.leastMemoryTime[pc2] + m.leastMemoryTime[c2])
}

// scratchRate is for a replica's whole life, wherever it is.
func (m *model) scratchRate(b modelBox) float64 {
	if b.slots[pc1]+b.slots[pc2] == 0 {
		return 0
	}
	t := m.least
	return m.replicas(b) / (t[pc1] + t[pc2] + m.SeedWait.Seconds() + t[c1] + t[c2] + t[fin])
}

func (b modelBox) gpuShare(m *model, task storiface.TaskType) float64 {
	if b.GPUs == 0 {
		return 0
	}
	return b.Resources.Need(task, m.Proof()).GPUUtilization
}

// replicas is how many a box's scratch holds.
func (m *model) replicas(b modelBox) float64 {
	if b.Scratch == 0 {
		return math.Inf(1)
	}
	return math.Floor(float64(b.Scratch) / m.replicaBytes)
}

// stay is the least time from the start of a PC2 until FIN frees its files.
func (m *model) stay(b modelBox) float64 {
	return b.takes[pc2] + m.SeedWait.Seconds() + b.takes[c1] + m.least[c2] + b.takes[fin]
}

// crossing is the least time in which a replica reaches or leaves a box.
func (m *model) crossing(b modelBox) float64 { return max(m.copy, m.replicaBytes/b.Network) }

// leaving is the least time from the end of a PC1 until its replica is off the box's scratch.
func (m *model) leaving(b modelBox) float64 {
	if b.slots[pc2] > 0 {
		return min(m.crossing(b), m.stay(b))
	}
	return m.crossing(b)
}

func (m *model) pc1ScratchRate(b modelBox) float64 {
	if b.slots[pc1] == 0 {
		return 0
	}
	if b.Scratch == 0 {
		return math.Inf(1)
	}
	return float64(b.Scratch/scratchOf(m.Fleet, pc1)) / (b.takes[pc1] + m.leaving(b))
}

func (m *model) pc2ScratchRate(b modelBox) float64 {
	switch {
	case b.slots[pc2] == 0:
		return 0
	case b.slots[pc1] > 0:
		return m.replicas(b) / m.stay(b)
	}
	return m.replicas(b) / (m.crossing(b) + m.stay(b))
}

func (m *model) storeRate(b modelBox) float64 {
	switch {
	case !b.Store:
		return 0
	case b.slots[pc2] > 0:
		return math.Inf(1)
	}
	return b.Network / float64(m.SectorSize)
}
