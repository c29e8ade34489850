package pipeline

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// The simulation runs the real scheduler, fleet, index and pipeline in virtual
// time, over a database in memory and models of the workers and the network. A
// storm of faults is followed by a calm in which every sector must finish. The
// seed fixes the fleet and the faults, but not the order of goroutines that wake
// at one instant, so a rare failure may need -count to come again.

var (
	seeds     = flag.Int("seeds", 15, "how many seeds TestSimulation runs")
	firstSeed = flag.Int("first-seed", 1, "the first of them")
)

const (
	simHeartbeat     = 10 * time.Second
	stormLength      = 12 * time.Minute
	longestPause     = 40 * time.Second
	longestOutage    = 200 * time.Second
	calmLimit        = 90 * time.Minute
	maxFailuresShown = 5
	simSectors       = 3
)

func TestSimulation(t *testing.T) {
	_ = logging.SetLogLevel("miner", "fatal") // a crashing miner complains, and the trace says more
	defer func() { _ = logging.SetLogLevel("miner", "error") }()
	for seed, failures := *firstSeed, 0; seed < *firstSeed+*seeds && failures < maxFailuresShown; seed++ {
		var w *world
		synctest.Test(t, func(t *testing.T) {
			w = newWorld(t, uint64(seed))
			w.run()
		})
		if len(w.broken) > 0 {
			failures++
			t.Errorf("%s\n\nseed %d: %s\nrun it again with -run Simulation -first-seed %[2]d -seeds 1", strings.Join(w.trace, "\n"), seed, w.broken[0])
		}
	}
}

// A world is one run. Its lock guards all of the models, and is never held across a wait or a call to the miner.
type world struct {
	ctx     context.Context
	dir     string
	began   time.Time
	running sync.WaitGroup
	// plan decides the fleet and the faults, and only run's goroutine uses it.
	plan *rand.Rand

	mu   sync.Mutex
	dice *rand.Rand
	// trouble is the chance of each kind of fault in a message.
	trouble float64
	miner   *simMiner
	boxes   []*box
	db      database
	// excused is set once something has happened for which a sector may fail.
	excused       bool
	trace, broken []string
}

// A simMiner is one process of the miner.
type simMiner struct {
	*Pipeline
	ctx    context.Context
	crash  context.CancelFunc
	booted time.Time
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{ctx: t.Context(), dir: t.TempDir(), began: time.Now(), plan: rand.New(rand.NewPCG(seed, 1)), dice: rand.New(rand.NewPCG(seed, 2))}
	w.trouble = []float64{0, 0.02, 0.08}[w.plan.IntN(3)]
	w.boxes = []*box{newBox(w, "store", storiface.PathConfig{CanStore: true})}
	for i := range 2 + w.plan.IntN(2) {
		b := newBox(w, fmt.Sprint("box", i), storiface.PathConfig{CanSeal: true, CanStore: w.plan.IntN(6) == 0})
		b.stock, b.threads = i > 0 && w.plan.IntN(5) == 0, 1+w.plan.IntN(2)
		b.sealsOnly = i == 1 && w.plan.IntN(2) == 0
		w.boxes, w.excused = append(w.boxes, b), w.excused || b.stock
	}
	return w
}

func (w *world) run() {
	var stop context.CancelFunc
	w.ctx, stop = context.WithCancel(w.ctx)
	defer w.running.Wait()
	defer stop()
	w.running.Go(w.keepMinerUp)
	for _, b := range w.boxes {
		w.running.Go(b.stayAttached)
	}

	chores := w.chores()
	for time.Since(w.began) < stormLength {
		time.Sleep(time.Duration(w.plan.Int64N(int64(longestPause))))
		w.operate(chores)
		w.strike()
	}
	w.calm()
	for !w.operate(chores) && time.Since(w.began) < calmLimit && !w.failed() {
		time.Sleep(simHeartbeat)
	}
	// A stock worker ends a call that was given up only by finishing it, and none takes longer than this.
	if slices.ContainsFunc(w.boxes, func(b *box) bool { return b.stock }) {
		time.Sleep(2 * recipes[journal.SealPreCommit1].takes)
	}
	// Long enough for the last outage to end, its worker to be checked again, and its files to be deleted.
	time.Sleep(max(0, stormLength+longestPause+longestOutage-time.Since(w.began)) + 2*testTimeout)
	synctest.Wait()
	w.checkEnd(chores)
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// logf needs the world's lock, as does breakf.
func (w *world) logf(format string, args ...any) {
	w.trace = append(w.trace, fmt.Sprintf("%8.2f ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
}

func (w *world) breakf(format string, args ...any) {
	w.logf("BROKEN: "+format, args...)
	w.broken = append(w.broken, fmt.Sprintf(format, args...))
}

func (w *world) locked(body func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	body()
}

func (w *world) failed() (failed bool) {
	w.locked(func() { failed = len(w.broken) > 0 })
	return failed
}

// liveMiner is nil while the miner is down.
func (w *world) liveMiner() *simMiner {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.miner == nil || w.miner.ctx.Err() != nil {
		return nil
	}
	return w.miner
}

func (w *world) keepMinerUp() {
	for pause := time.Duration(0); sleep(w.ctx, pause); pause = w.upTo(2 * testTimeout) {
		w.runMiner()
	}
}

func (w *world) runMiner() {
	m := &simMiner{booted: time.Now()}
	m.ctx, m.crash = context.WithCancel(w.ctx)
	defer m.crash()
	sched := scheduler.New(scheduler.Config{Heartbeat: simHeartbeat, WorkerTimeout: testTimeout})
	w.running.Go(func() { sched.Run(m.ctx) })
	index := index.New(workers.IndexFeed(sched))
	peers, database := transfer.Peers{Index: new(index.API())}, connection{w, m}
	workers := workers.New(m.ctx, workers.Config{
		Scheduler: sched, Store: database, Index: peers.Index, WorkerTimeout: testTimeout,
		Key: func(storiface.TaskType) storiface.ParamsStatus { return storiface.ParamsStatus{} },
	})
	var err error
	m.Pipeline, err = Open(m.ctx, Config{
		Actor: 1000, SectorSize: 2048, Dir: w.dir, Store: database, Fleet: workers, Index: index, Peers: peers, Remote: database,
		Verify: func(ctx context.Context, _ Claim) (bool, error) { sleep(ctx, time.Second); return true, ctx.Err() },
	})
	if err != nil {
		return // it crashed at a write
	}
	w.locked(func() { w.miner = m; w.logf("the miner starts") })
	for sleep(m.ctx, simHeartbeat) {
		_, _ = m.Fleet.Sweep(m.ctx), m.Sweep(m.ctx) // they fail for workers that are cut off
	}
	w.locked(func() { w.logf("the miner is down") })
}

// strike does one thing that the cluster must survive.
func (w *world) strike() {
	b, outage := w.boxes[w.plan.IntN(len(w.boxes))], time.Duration(w.plan.Int64N(int64(longestOutage))).Truncate(time.Second)
	sector, file := abi.SectorNumber(1+w.plan.IntN(simSectors)), allFiles.Each()[w.plan.IntN(5)]
	kind, writes := w.plan.IntN(40), 1+w.plan.IntN(8)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case kind < 2:
		w.miner.crash()
	case kind < 5:
		w.db.crashIn = writes
	case kind < 13:
		w.logf("%s is cut off for %s", b.name, outage)
		b.cutUntil = time.Now().Add(outage)
	case kind < 20:
		b.restart(outage/time.Duration(writes), kind < 15)
	case kind == 20 && !b.path.CanStore:
		w.logf("%s loses the %s file of %d", b.name, file, sector)
		delete(b.disk, fileKey{sector, file})
		w.excused = true
	case kind == 21:
		w.logf("the miner's disk is full for %s", outage)
		w.db.fullUntil = time.Now().Add(outage)
	case kind == 22:
		if task, ok := w.db.runningAttempt(sector); ok {
			w.logf("the operator aborts %d", sector)
			w.excused = true
			m := w.miner
			w.running.Go(func() { _ = m.Abort(task) }) // it is stopped even if that is not stored
		}
	}
}

// calm ends the faults. The last box may stay dead, unless it has a long-term path.
func (w *world) calm() {
	last := w.boxes[len(w.boxes)-1]
	dies := w.plan.IntN(4) == 0 && !last.path.CanStore
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trouble, w.db.crashIn, last.dead = 0, 0, dies
	w.logf("calm; the last box is dead: %v", dies)
}

// A chore is one command for a sector. It is repeated until it is accepted, or the database shows it done.
type chore struct {
	give func(*simMiner, abi.SectorNumber) error
	// stored is what the sector has once it is done.
	stored storiface.SectorFileType
}

func (w *world) chores() map[abi.SectorNumber][]chore {
	// Half of a sector, so that AddPiece takes two calls.
	data := wholeSector[:1016]
	files := []api.File{{Name: "file", Size: int64(len(data))}}
	submit := func(request api.SealRequest) func(*simMiner, abi.SectorNumber) error {
		return func(m *simMiner, n abi.SectorNumber) error {
			request.Number = &n
			_, err := m.Submit(m.ctx, request, strings.NewReader(data))
			return err
		}
	}
	pledge := chore{submit(api.SealRequest{Count: 1}), replica}
	stories := [][]chore{{pledge}, {pledge}, {
		{submit(api.SealRequest{Files: files}), replica | unsealed},
		{func(m *simMiner, n abi.SectorNumber) error { return m.ReleaseUnsealed(m.ctx, n) }, replica},
		{func(m *simMiner, n abi.SectorNumber) error { _, err := m.Unseal(m.ctx, n); return err }, replica | unsealed},
	}, {
		pledge,
		{func(m *simMiner, n abi.SectorNumber) error { return m.Update(m.ctx, n, files, strings.NewReader(data)) }, allFiles},
		{func(m *simMiner, n abi.SectorNumber) error { return m.ReleaseKey(m.ctx, n) }, allFiles &^ sectorKey},
		{func(m *simMiner, n abi.SectorNumber) error { return m.RegenerateKey(m.ctx, n) }, allFiles},
	}}
	chores := map[abi.SectorNumber][]chore{}
	for number := range abi.SectorNumber(simSectors) {
		chores[number+1] = stories[w.plan.IntN(len(stories))]
	}
	return chores
}

// operate plays the operator for a moment, and reports whether all chores are done.
func (w *world) operate(chores map[abi.SectorNumber][]chore) bool {
	m := w.liveMiner()
	for number := abi.SectorNumber(1); m != nil && number <= simSectors; number++ {
		w.mu.Lock()
		record, known := w.db.sectors[number]
		w.mu.Unlock()
		left := chores[number]
		resting := record.Step == model.StepSealed
		switch {
		case left == nil:
		case record.Error != "":
			_ = m.Retry(m.ctx, number) // tried again later
		case resting && record.Stored == left[0].stored:
			if chores[number] = left[1:]; len(left) == 1 {
				delete(chores, number)
			}
		case resting || !known:
			_ = left[0].give(m, number) // likewise
		}
	}
	return len(chores) == 0
}
