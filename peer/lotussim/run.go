package lotussim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/paths"
	"github.com/filecoin-project/lotus/storage/sealer"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
)

// stallLimit is how long no step of any sector may succeed before a run is given up.
const stallLimit = 24 * time.Hour

// ErrStalled ends a run that would never end by itself.
var ErrStalled = errors.New("no sector has moved for a day")

// ErrLost ends a run for which Options.Lost holds.
var ErrLost = errors.New("it can no longer catch up")

// Options are what an operator can do to help Lotus.
type Options struct {
	// InFlight, unless zero, caps the sectors that are sealing, as MaxSealingSectors does.
	InFlight int
	// Groups keeps a sector's cache on its box, by giving each path a storage group of its own.
	Groups bool
	// AbortAfter, unless zero, is when an operator clears up after a box that has died.
	AbortAfter time.Duration
	// Lost, if it is set, ends a run with ErrLost once the rest of it is of no interest.
	Lost func(elapsed time.Duration, sealed int) bool
}

// A Result is how a batch went.
type Result struct {
	Sealed        int
	Makespan      time.Duration
	LongestC2Wait time.Duration
	// ScratchMoved is the bytes that arrived on sealing paths from other boxes.
	ScratchMoved int64
}

// A world is one run.
type world struct {
	fleet   *fleetfile.Fleet
	options Options
	manager *sealer.Manager
	index   *paths.MemIndex
	// ctx ends with the run, and helpers are the goroutines that end with it.
	ctx     context.Context
	helpers sync.WaitGroup
	began   time.Time

	// mu guards the rest, and all that can change in boxes, disks and sectors.
	mu           sync.Mutex
	tasks        *fleetfile.Run
	sectors      []*sector
	transfers    map[*transfer]struct{}
	lastProgress time.Time
	result       Result
}

// Run seals the fleet's batch. It sleeps, so call it in a synctest bubble. It
// gives up once limit has ended, which may be a context from outside the bubble.
func Run(limit context.Context, fleet *fleetfile.Fleet, options Options) (Result, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	manager, index, err := NewManager(ctx)
	if err != nil {
		return Result{}, err
	}
	w := &world{
		fleet: fleet, options: options, manager: manager, index: index, ctx: ctx,
		tasks: fleet.NewRun(), began: time.Now(), lastProgress: time.Now(), transfers: map[*transfer]struct{}{},
	}
	for number := range abi.SectorNumber(fleet.Sectors) {
		w.sectors = append(w.sectors, newSector(w, number+1))
	}
	for _, described := range fleet.Boxes() {
		w.helpers.Go(newBox(w, described).live)
	}
	w.helpers.Go(w.submit)

	result, err := w.watch(limit)
	cancel()
	err = errors.Join(err, manager.Close(context.Background()))
	w.helpers.Wait()
	return result, err
}

func (w *world) submit() {
	inFlight := make(chan struct{}, cmp.Or(w.options.InFlight, len(w.sectors)))
	for _, s := range w.sectors {
		select {
		case inFlight <- struct{}{}:
		case <-w.ctx.Done():
			return
		}
		w.helpers.Go(func() {
			s.seal()
			<-inFlight
		})
	}
}

// watch polls, since waiting on a channel from outside the bubble would stop its clock.
func (w *world) watch(limit context.Context) (Result, error) {
	for {
		time.Sleep(time.Minute)
		w.mu.Lock()
		result, idle := w.result, time.Since(w.lastProgress)
		w.mu.Unlock()
		switch {
		case result.Sealed == len(w.sectors):
			return result, nil
		case idle > stallLimit:
			return result, fmt.Errorf("%w, with %d sealed", ErrStalled, result.Sealed)
		case w.options.Lost != nil && w.options.Lost(time.Since(w.began), result.Sealed):
			return result, ErrLost
		case limit.Err() != nil:
			return result, limit.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// must is for calls into Lotus that fail only if this package has misused them.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
