// Package miner is the daemon at the centre of a cluster. It puts the store,
// the index, the scheduler, the fleet and the pipeline together, and serves them.
package miner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/lan"
	"github.com/sealyard/sealyard/internal/pipeline"
	"github.com/sealyard/sealyard/internal/repo"
	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

const (
	defaultActor      = 1000
	defaultSectorSize = 2 << 10
	secretLength      = 32

	shortestHeartbeat = 10 * time.Millisecond
	headerTimeout     = 30 * time.Second
	// sweepInterval is the longest pause between sweeps, and so between the reports of our own paths.
	sweepInterval = 10 * time.Second
)

// Config is how a miner is run.
type Config struct {
	Repo, Listen string
	// Actor and SectorSize are fixed by the first run. Nil accepts what is stored.
	Actor      *abi.ActorID
	SectorSize *abi.SectorSize

	Heartbeat, WorkerTimeout time.Duration
}

type miner struct {
	config   Config
	home     *repo.Repo
	identity store.Identity
	secret   api.Secret
	session  uuid.UUID
	address  netip.AddrPort
	shutDown func()

	scheduler *scheduler.Scheduler
	index     *storage.Index
	local     *storage.Local
	fleet     *fleet.Fleet
	pipeline  *pipeline.Pipeline
}

// Run is a miner, until ctx ends or it is told to shut down. Its workers' calls go on without it.
func Run(ctx context.Context, config Config) (err error) {
	if err := config.complete(); err != nil {
		return err
	}
	m := &miner{config: config, session: uuid.New()}
	if m.home, err = repo.Open(config.Repo, config.Listen); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.home.Close()) }()
	m.address = lan.Public(m.home.Listener)

	db, err := store.Open(ctx, filepath.Join(m.home.Dir, "miner.db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if m.identity, err = identify(ctx, db, config); err != nil {
		return err
	}
	m.secret = m.identity.Secret

	ctx, m.shutDown = context.WithCancel(ctx)
	defer m.shutDown()
	group, ctx := errgroup.WithContext(ctx)
	m.scheduler = scheduler.New(scheduler.Config{Heartbeat: config.Heartbeat, WorkerTimeout: config.WorkerTimeout})
	group.Go(func() error { m.scheduler.Run(ctx); return nil })
	group.Go(func() error {
		if err := m.assemble(ctx, db); err != nil {
			return err
		}
		return m.serve(ctx, group)
	})
	return group.Wait()
}

func (c *Config) complete() error {
	c.Heartbeat = cmp.Or(c.Heartbeat, scheduler.DefaultHeartbeat)
	c.WorkerTimeout = cmp.Or(c.WorkerTimeout, scheduler.DefaultWorkerTimeout)
	if c.Heartbeat < shortestHeartbeat {
		return fmt.Errorf("--heartbeat is %s, and must be at least %s", c.Heartbeat, shortestHeartbeat)
	}
	if c.WorkerTimeout < c.Heartbeat {
		return fmt.Errorf("--worker-timeout (%s) is shorter than --heartbeat (%s), so live workers would be given up", c.WorkerTimeout, c.Heartbeat)
	}
	if c.SectorSize != nil {
		return pipeline.CheckSectorSize(*c.SectorSize)
	}
	return nil
}

func identify(ctx context.Context, db *store.Store, config Config) (store.Identity, error) {
	wanted := store.Identity{Actor: defaultActor, SectorSize: defaultSectorSize, Secret: make([]byte, secretLength)}
	if _, err := rand.Read(wanted.Secret); err != nil {
		return wanted, err
	}
	if config.Actor != nil {
		wanted.Actor = *config.Actor
	}
	if config.SectorSize != nil {
		wanted.SectorSize = *config.SectorSize
	}
	stored, err := db.Identify(ctx, wanted)
	switch {
	case err != nil:
	case config.Actor != nil && stored.Actor != wanted.Actor:
		err = fmt.Errorf("this repo belongs to actor f0%d, not f0%d: use another --repo", stored.Actor, wanted.Actor)
	case config.SectorSize != nil && stored.SectorSize != wanted.SectorSize:
		err = fmt.Errorf("this repo's sector size is %s, not %s: use another --repo", stored.SectorSize.ShortString(), wanted.SectorSize.ShortString())
	}
	return stored, err
}

func (m *miner) assemble(ctx context.Context, db *store.Store) error {
	dispatchToken, err := m.secret.Sign([]api.Permission{api.Permission(api.RoleDispatch)})
	if err != nil {
		return err
	}
	self := api.EndpointAt(m.address.String(), dispatchToken)

	m.index = storage.NewIndex(fleet.IndexFeed(m.scheduler))
	peers := storage.Peers{Index: new(m.index.API()), Header: self.Header()}
	m.fleet = fleet.New(ctx, fleet.Config{
		Scheduler: m.scheduler, Store: db, Index: peers.Index,
		Token: dispatchToken, WorkerTimeout: m.config.WorkerTimeout, Key: m.keyStatus,
	})
	m.pipeline, err = pipeline.Open(ctx, pipeline.Config{
		Actor: m.identity.Actor, SectorSize: m.identity.SectorSize, Dir: filepath.Join(m.home.Dir, "staging"),
		Store: db, Fleet: m.fleet, Index: m.index, Peers: peers, Verify: m.verifyProof,
	})
	if err != nil {
		return err
	}
	return m.openStorage(ctx, self)
}

func (m *miner) openStorage(ctx context.Context, self api.Endpoint) (err error) {
	if err := storage.InitRepo(m.home.Dir, &storiface.PathConfig{Weight: storage.DefaultWeight, CanStore: true}); err != nil {
		return err
	}
	peers := storage.Peers{Index: new(m.guardedIndex()), Header: self.Header()}
	if m.local, err = storage.Open(storage.Config{Repo: m.home.Dir, URL: self.URL("/remote"), Peers: peers}); err != nil {
		return err
	}
	return m.local.Announce(ctx)
}

func (m *miner) serve(ctx context.Context, group *errgroup.Group) error {
	closeMover, err := m.startMover(ctx)
	if err != nil {
		return err
	}
	defer closeMover()

	server := api.NewServer(m.api(), m.verifyToken)
	// The miner's paths hold sealed sectors, which no worker has a reason to delete.
	server.Handle("DELETE /remote/", m.local.Handler(), api.RoleDispatch)
	server.Handle("/remote/", m.local.Handler(), api.RoleWorker, api.RoleDispatch)
	server.Handle(api.PieceRoute, m.pieceHandler())
	group.Go(func() error { return server.Serve(ctx, m.home.Listener, headerTimeout) })

	token, err := m.adminToken()
	if err != nil {
		return err
	}
	if err := m.home.Publish(api.EndpointAt(lan.Local(m.home.Listener).String(), token)); err != nil {
		return err
	}
	log.Infow("listening", "address", m.address.String(), "actor", fmt.Sprintf("f0%d", m.identity.Actor), "sector size", m.identity.SectorSize.ShortString())
	if problem := m.keyStatus().Problem; problem != "" {
		log.Warn("sectors will wait before C2: ", problem)
	}
	m.sweep(ctx)
	return nil
}

func (m *miner) adminToken() (string, error) {
	permissions, err := api.Permissions(string(api.RoleAdmin))
	if err != nil {
		return "", err
	}
	return m.secret.Sign(permissions)
}

// sweep does what is due by the clock, until ctx ends.
func (m *miner) sweep(ctx context.Context) {
	ticks := time.Tick(min(m.config.Heartbeat, sweepInterval))
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		health, cancel := context.WithTimeout(ctx, sweepInterval)
		err := errors.Join(m.local.ReportHealth(health), m.fleet.Sweep(ctx), m.pipeline.Sweep(ctx))
		if cancel(); err != nil && ctx.Err() == nil {
			log.Warnw("housekeeping failed", "error", err)
		}
	}
}
