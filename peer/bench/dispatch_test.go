package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	dispatchWorkers = 100
	taskTime        = 10 * time.Millisecond
	// lotusDispatchCap bounds each of Lotus's runs, and its rate is taken up to there.
	lotusDispatchCap = 15 * time.Second
	// noise is how far two runs of one scheduler may differ for no reason.
	noise = 0.1

	// A fake worker has room for one C2.
	fakeThreads, fakeMemory = 64, 256 << 30
)

// A race is a queue of C2 tasks, and the fake workers that both schedulers are given.
type race struct {
	tasks int
	// hung adds a worker that answers nothing from the start of the race until ctx ends.
	hung bool

	ctx      context.Context
	started  atomic.Bool
	finished atomic.Int64
	over     chan struct{}
	// helpers are the goroutines that must be gone before the next race is timed.
	helpers sync.WaitGroup
}

// A dispatcher queues a race's tasks, and returns when it may start the first.
type dispatcher func(t *testing.T, r *race) (began time.Time)

func (r *race) workers() int {
	if r.hung {
		return dispatchWorkers + 1
	}
	return dispatchWorkers
}

// queued has some to spare for those that a hung worker swallows.
func (r *race) queued() int { return r.tasks + 10 }

// answer is what each call to a worker does first.
func (r *race) answer(ctx context.Context, worker int) error {
	if worker < dispatchWorkers || !r.started.Load() {
		return nil
	}
	select {
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
	return context.DeadlineExceeded
}

func (r *race) work() {
	time.Sleep(taskTime)
	if r.finished.Add(1) == int64(r.tasks) {
		close(r.over)
	}
}

// A rate is tasks finished per second.
type rate struct {
	perSecond float64
	capped    bool
}

func (r rate) String() string {
	if r.capped {
		return fmt.Sprintf("%.1f/s (up to the time cap)", r.perSecond)
	}
	return fmt.Sprintf("%.0f/s", r.perSecond)
}

func runRace(t *testing.T, dispatch dispatcher, tasks int, hung bool) rate {
	runtime.GC()
	ctx, cancel := context.WithCancel(t.Context())
	r := &race{tasks: tasks, hung: hung, ctx: ctx, over: make(chan struct{})}
	defer r.helpers.Wait()
	defer cancel()

	began := dispatch(t, r)
	select {
	case <-r.over:
		return rate{perSecond: float64(tasks) / time.Since(began).Seconds()}
	case <-time.After(capped(lotusDispatchCap)):
		// If none has finished, count one: the rate is then too high, but a ratio can be taken.
		return rate{float64(max(1, r.finished.Load())) / time.Since(began).Seconds(), true}
	}
}

// bestRace repeats only a race that ends before the cap.
func bestRace(t *testing.T, dispatch dispatcher, tasks int, hung bool) (best rate) {
	for range 3 {
		if got := runRace(t, dispatch, tasks, hung); got.perSecond >= best.perSecond {
			best = got
		}
		if best.capped {
			break
		}
	}
	return best
}

func measureDispatch(t *testing.T, results *table) {
	for _, queue := range []struct {
		tasks  int
		target float64
	}{{1000, 15}, {10_000, 200}} {
		ours, theirs := bestRace(t, dispatchOurs, queue.tasks, false), bestRace(t, dispatchLotus, queue.tasks, false)
		ratio := ours.perSecond / theirs.perSecond
		results.add(row{fmt.Sprintf("tasks, %d queued", queue.tasks), ours.String(), "Lotus " + theirs.String(), ratio,
			fmt.Sprintf("≥ %.0f", queue.target), verdictOf(ratio >= queue.target)})
	}

	const tasks = 10_000
	with, without := bestRace(t, dispatchOurs, tasks, true), bestRace(t, dispatchOurs, tasks, false)
	ratio := with.perSecond / without.perSecond
	results.add(row{fmt.Sprintf("tasks, %d queued, one more worker hangs", tasks), with.String(), "none hangs " + without.String(), ratio,
		fmt.Sprintf("≥ %.1f", 1-noise), verdictOf(ratio >= 1-noise)})
	results.notef("With 1000 queued and a worker that hangs, Lotus does %s.", runRace(t, dispatchLotus, 1000, true))
	results.notef("The best of up to 3 runs, each capped at %s. The workers could do %d/s.", capped(lotusDispatchCap), dispatchWorkers*time.Second/taskTime)
}
