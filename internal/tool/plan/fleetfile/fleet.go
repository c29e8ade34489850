// Package fleetfile reads and writes the files that describe a fleet and a batch
// of sectors to the planner.
package fleetfile

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A Fleet is some boxes, and a batch of sectors that are all submitted at time 0.
type Fleet struct {
	SectorSize abi.SectorSize
	Sectors    int
	SeedWait   time.Duration
	// Jitter is the fraction by which a duration may be longer or shorter, and
	// Seed picks one such history.
	Jitter float64
	Seed   uint64
	Kinds  []Kind
	Events []Event
	// Warnings are about values in its file that may not mean what was intended.
	Warnings []string
}

// A Kind is one [[box]] table: Count boxes that are alike.
type Kind struct {
	Name    string
	Count   int
	Threads uint64
	Memory  uint64
	GPUs    int
	// Network is in bytes per second, each way.
	Network float64
	Tasks   map[storiface.TaskType]time.Duration
	// Scratch is the bytes of its sealing path. Zero is no limit.
	Scratch int64
	// ScratchRead and ScratchWrite are its disks' bytes per second. Zero is no limit.
	ScratchRead, ScratchWrite float64
	Store                     bool
	// Passes, unless zero, are those of the native PC1 engine.
	Passes int
	// Resources is the default table with the engine and Env applied. It may be nil without either.
	Env       map[string]string
	Resources storiface.ResourceTable
	// Line is where its table begins, if it came from a file.
	Line int
}

// A Box is one machine.
type Box struct {
	*Kind
	// Name is the kind's, with a number from 1.
	Name string
}

// An Event is something that happens to one box.
type Event struct {
	At   time.Duration
	Box  string
	What Change
}

// A Change is what an Event does.
type Change string

const (
	// Die takes a box away for good, with its disks.
	Die Change = "die"
	// Join brings a box that was absent until then.
	Join Change = "join"
)

// Boxes lists every box, those that join late too.
func (f *Fleet) Boxes() []Box {
	var boxes []Box
	for i := range f.Kinds {
		for n := range f.Kinds[i].Count {
			boxes = append(boxes, Box{&f.Kinds[i], fmt.Sprintf("%s-%d", f.Kinds[i].Name, n+1)})
		}
	}
	return boxes
}

// When returns the time of a box's event of that kind, if it has one.
func (f *Fleet) When(box string, what Change) (at time.Duration, ok bool) {
	for _, event := range f.Events {
		if event.Box == box && event.What == what {
			return event.At, true
		}
	}
	return 0, false
}

// Proof is the seal proof of the sectors, or -1 for a size that has none.
func (f *Fleet) Proof() abi.RegisteredSealProof {
	for proof := abi.RegisteredSealProof_StackedDrg2KiBV1_1; proof <= abi.RegisteredSealProof_StackedDrg64GiBV1_1; proof++ {
		if size, _ := proof.SectorSize(); size == f.SectorSize {
			return proof
		}
	}
	return -1
}

// A Run counts the tasks that one simulation of a fleet has started.
type Run struct {
	fleet   *Fleet
	started map[storiface.TaskType]int
}

// NewRun begins a simulation's count.
func (f *Fleet) NewRun() *Run { return &Run{f, map[storiface.TaskType]int{}} }

// Start returns how long the next task of a type takes on a box.
func (r *Run) Start(box Box, task storiface.TaskType) time.Duration {
	r.started[task]++
	return time.Duration(float64(box.Tasks[task]) * r.fleet.Stretch(task, r.started[task]))
}

// Stretch is the jitter of the nth task of a type to start, as a factor. It depends on neither the box
// nor the sector. So two schedulers get the same work, and neither can choose the long tasks first.
func (f *Fleet) Stretch(task storiface.TaskType, nth int) float64 {
	draw := rand.NewPCG(f.Seed, uint64(nth)<<8|uint64(uint8(task.Order()))).Uint64()
	deviation := float64(draw>>11)/(1<<52) - 1
	return 1 + f.Jitter*deviation
}
