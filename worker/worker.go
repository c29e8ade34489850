// Package worker is the daemon on each sealing box. It attaches to a miner,
// reports what the box has, and runs the miner's calls: compute in child
// processes, each with its own GPUs and cores, and transfers straight from
// other workers.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/repo"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("worker")

// Config is how a worker is run. Repo, Listen and Miner are required.
type Config struct {
	Repo   string
	Listen string
	// Name defaults to the host's.
	Name string
	// Miner is asked until it succeeds, so that a worker can start first.
	Miner func() (api.Endpoint, error)

	// Tasks are those of OptionalTasks that are enabled at start.
	Tasks []storiface.TaskType
	// Executors are shell commands that replace `execute` of this program for a task.
	Executors map[storiface.TaskType]string

	NoSwap          bool
	NoLocalStorage  bool
	IgnoreResources bool
	// NoGPU keeps SNARKs off the GPU.
	NoGPU bool
	// IgnoreGPUs are UUIDs.
	IgnoreGPUs []string

	GPUPoll       time.Duration
	HeaderTimeout time.Duration
	FetchLimit    int
}

const (
	defaultHeaderTimeout = 30 * time.Second
	maxNameLength        = 255
)

// OptionalTasks lists the tasks that can be switched on and off.
func OptionalTasks() []storiface.TaskType {
	return []storiface.TaskType{
		storiface.TTDataCid, storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2,
	}
}

// fixedTasks go to whichever worker holds the files, so every worker does them.
var fixedTasks = []storiface.TaskType{
	storiface.TTFetch, storiface.TTCommit1, storiface.TTFinalize, storiface.TTFinalizeUnsealed,
}

type worker struct {
	config    Config
	overrides storiface.Overrides
	session   uuid.UUID
	shutDown  func()

	box   *box
	miner *minerLink
	peers storage.Peers
	local *storage.Local
	calls *calls.Runner

	mu    sync.Mutex
	tasks map[storiface.TaskType]struct{}
	phase phase
	// disabled is set by hand.
	disabled bool
}

type phase int

const (
	// A restarted worker first hands back the calls of its earlier process.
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

	if err := vetMiner(ctx, config.Miner); err != nil {
		return err
	}
	home, err := repo.Open(config.Repo, config.Listen)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	w.config.Repo = home.Dir

	if w.miner, err = findMiner(ctx, config.Miner, home.Listener); w.miner == nil {
		return err
	}
	defer w.miner.close()
	if w.box, err = openBox(w.config, w.miner.nudge); err != nil {
		return err
	}
	defer w.box.close()
	if err := w.openStorage(home.Dir); err != nil {
		return err
	}
	if w.calls, err = calls.Open(filepath.Join(home.Dir, "calls"), w.miner.deliver); err != nil {
		return err
	}
	return w.serve(ctx, home)
}

func newWorker(config Config) (*worker, error) {
	overrides, err := storiface.ReadOverrides(os.Environ())
	if err != nil {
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

	w := &worker{config: config, overrides: overrides, session: uuid.New(), tasks: map[storiface.TaskType]struct{}{}}
	for _, task := range config.Tasks {
		if err := checkOptional(task); err != nil {
			return nil, err
		}
	}
	for _, task := range slices.Concat(fixedTasks, config.Tasks) {
		w.tasks[task] = struct{}{}
	}
	return w, nil
}

func (w *worker) openStorage(dir string) (err error) {
	var own *storiface.PathConfig
	if !w.config.NoLocalStorage {
		own = &storiface.PathConfig{Weight: storage.DefaultWeight, CanSeal: true}
	}
	if err := storage.InitRepo(dir, own); err != nil {
		return err
	}
	w.peers = storage.Peers{Index: &w.miner.control.Index, Header: w.miner.endpoint.Header()}
	w.local, err = storage.Open(storage.Config{
		Repo: dir, URL: w.miner.self.URL("/remote"), Peers: w.peers,
		FetchLimit: w.config.FetchLimit,
	})
	w.miner.announce = w.local.Announce
	return err
}

func (w *worker) serve(ctx context.Context, home *repo.Repo) error {
	// The repo's token is the worker's own, so its commands work while the miner is down.
	owner := w.miner.self
	owner.Token = rand.Text()
	server := api.NewServer(w.api(), newTokenCache(owner.Token, w.miner.control.AuthVerify).verify)
	server.Handle("/remote/", w.local.Handler(), api.RoleWorker, api.RoleDispatch)

	// The server outlives ctx, so that the miner can hear that we are closing.
	serverCtx, stopServer := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return server.Serve(serverCtx, home.Listener, cmp.Or(w.config.HeaderTimeout, defaultHeaderTimeout))
	})
	group.Go(func() error { w.box.watch(ctx); return nil })
	group.Go(func() error {
		defer stopServer()
		defer w.leave()
		if err := home.Publish(owner); err != nil {
			return err
		}
		log.Infow("listening", "address", owner.Host(), "name", w.config.Name, "session", w.session)
		return w.stayAttached(ctx)
	})
	return group.Wait()
}
