package placement

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// BenchmarkCoreEvent times one event and its decision, for a mix of all events on
// 1,000 busy workers. The waiting tasks are AP, PC1, PC2 and C2, with their files
// spread over the fleet.
func BenchmarkCoreEvent(b *testing.B) { benchmarkEvents(b, splitFleet, "") }

// BenchmarkCoreUniform is the same on workers that each do every task.
func BenchmarkCoreUniform(b *testing.B) { benchmarkEvents(b, uniformFleet, "") }

// BenchmarkCoreByEvent times each event of the mix by itself.
func BenchmarkCoreByEvent(b *testing.B) {
	for _, event := range benchEvents {
		b.Run(event.name, func(b *testing.B) { benchmarkEvents(b, splitFleet, event.name) })
	}
}

// BenchmarkCoreQueries times the questions that concern the whole queue.
func BenchmarkCoreQueries(b *testing.B) {
	f := newBenchFleet(splitFleet, 100_000)
	var ids []uuid.UUID
	for _, t := range f.Waiting().Sorted() {
		ids = append(ids, t.ID)
	}
	for name, query := range map[string]func(){
		"why":     func() { f.Why(ids[len(ids)/2]) },
		"reasons": func() { f.Reasons(ids) },
		"backlog": func() { f.Backlog() },
		"workers": func() { f.Workers() },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				query()
			}
		})
	}
}

var benchEvents = []struct {
	name string
	play func(*benchFleet)
}{
	{"end", (*benchFleet).endStep},
	{"submit", (*benchFleet).refill},
	{"heartbeat", (*benchFleet).heartbeat},
	{"report", (*benchFleet).report},
}

func benchmarkEvents(b *testing.B, tasksOf func(int) []storiface.TaskType, only string) {
	for _, waiting := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("waiting=", waiting), func(b *testing.B) {
			f := newBenchFleet(tasksOf, waiting)
			var took []time.Duration
			var sum time.Duration
			for b.Loop() {
				for _, event := range benchEvents {
					began := time.Now()
					f.play(event.play)
					if elapsed := time.Since(began); only == "" || only == event.name {
						took, sum = append(took, elapsed), sum+elapsed
					}
				}
			}
			if queued := len(f.tasks) - len(f.atWork); queued < waiting*9/10 || len(f.atWork) < benchWorkers {
				b.Fatalf("the fleet is not busy: %d wait, and %d are at work", queued, len(f.atWork))
			}
			slices.Sort(took)
			b.ReportMetric(float64(sum)/float64(len(took)), "ns/op")
			b.ReportMetric(float64(took[len(took)*99/100]), "p99-ns")
		})
	}
}

const benchWorkers = 1000

var benchTasks = []Task{
	{Type: storiface.TTAddPiece, Writes: storiface.FTUnsealed},
	{Type: storiface.TTPreCommit1, Reads: storiface.FTUnsealed, Writes: replicaFiles},
	{Type: storiface.TTPreCommit2, Reads: replicaFiles},
	{Type: storiface.TTCommit2},
}

func uniformFleet(int) []storiface.TaskType { return stageTasks[:] }

func splitFleet(worker int) []storiface.TaskType {
	if worker%4 == 0 {
		return stageTasks[2:]
	}
	return stageTasks[:2]
}

// A benchFleet replaces each task that ends with a new one of its type.
type benchFleet struct {
	*Core
	random       *rand.Rand
	descriptions []Description
	// sources are the paths on which new tasks have their files.
	sources []storiface.PathID
	// atWork has the steps in the order in which they will end, and ended the tasks to replace.
	atWork           []Effect
	ended            []Task
	sectors          abi.SectorNumber
	checked, reports int
}

func newBenchFleet(tasksOf func(int) []storiface.TaskType, waiting int) *benchFleet {
	f := &benchFleet{Core: New(epoch, workerTimeout), random: rand.New(rand.NewPCG(1, 1))}
	table := storiface.DefaultResources()
	for i := range benchWorkers {
		name := fmt.Sprintf("box-%04d", i)
		d := Description{
			Machine: idOf(name), Tasks: tasksOf(i), Paths: []storiface.PathID{storiface.PathID(name)},
			Info: storiface.WorkerInfo{Hostname: name, Resources: storiface.WorkerResources{CPUs: 64, MemPhysical: 512 * gib, Resources: table}},
		}
		if slices.Contains(d.Tasks, storiface.TTPreCommit2) {
			d.GPUs = []storiface.GPU{{UUID: "0"}, {UUID: "1"}}
		}
		if slices.Contains(d.Tasks, storiface.TTPreCommit1) {
			f.sources = append(f.sources, d.Paths[0])
		}
		f.descriptions = append(f.descriptions, d)
		f.report()
		f.AddWorker(d.Machine, d)
	}
	f.fill(waiting)
	// The first steps end, so that there are durations to plan with.
	for range len(f.atWork) {
		for _, event := range benchEvents {
			f.play(event.play)
		}
	}
	f.fill(waiting) // with durations known, more tasks have begun to fetch
	return f
}

func (f *benchFleet) fill(waiting int) {
	for len(f.tasks)-len(f.atWork) < waiting {
		for i := range 1000 {
			f.submit(benchTasks[i%len(benchTasks)])
		}
		f.play(func(*benchFleet) {})
	}
}

// play lets as much time pass as gives each worker a heartbeat every ten seconds.
func (f *benchFleet) play(event func(*benchFleet)) {
	f.Advance(epoch.Add(f.now + 10*time.Second/time.Duration(benchWorkers*4)))
	event(f)
	for _, effect := range f.Decide() {
		if task := effect.Job.(Task); effect.Action == DoFinish {
			f.ended = append(f.ended, task)
		} else {
			f.atWork = append(f.atWork, effect)
		}
	}
}

func (f *benchFleet) submit(t Task) {
	f.sectors++
	t.Sector = storiface.SectorRef{ID: abi.SectorID{Number: f.sectors}, ProofType: proof32G}
	binary.BigEndian.PutUint64(t.ID[:], uint64(f.sectors))
	f.putFiles(t, f.sources[f.random.IntN(len(f.sources))])
	f.Submit(t, t)
}

func (f *benchFleet) putFiles(t Task, on storiface.PathID) {
	holders := Holders{}
	for _, fileType := range t.Reads.Each() {
		holders[fileType] = []storiface.PathID{on}
	}
	f.SetFiles(t.Sector.ID, holders)
}

func (f *benchFleet) endStep() {
	step := f.atWork[0]
	if f.atWork = f.atWork[1:]; step.Action == DoPrepare {
		f.putFiles(step.Job.(Task), f.bySession[step.Worker].Paths[0])
	}
	f.StepEnded(step.Task, nil)
}

func (f *benchFleet) refill() {
	for _, t := range f.ended {
		f.SetFiles(t.Sector.ID, nil)
		f.submit(t)
	}
	f.ended = f.ended[:0]
}

func (f *benchFleet) heartbeat() {
	d := f.descriptions[f.checked%benchWorkers]
	d.Info.Resources.MemUsed = f.random.Uint64N(8 * gib)
	f.checked++
	f.CheckPassed(d.Machine, d)
}

func (f *benchFleet) report() {
	stat := storiface.FsStat{Capacity: 1 << 50, Available: 1<<49 + f.random.Int64N(gib)}
	f.SetPath(Path{
		Config: storiface.PathConfig{ID: f.descriptions[f.reports%benchWorkers].Paths[0], Weight: 1, CanSeal: true},
		Health: storiface.HealthReport{Stat: stat},
	})
	f.reports++
}

// BenchmarkCoreSealedSectors measures what the core keeps of sectors that have no task.
func BenchmarkCoreSealedSectors(b *testing.B) {
	const sectors, paths = 100_000, 100
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	random := rand.New(rand.NewPCG(1, 1))
	anyPath := func() []storiface.PathID {
		return []storiface.PathID{storiface.PathID(fmt.Sprintf("%036d", random.IntN(paths)))}
	}
	for b.Loop() {
		before, c := heap(), New(epoch, workerTimeout)
		for number := range sectors {
			c.SetFiles(sectorID(number), Holders{storiface.FTUnsealed: anyPath(), storiface.FTSealed: anyPath(), storiface.FTCache: anyPath()})
		}
		b.ReportMetric((heap()-before)/sectors, "B/sector")
		runtime.KeepAlive(c)
	}
}
