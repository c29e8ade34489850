package fleet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
)

// A dead machine stays on show for this many worker timeouts, so that someone sees it.
const timeoutsOnShow = 30

// A registry collects contacts, so that no heartbeat waits for the disk.
type registry struct {
	// flushing keeps an older batch from being stored after a newer one.
	flushing sync.Mutex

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
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	batch := slices.Collect(maps.Values(r.unsaved))
	r.unsaved = nil
	r.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	return f.Store.SaveMachines(ctx, batch)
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

// Sweep does what is due by the clock. Call it about once a heartbeat.
func (f *Fleet) Sweep(ctx context.Context) error {
	f.expireOrphans()
	if err := f.saveMachines(ctx); err != nil {
		return err
	}
	return f.Store.ForgetMachines(ctx, time.Now().Add(-timeoutsOnShow*f.WorkerTimeout))
}
