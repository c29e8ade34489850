// Package cordon keeps the restrictions on workers: the operator's cordons and
// drains, and the workers and GPUs that their failures have set aside. It goes by
// a worker's name, which outlasts its sessions and is what an operator types.
package cordon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// A Store keeps standings across restarts.
type Store interface {
	Standings(ctx context.Context) ([]api.Standing, error)
	SaveStanding(ctx context.Context, standing api.Standing) error
}

// A Book holds each worker's standing: the restrictions in force for it. It is safe for concurrent use.
type Book struct {
	store   Store
	changed func(worker string)
	// writing orders the changes, so that reading never waits for the disk.
	writing sync.Mutex

	mu        sync.Mutex
	standings map[string]api.Standing
	tally     *strikes.Tally[work, suspect]
}

// Open loads the standings. changed is told of each worker that must be described anew.
func Open(ctx context.Context, store Store, changed func(worker string)) (*Book, error) {
	stored, err := store.Standings(ctx)
	if err != nil {
		return nil, err
	}
	b := &Book{store: store, changed: changed, standings: map[string]api.Standing{}, tally: strikes.New[work, suspect]()}
	for _, standing := range stored {
		b.standings[standing.Worker] = standing
	}
	return b, nil
}

// Of returns the restrictions that are in force for a worker.
func (b *Book) Of(worker string) api.Standing { return inForce(b.stored(worker)) }

func (b *Book) stored(worker string) api.Standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.standings[worker]
}

func inForce(standing api.Standing) api.Standing {
	standing.SetAside = slices.DeleteFunc(slices.Clone(standing.SetAside), func(aside api.SetAside) bool {
		return !time.Now().Before(aside.Until)
	})
	return standing
}

// List returns the workers that are restricted now, by name.
func (b *Book) List() []api.Standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	restricted := []api.Standing{}
	for _, worker := range slices.Sorted(maps.Keys(b.standings)) {
		if standing := inForce(b.standings[worker]); standing.Cordoned || len(standing.SetAside) > 0 {
			restricted = append(restricted, standing)
		}
	}
	return restricted
}

// Apply restricts what a worker offers, and returns the GPUs that it must leave alone.
func (b *Book) Apply(worker string, offer *scheduler.Description) (gpus []string) {
	standing := b.Of(worker)
	offer.Cordoned, offer.Draining = offer.Cordoned || standing.Cordoned, standing.Draining
	for _, aside := range standing.SetAside {
		if isForTickets(aside) {
			offer.Slowness = scheduler.Slowness{Reason: aside.Reason, Barred: aside.Overruns >= overrunsToBar}
			continue
		}
		reason := "set aside: " + aside.Reason
		if aside.GPU == "" {
			unready := map[storiface.TaskType]string{aside.Task: reason}
			maps.Copy(unready, offer.Unready)
			offer.Unready = unready
			continue
		}
		gpus = append(gpus, aside.GPU)
		offer.GPUs = slices.Clone(offer.GPUs) // the worker's report has the same slice
		for i := range offer.GPUs {
			if gpu := &offer.GPUs[i]; gpu.UUID == aside.GPU {
				gpu.Fault = cmp.Or(gpu.Fault, reason)
			}
		}
	}
	return gpus
}

// cordon keeps new sectors off a worker, and with drain sends away those that it has.
func (b *Book) cordon(ctx context.Context, worker string, drain bool) error {
	return b.change(ctx, worker, func(standing *api.Standing) { standing.Cordoned, standing.Draining = true, drain })
}

// uncordon lifts every restriction on a worker, and gives it a clean record.
func (b *Book) uncordon(ctx context.Context, worker string) error {
	b.mu.Lock()
	b.tally.Pardon(func(s suspect) bool { return s.worker == worker })
	b.mu.Unlock()
	return b.change(ctx, worker, func(standing *api.Standing) { *standing = api.Standing{} })
}

func (b *Book) change(ctx context.Context, worker string, edit func(*api.Standing)) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	next := b.Of(worker)
	if overruns := b.overrunsOf(worker); isForTickets(overruns) && !slices.ContainsFunc(next.SetAside, isForTickets) {
		next.SetAside = append(next.SetAside, overruns)
	}
	edit(&next)
	next.Worker = worker
	if err := b.store.SaveStanding(ctx, next); err != nil {
		return err
	}
	b.mu.Lock()
	b.standings[worker] = next
	b.mu.Unlock()
	b.changed(worker)
	return nil
}
