// Package workers is the miner's side of its workers. It dials them, keeps the
// scheduler told of what they offer, follows each asynchronous call to its
// result, and keeps the registry of machines.
package workers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/cordon"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

// Config is what a Fleet works with.
type Config struct {
	Scheduler *scheduler.Scheduler
	Store     Store
	Index     *api.Index
	// AskLast, if set, is given the URL and the paths of each worker that is lost.
	AskLast func(url string, paths []storiface.PathID)
	// Standings, if set, says which workers and GPUs are cordoned or set aside.
	Standings *cordon.Book
	// TokenFor, if set, returns the token to show the worker at host:port.
	TokenFor func(host string) string
	// Permit, if set, is asked before each call to a worker.
	Permit        func() error
	WorkerTimeout time.Duration
	// Key reports on the miner's verifying key for a task's proofs.
	Key func(storiface.TaskType) storiface.ParamsStatus
}

// Store keeps the registry of machines.
type Store interface {
	SaveMachines(context.Context, []api.Machine) error
	Machines(context.Context) ([]api.Machine, error)
	ForgetMachines(ctx context.Context, before time.Time) error
}

// A Listener gets the chance to Resume calls that were given up.
type Listener interface {
	// WorkerBack is called when a worker attaches, or answers after it was lost:
	// before it gets new work, and before calls that nobody waits for are stopped.
	WorkerBack()
	// LateResult is called before such a call's result is dropped. After an
	// error, the worker sends the result again.
	LateResult(call storiface.CallID, succeeded bool) error
}

// A Fleet is safe for concurrent use.
type Fleet struct {
	Config
	// lifetime ends when the miner stops. Calls on workers go on without it.
	lifetime   context.Context
	listener   Listener
	machines   registry
	departures atomic.Uint64

	mu        sync.Mutex
	links     map[uuid.UUID]*link
	byAddress map[string]*link
	byRepo    map[repoKey]*link
	hosts     map[storiface.PathID]map[*link]bool

	pending map[storiface.CallID]*pending
	byTask  map[uuid.UUID]*pending
	// starting has, per sector, a channel for each call whose ID is still on its way.
	starting map[abi.SectorID][]chan struct{}
	// orphans is by task. away has those whose worker is not attached, by machine.
	orphans map[uuid.UUID]*orphan
	away    map[uuid.UUID]map[*orphan]bool
}

// New returns a fleet without workers, which lasts as long as ctx.
func New(ctx context.Context, config Config) *Fleet {
	return &Fleet{
		Config:    config,
		lifetime:  ctx,
		links:     map[uuid.UUID]*link{},
		byAddress: map[string]*link{},
		byRepo:    map[repoKey]*link{},
		hosts:     map[storiface.PathID]map[*link]bool{},
		pending:   map[storiface.CallID]*pending{},
		byTask:    map[uuid.UUID]*pending{},
		starting:  map[abi.SectorID][]chan struct{}{},
		orphans:   map[uuid.UUID]*orphan{},
		away:      map[uuid.UUID]map[*orphan]bool{},
	}
}

// Listen must be called before any worker can connect.
func (f *Fleet) Listen(listener Listener) { f.listener = listener }

func (f *Fleet) link(session uuid.UUID) (*link, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l := f.links[session]; l != nil {
		return l, nil
	}
	return nil, scheduler.ErrWorkerGone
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
	Origin
	Name  string
	Paths []storiface.PathID
	Stock bool
}

// Identify fails with scheduler.ErrWorkerGone for a session that was dropped.
func (f *Fleet) Identify(session uuid.UUID) (Identity, error) {
	l, err := f.link(session)
	if err != nil {
		return Identity{}, err
	}
	return l.identity(), nil
}

func (l *link) identity() Identity {
	report := l.latest.Load()
	return Identity{
		Origin: Origin{Session: l.session, Machine: report.Machine, Repo: report.Repo},
		Name:   l.info.Hostname, Paths: report.Paths, Stock: l.stock.Load(),
	}
}
