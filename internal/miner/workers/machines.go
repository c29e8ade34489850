package workers

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// A dead machine that no worker on the roster ran on stays on show for this many worker timeouts.
const timeoutsOnShow = 30

// A registry collects contacts, so that no heartbeat waits for the disk.
type registry struct {
	// turn keeps an older batch from being stored after a newer one, and lets those who wait for it give up.
	turn *semaphore.Weighted

	mu      sync.Mutex
	unsaved map[uuid.UUID]api.Machine
}

func (r *registry) note(machine api.Machine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsaved == nil {
		r.unsaved = map[uuid.UUID]api.Machine{}
	}
	r.unsaved[machine.ID] = machine
}

func (f *Fleet) saveMachines(ctx context.Context) error {
	r := &f.machines
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	r.mu.Lock()
	batch := r.unsaved
	r.unsaved = nil
	r.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	f.addNeighboursGPUs(batch)
	return f.Store.SaveMachines(ctx, slices.Collect(maps.Values(batch)))
}

// addNeighboursGPUs completes the machines whose workers each see only some of the cards.
func (f *Fleet) addNeighboursGPUs(machines map[uuid.UUID]api.Machine) {
	for _, l := range f.allLinks() {
		report := l.latest.Load()
		machine, ok := machines[report.Machine]
		if !ok {
			continue
		}
		// The sort is stable, so the latest contact's account of a card is the one kept.
		gpus := slices.Concat(machine.GPUs, report.GPUs)
		slices.SortStableFunc(gpus, func(a, b storiface.GPU) int { return cmp.Compare(a.UUID, b.UUID) })
		machine.GPUs = slices.CompactFunc(gpus, func(a, b storiface.GPU) bool { return a.UUID == b.UUID })
		machines[report.Machine] = machine
	}
}

// Machines lists the machines that workers have run on.
func (f *Fleet) Machines(ctx context.Context) ([]api.Machine, error) {
	if err := f.saveMachines(ctx); err != nil {
		return nil, err
	}
	machines, err := f.Store.Machines(ctx)
	for i := range machines {
		machines[i].Dead = time.Since(machines[i].LastContact) > f.WorkerTimeout
	}
	return machines, err
}
