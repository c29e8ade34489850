// Package fleet is the miner's side of its workers. It dials them, keeps the
// scheduler told of what they offer, follows each asynchronous call to its
// result, and keeps the registry of machines.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

const connectTimeout = 20 * time.Second

// Config is what a Fleet works with.
type Config struct {
	Scheduler *scheduler.Scheduler
	Store     *store.Store
	Index     *api.Index
	// Token is shown to workers.
	Token         string
	WorkerTimeout time.Duration
	// Key reports on the miner's verifying key.
	Key func() storiface.ParamsStatus
}

// A Fleet is safe for concurrent use.
type Fleet struct {
	Config
	// lifetime ends when the miner stops. Calls on workers go on without it.
	lifetime context.Context
	machines registry

	mu      sync.Mutex
	links   map[uuid.UUID]*link
	pending map[storiface.CallID]*pending
	orphans map[uuid.UUID]*orphan
	// starting has, per sector, a channel for each call whose ID is still on its way.
	starting map[abi.SectorID][]chan struct{}
}

// New returns a fleet without workers, which lasts as long as ctx.
func New(ctx context.Context, config Config) *Fleet {
	return &Fleet{
		Config:   config,
		lifetime: ctx,
		links:    map[uuid.UUID]*link{},
		pending:  map[storiface.CallID]*pending{},
		orphans:  map[uuid.UUID]*orphan{},
		starting: map[abi.SectorID][]chan struct{}{},
	}
}

// Connect dials the worker at a URL and starts to schedule on it.
func (f *Fleet) Connect(ctx context.Context, url string) error {
	endpoint, err := api.ParseEndpoint(url)
	if err != nil {
		return fmt.Errorf("the worker's URL is %w", err)
	}
	endpoint.Token = f.Token
	// Heartbeats have a connection of their own, so that they never queue behind a large message.
	control, closeControl := api.DialWorker(endpoint)
	work, closeWork := api.DialWorker(endpoint)
	l := f.newLink(control, work, func() { closeControl(); closeWork() })
	l.address = endpoint.Host()
	if err := f.add(ctx, l); err != nil {
		return fmt.Errorf("the miner cannot use the worker at %s: %w", l.address, err)
	}
	return nil
}

// ConnectLocal starts to schedule on a worker in this process.
func (f *Fleet) ConnectLocal(ctx context.Context, worker *api.Worker) error {
	l := f.newLink(worker, worker, func() {})
	l.local = true
	return f.add(ctx, l)
}

var errKnownSession = errors.New("the session is known")

func (f *Fleet) add(ctx context.Context, l *link) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	description, err := l.meet(ctx)
	if err == nil {
		err = f.enlist(l, description)
	}
	if err != nil {
		l.Close()
	}
	if errors.Is(err, errKnownSession) {
		// It may have been given up as lost, and be checked only now and then.
		f.Scheduler.CheckWorker(l.session)
		return nil
	}
	return err
}

// meet learns who the worker is.
func (l *link) meet(ctx context.Context) (scheduler.Description, error) {
	version, err := l.control.Version(ctx)
	if err != nil {
		return scheduler.Description{}, err
	}
	if !version.CompatibleWith(build.WorkerAPIVersion) {
		return scheduler.Description{}, fmt.Errorf("it speaks API %s, and we speak %s", version, build.WorkerAPIVersion)
	}
	// One that is disabled by hand attaches too: it may be running our calls.
	l.session, err = l.control.Session(ctx)
	disabled := err != nil
	if disabled {
		if l.session, err = l.control.ProcessSession(ctx); err != nil {
			return scheduler.Description{}, err
		}
	}
	if l.session == uuid.Nil {
		return scheduler.Description{}, errors.New("it is closing")
	}
	if l.info, err = l.control.Info(ctx); err != nil {
		return scheduler.Description{}, err
	}
	if err := checkInfo(l.info); err != nil {
		return scheduler.Description{}, err
	}
	description, err := l.describe(ctx)
	if disabled {
		description.Tasks = nil
	}
	return description, err
}

func (f *Fleet) enlist(l *link, description scheduler.Description) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[l.session] != nil {
		return errKnownSession
	}
	f.links[l.session] = l
	for _, other := range f.links {
		// An earlier process need not wait for its heartbeat to be dropped.
		if other != l && (other.address == l.address || other.sharesRepoWith(l)) {
			other.moved.Store(other.address != l.address)
			defer f.Scheduler.CheckWorker(other.session)
		}
	}
	log.Infow("worker attached", "name", l.info.Hostname, "address", l.address, "session", l.session)
	return f.Scheduler.AddWorker(l.session, l, description, f.adopt(l)...)
}

func (f *Fleet) link(session uuid.UUID) (*link, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := f.links[session]; l != nil {
		return l, nil
	}
	return nil, scheduler.ErrWorkerGone
}

// Identity says which worker a session is.
type Identity struct {
	Name    string
	Machine uuid.UUID
	Paths   []storiface.PathID
}

// Identify fails with scheduler.ErrWorkerGone for a session that was dropped.
func (f *Fleet) Identify(session uuid.UUID) (Identity, error) {
	l, err := f.link(session)
	if err != nil {
		return Identity{}, err
	}
	report := l.latest.Load()
	return Identity{Name: l.info.Hostname, Machine: report.Machine, Paths: report.Paths}, nil
}
