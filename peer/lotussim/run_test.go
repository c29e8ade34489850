package lotussim

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/storiface"
)

const gib = 1 << 30

// smallFleet has links of 1 GiB/s, so that the expected times can be added up by hand.
func smallFleet(sectors, sealers int) *fleetfile.Fleet {
	kind := func(name string, count int, tasks map[storiface.TaskType]time.Duration) fleetfile.Kind {
		return fleetfile.Kind{Name: name, Count: count, Threads: 64, Memory: 512 * gib, GPUs: 2, Network: gib, Tasks: tasks, Store: tasks == nil}
	}
	return &fleetfile.Fleet{SectorSize: 32 * gib, Sectors: sectors, SeedWait: time.Hour, Kinds: []fleetfile.Kind{
		kind("pc1", sealers, map[storiface.TaskType]time.Duration{storiface.TTAddPiece: time.Minute, storiface.TTPreCommit1: 3 * time.Hour}),
		kind("gpu", 1, map[storiface.TaskType]time.Duration{
			storiface.TTPreCommit2: time.Minute, storiface.TTCommit1: time.Minute, storiface.TTCommit2: time.Minute, storiface.TTFinalize: time.Minute,
		}),
		kind("store", 1, nil),
	}}
}

func run(t *testing.T, fleet *fleetfile.Fleet, options Options) (result Result, err error) {
	synctest.Test(t, func(t *testing.T) { result, err = Run(t.Context(), fleet, options) })
	return result, err
}

func TestOneSectorTakesTheSumOfItsStepsAndTransfers(t *testing.T) {
	const lotusStarts, replicaMoves, sealedMoves = 3 * time.Second, 483200 * time.Millisecond, 32 * time.Second
	want := lotusStarts + 4*time.Hour + 5*time.Minute + replicaMoves + sealedMoves
	got, err := run(t, smallFleet(1, 1), Options{})
	if err != nil || got.Makespan.Round(time.Millisecond) != want || got.ScratchMoved/gib != 483 {
		t.Errorf("got %+v and %v, want %s and 483 GiB", got, err, want)
	}
}

func TestTransfersShareALink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{ctx: t.Context(), transfers: map[*transfer]struct{}{}}
		boxes := smallFleet(0, 1).Boxes()
		from, near, far := newBox(w, boxes[0]), newBox(w, boxes[1]), newBox(w, boxes[2])
		began := time.Now()
		go func() { _ = w.carry(10*gib, from, near) }()
		if err := w.carry(30*gib, from, far); err != nil || time.Since(began) != 40*time.Second {
			t.Errorf("the longer transfer took %s: %v", time.Since(began), err)
		}
	})
}

func TestADeathStallsLotusUntilAnOperatorClearsUp(t *testing.T) {
	fleet := smallFleet(14, 2)
	fleet.Events = []fleetfile.Event{{At: time.Hour, Box: "pc1-1", What: fleetfile.Die}}
	if got, err := run(t, fleet, Options{}); !errors.Is(err, ErrStalled) {
		t.Errorf("with no operator, got %+v and %v", got, err)
	}
	if got, err := run(t, fleet, Options{AbortAfter: time.Minute}); err != nil || got.Sealed != fleet.Sectors {
		t.Errorf("with one, got %+v and %v", got, err)
	}
}
