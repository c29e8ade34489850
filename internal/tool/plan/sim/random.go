package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/storiface"
)

const (
	gib = 1 << 30
	// oneSector is the scratch in which a 32 GiB sector just fits.
	oneSector = 516 * gib
)

type durations = map[storiface.TaskType]time.Duration

// RandomFleet makes a fleet that can finish, with about rounds PC1s for each slot. The benchmarks
// judge the scheduler on such fleets, so that its rules do not suit only the examples.
func RandomFleet(seed uint64, rounds int) *fleetfile.Fleet {
	r := rand.New(rand.NewPCG(seed, 0))
	oneOf := func(values ...int) int { return values[r.IntN(len(values))] }
	minutes := func(values ...int) time.Duration { return time.Duration(oneOf(values...)) * time.Minute }
	f := &fleetfile.Fleet{SectorSize: 32 * gib, Seed: seed, SeedWait: minutes(0, 75), Jitter: float64(oneOf(0, 0, 20)) / 100}
	network, tight := float64(oneOf(1, 10, 10, 25))*1e9/8, r.IntN(3) == 0
	add := func(name string, count, gpus int, tasks durations) *fleetfile.Kind {
		kind := fleetfile.Kind{
			Name: fmt.Sprint(name, len(f.Kinds)), Count: count, GPUs: gpus, Tasks: tasks,
			Threads: uint64(oneOf(32, 64, 128)), Memory: uint64(oneOf(256, 512, 512, 1024)) * gib, Network: network,
		}
		if r.IntN(8) == 0 {
			kind.Network = 1.25e9
		}
		if tight {
			kind.Scratch = int64(oneOf(1, 2, 4, 4, 8))*oneSector + int64(oneOf(0, 40, 300))*gib
		}
		f.Kinds = append(f.Kinds, kind)
		return &f.Kinds[len(f.Kinds)-1]
	}
	labelling := func() durations { return durations{ap: minutes(2, 5), pc1: minutes(150, 180, 210, 360)} }
	proving := func(tasks durations) durations {
		tasks[pc2], tasks[c1], tasks[c2], tasks[fin] = minutes(8, 12, 20), time.Minute, minutes(6, 12, 20), time.Minute
		return tasks
	}

	shape := r.IntN(6)
	if shape <= 1 { // boxes that do every step, alone or beside others
		add("all", oneOf(1, 3, 8), oneOf(1, 2), proving(labelling()))
	}
	if shape >= 1 {
		add("pc1", oneOf(1, 4, 12), 0, labelling())
		if r.IntN(2) == 0 {
			add("pc1", oneOf(2, 4), 0, labelling())
		}
		if shape == 2 { // AP has a box of its own
			for _, kind := range f.Kinds {
				delete(kind.Tasks, ap)
			}
			add("ap", 1, 0, durations{ap: minutes(2, 5)})
		}
		gpu := add("gpu", oneOf(1, 2, 5), oneOf(1, 2, 4), proving(durations{}))
		if shape == 3 { // the GPU boxes add pieces, and may leave C2 to others
			gpu.Tasks[ap] = 5 * time.Minute
			if r.IntN(2) == 0 {
				delete(gpu.Tasks, c2)
			}
			add("c2", oneOf(1, 3), oneOf(1, 2), durations{c2: minutes(6, 12, 40)})
		}
	}
	for _, kind := range f.Kinds {
		slots, _ := Slots(f, &kind, pc1)
		f.Sectors += kind.Count * slots * rounds
		if last := fmt.Sprint(kind.Name, "-", kind.Count); kind.Count > 1 && r.IntN(5) == 0 {
			what := []fleetfile.Change{fleetfile.Join, fleetfile.Join, fleetfile.Die}[r.IntN(3)]
			f.Events = append(f.Events, fleetfile.Event{At: minutes(1, 100, 300, 500), Box: last, What: what})
		}
	}
	f.Sectors += r.IntN(f.Sectors/rounds + 1)
	add("store", 1, 0, nil).Store = true
	return f
}
