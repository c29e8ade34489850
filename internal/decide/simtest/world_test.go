package simtest

import (
	"container/heap"
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
)

const (
	actor         = 1000
	sectorSize    = 2048
	heartbeat     = 10 * time.Second
	workerTimeout = time.Minute
	// mostAtOneInstant is far above what a fleet does at once, so only a loop reaches it.
	mostAtOneInstant = 10_000
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A world is one run.
type world struct {
	elapsed time.Duration
	agenda  agenda
	serial  uint64
	dice    *rand.Rand
	// running is the process whose turn it is, and processes has all that have not ended.
	running   *process
	processes map[*process]bool

	// trouble is the chance of each kind of fault in a message.
	trouble float64
	// slowDisk is how long the miner takes to write a large output.
	slowDisk time.Duration
	// miner is nil while the miner is down.
	miner   *miner
	db      database
	staging map[abi.SectorNumber]*staged
	boxes   []*box
	disks   []*disk
	lotus   *lotus
	truths  map[abi.SectorNumber]*truth

	// trace is kept only if tracing is set, since writing it costs more than the run.
	tracing       bool
	trace, broken []string
}

func newWorld(seed uint64, tracing bool) *world {
	return &world{
		dice: rand.New(rand.NewPCG(seed, 1)), tracing: tracing, processes: map[*process]bool{},
		db: newDatabase(), staging: map[abi.SectorNumber]*staged{}, truths: map[abi.SectorNumber]*truth{},
	}
}

func (w *world) now() time.Time { return epoch.Add(w.elapsed) }

func (w *world) logf(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, fmt.Sprintf("%8.2f ", w.elapsed.Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) breakf(format string, args ...any) {
	w.logf("BROKEN: "+format, args...)
	w.broken = append(w.broken, fmt.Sprintf(format, args...))
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.dice.Int64N(int64(limit)))
}

func (w *world) oneIn(n int) bool { return w.dice.IntN(n) == 0 }

func (w *world) unlucky() bool { return w.trouble > 0 && w.dice.Float64() < w.trouble }

func pick[T any](w *world, items ...T) T { return items[w.dice.IntN(len(items))] }

func (w *world) newID() (id uuid.UUID) {
	for i := range id {
		id[i] = byte(w.dice.Uint32())
	}
	return id
}

func sectorID(number abi.SectorNumber) abi.SectorID {
	return abi.SectorID{Miner: actor, Number: number}
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

// after has something happen later. Things that are due at one instant keep their order.
func (w *world) after(delay time.Duration, do func()) {
	w.serial++
	heap.Push(&w.agenda, appointment{w.elapsed + delay, w.serial, do})
}

// runUntil lets things happen until a condition holds, something breaks, or some time has passed. It reports whether the condition holds.
func (w *world) runUntil(limit time.Duration, holds func() bool) bool {
	end := w.elapsed + limit
	atThisInstant := 0
	for !holds() {
		if len(w.broken) > 0 || len(w.agenda) == 0 || w.agenda[0].at > end {
			w.elapsed = end
			return false
		}
		next := heap.Pop(&w.agenda).(appointment)
		if next.at > w.elapsed {
			atThisInstant = 0
		}
		w.elapsed = next.at
		next.do()
		atThisInstant++
		if atThisInstant > mostAtOneInstant {
			w.breakf("things happen without end, and no time passes")
		}
	}
	return true
}

func (w *world) pass(duration time.Duration) { w.runUntil(duration, func() bool { return false }) }

type appointment struct {
	at     time.Duration
	serial uint64
	do     func()
}

// agenda is a heap.
type agenda []appointment

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || (a[i].at == a[j].at && a[i].serial < a[j].serial)
}
func (a agenda) Swap(i, j int)  { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(item any) { *a = append(*a, item.(appointment)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// A process lets a model that waits be written as plain code. It is a coroutine, so
// it runs only when the agenda resumes it, and nothing else runs meanwhile.
type process struct {
	resume, stop func()
	yield        func(struct{}) bool
}

// runOver unwinds a process that is still waiting when its run ends.
type runOver struct{}

func (w *world) spawn(body func()) {
	p := &process{}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			delete(w.processes, p)
			if cause := recover(); cause != nil && cause != (runOver{}) {
				panic(fmt.Sprintf("%v\n%s", cause, debug.Stack())) // the coroutine's stack is lost otherwise
			}
		}()
		p.yield = yield
		body()
	})
	p.stop, w.processes[p] = stop, true
	p.resume = func() {
		w.running = p
		next()
	}
	w.after(0, p.resume)
}

// suspend returns once the running process has been resumed.
func (w *world) suspend() {
	if !w.running.yield(struct{}{}) {
		panic(runOver{})
	}
}

func (w *world) sleep(duration time.Duration) {
	w.after(duration, w.running.resume)
	w.suspend()
}

// await looks at a condition once a second.
func (w *world) await(holds func() bool) {
	for !holds() {
		w.sleep(time.Second)
	}
}

func (w *world) close() {
	for p := range w.processes {
		p.stop()
	}
}
