// Package worker is the daemon on each sealing box. It attaches to a miner,
// reports what the box has, and runs the miner's calls: compute in child
// processes, each with its own GPUs and cores, and transfers straight from
// other workers.
//
// A call is written to the journal and answered at once. Then an attempt holds the
// sector's files (package paths), takes memory, GPUs and cores (package slots),
// runs the child (package child) and commits what it made. The journal sends the
// result until the miner has it. Which files a task needs comes from storiface's table.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/metrics"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/host/vanilla"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("worker")

// Config is how a worker is run. Repo, Listen and Miner are required.
type Config struct {
	Repo   string
	Listen string
	// Advertise is the host and port by which others reach Listen, if that differs.
	Advertise string
	// Name defaults to the host's.
	Name string
	// Miner is asked until it succeeds, so that a worker can start first.
	Miner func() (api.Endpoint, error)

	// TLS is nil for plain text.
	TLS *api.Certificate

	// Tasks are those of OptionalTasks that are enabled at start, or else one kind of PoSt.
	Tasks []storiface.TaskType
	// SaveTasks, if set, makes a change of tasks last. Its warning names what will undo that. No two calls overlap.
	SaveTasks func(api.TaskChange) (warning string, err error)
	// Executors are shell commands that replace `execute` of this program for a task.
	Executors map[storiface.TaskType]string
	// ExternalPC2 is a shell command that replaces only the library's PC2, as in Lotus.
	ExternalPC2 string
	// NativePasses, unless zero, has the native engine label in the library's place, in 1, 16 or 32 passes.
	NativePasses int
	// TaskTimeouts replace the default time limits. Zero is no limit.
	TaskTimeouts map[storiface.TaskType]time.Duration
	// AbortOnStop ends running tasks when the worker stops, instead of leaving them to its next run.
	AbortOnStop bool

	NoSwap          bool
	NoLocalStorage  bool
	IgnoreResources bool
	// NoGPU keeps the proofs library off the GPUs.
	NoGPU bool
	// RequireGPU fails a task that should run on a GPU, where it would fall back to the CPU.
	RequireGPU bool
	// IgnoreGPUs are UUIDs.
	IgnoreGPUs []string

	GPUPoll       time.Duration
	HeaderTimeout time.Duration
	FetchLimit    int
	// PoStReads bounds the sectors that Window PoSts read at once, and
	// PoStReadTimeout the time for each. Zero is no limit.
	PoStReads       int
	PoStReadTimeout time.Duration
}

const (
	defaultHeaderTimeout = 30 * time.Second
	maxNameLength        = 255
)

type worker struct {
	config    Config
	flavour   flavour.Flavour
	overrides storiface.Overrides
	session   uuid.UUID
	shutDown  func()
	metrics   *metrics.Worker

	box   *box
	miner *minerLink
	peers transfer.Peers
	local *paths.Local
	calls *journal.Runner

	scratch        child.Scratch
	challengeReads *semaphore.Weighted
	// posts counts the PoSts in progress, which are not among the calls.
	posts        atomic.Int32
	abortsOnStop atomic.Bool
	attached     atomic.Bool
	// sessionAsks counts the calls of Session, with which every miner begins to attach a worker.
	sessionAsks atomic.Uint64

	// changingTasks keeps saved changes in the order in which they take effect.
	changingTasks sync.Mutex

	mu    sync.Mutex
	tasks map[storiface.TaskType]struct{}
	phase phase
	// disabled is set by hand.
	disabled bool
}

type phase int

const (
	// A worker is starting until the miner knows its paths.
	starting phase = iota
	serving
	closing
)

// Run is a worker, until ctx ends or it is told to shut down. It reads its
// overrides of the resource table from the environment.
func Run(ctx context.Context, config Config) (err error) {
	w, err := newWorker(config)
	if err != nil {
		return err
	}
	ctx, w.shutDown = context.WithCancel(ctx)
	defer w.shutDown()

	if err := checkMinerEarly(ctx, config.Miner); err != nil {
		return err
	}
	ownRepo, err := repo.Open(config.Repo, config.Listen)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ownRepo.Close()) }()
	w.config.Repo = ownRepo.Dir

	w.miner, err = findMiner(ctx, config, ownRepo.Listener)
	if w.miner == nil {
		return err
	}
	defer w.miner.close()
	if w.box, err = openBox(w.config, w.miner); err != nil {
		return err
	}
	defer w.box.close()
	if w.scratch, err = child.OpenScratch(filepath.Join(ownRepo.Dir, "tmp")); err != nil {
		return err
	}
	if err := w.openStorage(ownRepo.Dir); err != nil {
		return err
	}
	defer w.local.Close()
	hooks := journal.Hooks{Deliver: w.miner.deliver, Resume: w.resume, AdmitTransfer: w.admitTransfer, Ended: w.metrics.CallEnded}
	if w.calls, err = journal.OpenWith(journalIn(ownRepo.Dir), hooks); err != nil {
		return err
	}
	w.box.refresh() // the memory of adopted tasks is ours
	return w.serve(ctx, ownRepo)
}

func newWorker(config Config) (*worker, error) {
	if config.NoGPU && config.RequireGPU {
		return nil, errors.New("--require-gpu cannot hold while GPU proving is off")
	}
	overrides, err := flavour.Own().ReadOverrides()
	if err != nil {
		return nil, err
	}
	if err := useEngine(config, overrides); err != nil {
		return nil, err
	}
	for _, warning := range overrides.Warnings {
		log.Warn(warning)
	}
	if config.Name == "" {
		if config.Name, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	if len(config.Name) > maxNameLength {
		return nil, fmt.Errorf("the worker's name is longer than %d bytes", maxNameLength)
	}
	if err := checkAdvertised(config.Advertise); err != nil {
		return nil, err
	}

	w := &worker{
		config: config, flavour: flavour.Own(), overrides: overrides, session: uuid.New(), metrics: metrics.NewWorker(),
		challengeReads: semaphore.NewWeighted(cmp.Or(int64(config.PoStReads), math.MaxInt64)),
	}
	w.abortsOnStop.Store(config.AbortOnStop)
	if w.tasks, err = initialTasks(config.Tasks); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *worker) openStorage(dir string) (err error) {
	var own *storiface.PathConfig
	if !w.config.NoLocalStorage {
		own = &storiface.PathConfig{Weight: paths.DefaultWeight, CanSeal: true}
	}
	if err := paths.InitRepo(dir, own); err != nil {
		return err
	}
	w.peers = transfer.Peers{Index: &w.miner.control.Index, Header: w.miner.endpoint.Header()}
	w.local, err = paths.Open(paths.Config{
		Repo: dir, URL: w.miner.self.URL("/remote"), Peers: w.peers,
		FetchLimit: w.config.FetchLimit, Prover: vanilla.NewProver(string(w.scratch)),
		RunsPC2: func() bool {
			_, runs := w.taskSet()[storiface.TTPreCommit2]
			return runs
		},
	})
	w.miner.announce = w.local.Announce
	return err
}

func (w *worker) serve(ctx context.Context, ownRepo *repo.Repo) error {
	// The repo's token is the worker's own, so its commands work while the miner is down.
	owner, advertised := w.miner.direct, w.miner.self
	owner.Token = rand.Text()
	advertised.Token = owner.Token
	server := w.newServer(advertised, w.local.Handler())
	server.Ready = w.ready

	// The server outlives ctx, so that the miner can hear that we are closing.
	serverCtx, stopServer := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return server.Serve(serverCtx, w.config.TLS.Secure(ownRepo.Listener), cmp.Or(w.config.HeaderTimeout, defaultHeaderTimeout))
	})
	group.Go(func() error { w.box.watch(ctx); return nil })
	group.Go(func() error {
		defer stopServer()
		defer w.leave()
		if err := ownRepo.Publish(owner); err != nil {
			return err
		}
		log.Infow("listening", "address", owner.Host(), "name", w.config.Name, "session", w.session)
		return w.stayAttached(ctx)
	})
	return group.Wait()
}
