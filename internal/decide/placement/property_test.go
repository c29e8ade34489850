package placement

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/sealyard/sealyard/storiface"
)

func TestMain(m *testing.M) {
	// The command line overrides these, as in -rapid.seed=0 -rapid.checks=10000.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "100", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
	m.Run()
}

// TestRandomHistories throws events at the core, and then lets the cluster calm down.
func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{core: New(epoch, workerTimeout)}
		t.Repeat(map[string]func(*rapid.T){
			"join": m.join, "check": m.check, "answer": m.answer, "restart": m.restart, "wait": m.wait,
			"submit": m.submit, "submit more": m.submit, "cancel": m.cancel, "end": m.endStep, "end another": m.endStep,
			"": m.decide,
		})
		m.calmDown(t)
	})
}

// A model knows only the events that it sent and the effects that came back,
// and does its own arithmetic.
type model struct {
	core  *Core
	boxes []*box
	jobs  []*modelJob
}

type box struct {
	Description
	session  uuid.UUID
	disk     int64
	enabled  bool
	replaced bool
}

type modelJob struct {
	Task
	// on is the box that is carrying out its step, and holder the one with its file.
	on, holder *box
	running    bool
	ran        bool
	finished   bool
	// written is the disk that its step takes.
	written int64
}

var modelTypes = []storiface.TaskType{storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2}

const (
	modelProof      = abi.RegisteredSealProof_StackedDrg2KiBV1_1
	modelSectorSize = 2048
)

func pick[T any](t *rapid.T, from []T, keep func(T) bool) T {
	from = slices.DeleteFunc(slices.Clone(from), func(item T) bool { return !keep(item) })
	if len(from) == 0 {
		t.Skip()
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "index")]
}

func (m *model) pickBox(t *rapid.T) *box {
	return pick(t, m.boxes, func(b *box) bool { return !b.replaced })
}

func (m *model) join(t *rapid.T) {
	if len(m.core.workers) >= 4 {
		t.Skip()
	}
	amount := func(low, high uint64) uint64 { return rapid.Uint64Range(low, high).Draw(t, "amount") }
	name := fmt.Sprint("box", len(m.boxes))
	b := &box{session: idOf(name), enabled: true, disk: int64(amount(1, 6)) * modelSectorSize}
	b.Paths = []storiface.PathID{storiface.PathID(name)}
	b.Info = storiface.WorkerInfo{Hostname: name, Resources: storiface.WorkerResources{
		CPUs: amount(2, 8), MemPhysical: amount(4, 16), MemSwap: amount(0, 8), Resources: storiface.ResourceTable{},
	}}
	for i := range amount(0, 2) {
		b.GPUs = append(b.GPUs, storiface.GPU{UUID: fmt.Sprint(i)})
	}
	for _, task := range modelTypes {
		memory := amount(0, 6)
		b.Info.Resources.Resources[task] = map[abi.RegisteredSealProof]storiface.Resources{modelProof: {
			MinMemory: memory, MaxMemory: memory + amount(0, 4), BaseMinMemory: amount(0, 1),
			MaxParallelism: int(amount(0, 4)), MaxConcurrent: int(amount(0, 3)),
			GPUUtilization: rapid.SampledFrom([]float64{0, 0.1, 0.3, 0.6, 1}).Draw(t, "share"),
		}}
	}
	b.Tasks = modelTypes
	m.boxes = append(m.boxes, b)
	m.reportPath(b)
	m.core.AddWorker(b.session, b.Description)
}

// reportPath reports as a worker does: without what its steps have taken.
func (m *model) reportPath(b *box) {
	m.core.SetPath(Path{
		Config: storiface.PathConfig{ID: b.Paths[0], Weight: 1, CanSeal: true},
		Health: storiface.HealthReport{Stat: storiface.FsStat{Available: b.disk - m.written(b)}},
	})
}

func (m *model) written(b *box) (bytes int64) {
	for _, j := range m.jobs {
		if j.on == b {
			bytes += j.written
		}
	}
	return bytes
}

func (m *model) check(t *rapid.T) {
	b := m.pickBox(t)
	b.enabled = false
	m.core.CheckFailed(b.session, rapid.SampledFrom([]error{ErrSilent, errors.New("disabled")}).Draw(t, "problem"))
}

func (m *model) answer(t *rapid.T) {
	b := m.pickBox(t)
	b.enabled = true
	b.Tasks = modelTypes[rapid.IntRange(0, 2).Draw(t, "tasks off"):]
	b.Info.Resources.MemUsed = rapid.Uint64Range(0, 20).Draw(t, "used")
	m.core.CheckPassed(b.session, b.Description)
	m.reportPath(b)
}

func (m *model) restart(t *rapid.T) {
	b := m.pickBox(t)
	b.replaced, b.enabled = true, false
	m.core.DropWorker(b.session)
}

func (m *model) wait(t *rapid.T) {
	m.core.Advance(epoch.Add(m.core.now + rapid.SampledFrom([]time.Duration{time.Second, 20 * time.Second, 6 * time.Minute}).Draw(t, "time")))
	for _, b := range m.boxes {
		m.reportPath(b)
	}
}

func (m *model) submit(t *rapid.T) {
	for range rapid.IntRange(1, 3).Draw(t, "count") {
		j := &modelJob{Task: Task{
			ID: idOf(fmt.Sprint(len(m.jobs))), Type: rapid.SampledFrom(modelTypes).Draw(t, "type"),
			Sector:   storiface.SectorRef{ID: sectorID(len(m.jobs)), ProofType: modelProof},
			Priority: rapid.IntRange(0, 1).Draw(t, "priority"),
			Writes:   rapid.SampledFrom([]storiface.SectorFileType{storiface.FTNone, storiface.FTSealed}).Draw(t, "writes"),
		}}
		if len(m.boxes) > 0 && rapid.Bool().Draw(t, "reads") {
			j.Reads, j.InPlace = storiface.FTUnsealed, rapid.IntRange(0, 3).Draw(t, "in place") == 3
			m.moveFile(j, m.boxes[len(m.boxes)-1-rapid.IntRange(0, len(m.boxes)-1).Draw(t, "holder")])
		}
		m.jobs = append(m.jobs, j)
		m.core.Submit(j.Task, nil)
	}
}

func (m *model) moveFile(j *modelJob, to *box) {
	j.holder = to
	m.core.SetFiles(j.Sector.ID, Holders{storiface.FTUnsealed: to.Paths})
}

func (m *model) cancel(t *rapid.T) {
	m.core.Cancel(pick(t, m.jobs, func(*modelJob) bool { return true }).ID, errors.New("aborted"))
}

func (m *model) endStep(t *rapid.T) {
	j := pick(t, m.jobs, func(j *modelJob) bool { return j.on != nil })
	switch outcome := rapid.IntRange(0, 5).Draw(t, "outcome"); {
	case outcome == 5:
		m.end(j, errors.New("failed"))
	case outcome == 4 && !j.on.enabled:
		j.on, j.running, j.ran = nil, false, false
		m.core.StepNotBegun(j.ID)
	default:
		m.end(j, nil)
	}
}

func (m *model) end(j *modelJob, err error) {
	b := j.on
	if !j.running && err == nil {
		m.moveFile(j, b)
	}
	j.on, j.running = nil, false
	m.reportPath(b)
	m.core.StepEnded(j.ID, err)
}

func (m *model) decide(t *rapid.T) {
	for _, e := range m.core.Decide() {
		if e.Task == uuid.Nil {
			continue
		}
		j := m.jobs[slices.IndexFunc(m.jobs, func(j *modelJob) bool { return j.ID == e.Task })]
		switch e.Action {
		case DoPrepare, DoRun:
			m.begin(t, j, m.boxes[slices.IndexFunc(m.boxes, func(b *box) bool { return b.session == e.Worker })], e.Action == DoRun)
		case DoFinish:
			if j.finished || (e.Err == nil && !j.ran) {
				t.Fatalf("sector %d finished twice, or without having run", j.Sector.ID.Number)
			}
			j.finished = true
		}
	}
	if again := m.core.Decide(); len(again) > 0 {
		t.Fatalf("the first pass left work undone: %v", again)
	}
}

func (m *model) begin(t *rapid.T, j *modelJob, b *box, run bool) {
	j.written = modelSectorSize
	if run {
		j.written = j.Writes.Space(modelSectorSize, storiface.PathSealing)
	}
	for problem, found := range map[string]bool{
		"is at work already, or has been": j.on != nil || j.ran || j.finished,
		"is not offered there":            !b.enabled || !slices.Contains(b.Tasks, j.Type),
		"runs without its file":           run && j.holder != nil && j.holder != b,
		"fetches for nothing":             !run && (j.holder == nil || j.holder == b || j.InPlace),
		"oversubscribes the box":          run && !b.fits(j, m.runningOn(b)),
		"overfills the disk":              m.written(b)+j.written > b.disk,
	} {
		if found {
			t.Fatalf("sector %d on %s %s", j.Sector.ID.Number, b.Info.Hostname, problem)
		}
	}
	j.on, j.running, j.ran = b, run, run
}

func (m *model) runningOn(b *box) []*modelJob {
	return slices.DeleteFunc(slices.Clone(m.jobs), func(j *modelJob) bool { return j.on != b || !j.running })
}

func (b *box) fits(j *modelJob, beside []*modelJob) bool {
	have := b.Info.Resources
	own := have.Resources[j.Type][modelProof]
	var memory, virtual, threads uint64
	alike, tenths := 0, []int{int(own.GPUUtilization * 10)}
	for _, other := range beside {
		row := have.Resources[other.Type][modelProof]
		memory, virtual, threads = memory+row.MinMemory, virtual+row.MaxMemory, threads+uint64(row.MaxParallelism)
		if row.GPUUtilization > 0 {
			tenths = append(tenths, int(row.GPUUtilization*10))
		}
		if other.Type == j.Type {
			alike++
		}
	}
	return (own.MaxConcurrent == 0 || alike < own.MaxConcurrent) &&
		memory+own.MinMemory+own.BaseMinMemory <= have.MemPhysical &&
		max(virtual, min(have.MemUsed, have.MemPhysical+have.MemSwap))+own.MaxMemory+own.BaseMinMemory <= have.MemPhysical+have.MemSwap &&
		threads+uint64(own.MaxParallelism) <= have.CPUs &&
		(len(b.GPUs) == 0 || packable(tenths, make([]int, len(b.GPUs))))
}

// packable tries every way to put the shares on the devices.
func packable(tenths, devices []int) bool {
	if len(tenths) == 0 {
		return true
	}
	for i := range devices {
		next := slices.Clone(devices)
		if next[i] += tenths[0]; next[i] <= 10 && packable(tenths[1:], next) {
			return true
		}
	}
	return false
}

// calmDown ends the faults, and requires every task that can run to do so.
func (m *model) calmDown(t *rapid.T) {
	for {
		// Long enough for any estimate to have been given up.
		m.core.Advance(epoch.Add(m.core.now + 24*time.Hour))
		for _, b := range m.boxes {
			if b.enabled = !b.replaced; b.enabled {
				m.core.CheckPassed(b.session, b.Description)
			}
			m.reportPath(b)
		}
		m.decide(t)
		at := slices.IndexFunc(m.jobs, func(j *modelJob) bool { return j.on != nil })
		if at < 0 {
			break
		}
		m.end(m.jobs[at], nil)
	}
	for _, j := range m.jobs {
		if !j.finished && slices.ContainsFunc(m.boxes, func(b *box) bool { return b.couldRun(j) }) {
			t.Fatalf("sector %d never ran: %+v", j.Sector.ID.Number, m.core.Why(j.ID))
		}
		m.core.Cancel(j.ID, errors.New("no worker can run it"))
	}
	m.decide(t)
	m.checkEmpty(t)
}

func (b *box) couldRun(j *modelJob) bool {
	files := j.Writes
	if j.holder != nil && j.holder != b {
		if j.InPlace || j.holder.replaced {
			return false
		}
		files |= j.Reads
	}
	return b.enabled && slices.Contains(b.Tasks, j.Type) && b.fits(j, nil) && files.Space(modelSectorSize, storiface.PathSealing) <= b.disk
}

func (m *model) checkEmpty(t *rapid.T) {
	c := m.core
	if slices.ContainsFunc(m.jobs, func(j *modelJob) bool { return !j.finished }) || len(c.tasks)+len(c.bySector)+len(c.classes) > 0 {
		t.Fatal("a task is left")
	}
	for _, w := range c.workers {
		for _, l := range append([]ledger{w.active, w.incoming}, w.windows[:]...) {
			if l.tasks > 0 || l.minMemory|l.maxMemory|l.threads != 0 {
				t.Fatalf("a ledger of %s ends at %+v", w.Info.Hostname, l)
			}
		}
	}
	for p := range maps.Values(c.paths) {
		if len(p.bookedBy) > 0 || p.booked != 0 || p.replicasToCome != 0 || p.replicas != 0 {
			t.Fatalf("path %s ends with bookings", p.Config.ID)
		}
	}
}
