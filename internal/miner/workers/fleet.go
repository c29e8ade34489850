// Package workers is the miner's side of its workers: it dials them, asks each for its
// report at every heartbeat, carries requests to them, and keeps the roster of workers
// and the registry of machines.
//
// It decides nothing about sectors or calls. The scheduler hears from it what a worker
// offers, and the sector machine what the worker is running and when its process ends.
package workers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// Config is what a Fleet works with.
type Config struct {
	Scheduler *scheduler.Scheduler
	// Events goes to the sector machine, whose loop must answer each WorkerAttached by calling Admit.
	Events *mailbox.Box[sector.Event]
	Store  Store
	Index  *api.Index
	// AskLast, if set, is given the URL and the paths of each worker that is lost.
	AskLast func(url string, paths []storiface.PathID)
	// ApplyStanding, if set, takes what is cordoned or set aside out of a worker's description, and returns its GPUs that are.
	ApplyStanding func(name string, description *scheduler.Description) (gpus []string)
	// TokenFor, if set, returns the token to show the worker at host:port.
	TokenFor func(host string) string
	// Permit, if set, is asked before each call to a worker.
	Permit        func() error
	WorkerTimeout time.Duration
	// Key reports on the miner's verifying key for a task's proofs.
	Key func(storiface.TaskType) storiface.ParamsStatus
}

// Store keeps the roster and the registry of machines.
type Store interface {
	SaveWorkers(context.Context, []db.Worker) error
	Workers(context.Context) ([]db.Worker, error)
	ForgetWorkers(context.Context, []uuid.UUID) error

	SaveMachines(context.Context, []api.Machine) error
	Machines(context.Context) ([]api.Machine, error)
	ForgetMachines(ctx context.Context, before time.Time) error
}

// A Fleet is safe for concurrent use. It has no goroutine of its own.
type Fleet struct {
	Config
	// lifetime ends when the miner stops. Calls on workers go on without it.
	lifetime context.Context
	roster   *roster
	machines registry
	dataCids dataCids

	mu    sync.Mutex
	links map[uuid.UUID]*link
}

// New returns a fleet without workers, which lasts as long as ctx.
func New(ctx context.Context, config Config) *Fleet {
	return &Fleet{Config: config, lifetime: ctx, roster: newRoster(), machines: registry{turn: semaphore.NewWeighted(1)}, links: map[uuid.UUID]*link{}}
}

func (f *Fleet) link(session uuid.UUID) (*link, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := f.links[session]; l != nil {
		return l, nil
	}
	return nil, scheduler.ErrWorkerGone
}

func (f *Fleet) allLinks() []*link {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.links))
}

// Worker returns a session's client, for a synchronous call.
func (f *Fleet) Worker(session uuid.UUID) (*api.Worker, error) {
	l, err := f.link(session)
	if err != nil {
		return nil, err
	}
	return l.work, nil
}

// Identity says which worker a session is.
type Identity struct {
	Name  string
	Paths []storiface.PathID
	Stock bool
	// Overrides are the cells of its resource table that are not the defaults.
	Overrides []storiface.Setting
}

// Identify fails with scheduler.ErrWorkerGone for a session that was dropped.
func (f *Fleet) Identify(session uuid.UUID) (Identity, error) {
	l, err := f.link(session)
	if err != nil {
		return Identity{}, err
	}
	return Identity{Name: l.info.Hostname, Paths: l.latest.Load().Paths, Stock: l.stock.Load(), Overrides: l.overrides}, nil
}

// Sweep does what is due by the clock. Call it about once a heartbeat.
func (f *Fleet) Sweep(ctx context.Context) error {
	if err := f.noteLosses(ctx); err != nil {
		return err
	}
	if err := errors.Join(f.saveRoster(ctx), f.saveMachines(ctx)); err != nil {
		return err
	}
	return f.Store.ForgetMachines(ctx, time.Now().Add(-timeoutsOnShow*f.WorkerTimeout))
}

// noteLosses learns from the scheduler which workers it has given up. Asking costs a view of every worker, so it waits for a reason.
func (f *Fleet) noteLosses(ctx context.Context) error {
	if !slices.ContainsFunc(f.allLinks(), (*link).mayBeLost) {
		return nil
	}
	views, err := f.Scheduler.Workers(ctx)
	for _, view := range views {
		l, _ := f.link(view.Session) // one that has just gone is not lost
		if l == nil || !view.Lost || !l.mayBeLost() {
			continue
		}
		l.lost.Store(true)
		f.Events.Put(sector.WorkerLost{Session: l.session})
		if f.AskLast != nil {
			f.AskLast(l.remote, l.latest.Load().Paths)
		}
	}
	return err
}
