// Package miner is the daemon at the centre of a cluster. It puts the store,
// the index, the scheduler, the fleet and the pipeline together, and serves them.
//
// All of that lasts for one term in charge of the database. On SQLite a process
// has one term. On PostgreSQL it stands by before and between its terms.
package miner

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	logging "github.com/ipfs/go-log/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/lan"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/host/vanilla"
	"github.com/sealyard/sealyard/internal/mailbox"
	"github.com/sealyard/sealyard/internal/miner/cordon"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/index"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
	"github.com/sealyard/sealyard/internal/miner/retrieval"
	"github.com/sealyard/sealyard/internal/miner/watermark"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/scheduler"
)

var log = logging.Logger("miner")

const (
	headerTimeout = 30 * time.Second
	// longestSweepPause is the longest pause between sweeps, and so between the reports of our own paths.
	longestSweepPause = 10 * time.Second
)

type miner struct {
	config   Config
	home     *repo.Repo
	db       *db.Store
	identity db.Identity
	session  uuid.UUID
	address  netip.AddrPort
	// self is address as other boxes are to dial it.
	self     api.Endpoint
	shutDown func()
	// closing counts the goroutines that close a client once the term ends.
	closing sync.WaitGroup
	// permit is asked before each call in or out, since a miner that is thawed
	// runs on for a moment before its context ends. It is nil on SQLite.
	permit func() error

	watermark *watermark.Keeper
	access    *access
	observer  observer
	scratch   child.Scratch
	scheduler *scheduler.Scheduler
	index     *index.Index
	local     *paths.Local
	paths     pathKeeper
	standings *cordon.Book
	fleet     *workers.Fleet
	pipeline  *pipeline.Pipeline
	catalog   *pieces.Catalog
	finder    *retrieval.Finder
	upkeep
	// lotus is nil for a miner that has no chain.
	lotus *lotus.Client

	saveSpeeds func(context.Context) error
}

// serveTerm is the miner until ctx ends, it is told to shut down, or it is deposed.
func serveTerm(ctx context.Context, config Config, home *repo.Repo, database *db.Store) (err error) {
	m := &miner{config: config, home: home, db: database, session: uuid.New(), address: lan.Public(home.Listener), observer: newObserver()}
	m.self = config.TLS.EndpointAt(m.address.String(), "")
	if config.DB != nil {
		m.permit = database.Held
	}
	ctx, m.shutDown = context.WithCancel(ctx)
	defer m.closing.Wait()
	defer m.shutDown()
	defer context.AfterFunc(database.Term(), m.shutDown)()

	if m.identity, err = identifyByChain(ctx, database, config); err != nil {
		return err
	}
	if m.watermark, err = watermark.Keep(ctx, database, config.dirs(home.Dir)); err != nil {
		return err
	}
	defer m.watermark.Stop()
	if m.access, err = openAccess(ctx, m.watermark, m.identity.Secret, home, m.self.Host()); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	m.scheduler = scheduler.New(scheduler.Config{Heartbeat: config.Heartbeat, WorkerTimeout: config.WorkerTimeout})
	group.Go(func() error { m.scheduler.Run(ctx); return nil })
	group.Go(func() error {
		if err := m.assemble(ctx); err != nil {
			return err
		}
		return m.serve(ctx, group)
	})
	err = group.Wait()
	m.dismantle()
	return err
}

// dismantle waits for the parts that assemble has come to, once the term's context has ended.
func (m *miner) dismantle() {
	m.awaitUpkeep()
	if m.local != nil {
		m.local.Close()
	}
	if m.pipeline != nil {
		m.catalog.AwaitStop()
		m.finder.AwaitStop()
		m.pipeline.Close()
	}
}

func (m *miner) assemble(ctx context.Context) error {
	places, err := m.openPlaces(ctx)
	if err != nil {
		return err
	}
	if m.scratch, err = child.OpenScratch(filepath.Join(m.home.Dir, "tmp")); err != nil {
		return err
	}
	if m.standings, err = m.openStandings(ctx, m.db); err != nil {
		return err
	}
	if m.saveSpeeds, err = m.keepSpeeds(ctx); err != nil {
		return err
	}
	events := mailbox.New[sector.Event]()
	m.index = index.New(pipeline.IndexFeed{Scheduler: m.scheduler, Events: events})
	peers := m.peers(m.index.API())
	m.fleet = workers.New(ctx, workers.Config{
		Scheduler: m.scheduler, Events: events, Store: m.db, Index: peers.Index, AskLast: m.index.AskLast,
		ApplyStanding: m.standings.Apply, TokenFor: m.access.tokens.Dispatch, Permit: m.permit,
		WorkerTimeout: m.config.WorkerTimeout, Key: m.keyFor,
	})
	if err := m.fleet.LoadRoster(ctx); err != nil {
		return err
	}
	m.local, err = paths.Open(paths.Config{
		Repo: m.home.Dir, URL: m.self.URL("/remote"), Peers: m.peers(m.vettedIndex()), Prover: vanilla.NewProver(string(m.scratch)),
		Permit: m.permit, IsMiner: true,
	})
	if err != nil {
		return err
	}
	if err := m.openPipeline(ctx, filepath.Join(places.dataDir, stagingDir), events); err != nil {
		return err
	}
	if err := m.local.Announce(ctx); err != nil {
		return err
	}
	m.paths = places.keep(ctx, m.local, func() { m.scheduler.CheckWorker(m.session) })
	return m.startUpkeep(ctx)
}

// openPipeline also starts what stands before and behind it: the catalog of pieces, and the finder that reads them back.
func (m *miner) openPipeline(ctx context.Context, staging string, events *mailbox.Box[sector.Event]) error {
	chain, err := m.openChain(ctx)
	if err != nil {
		return err
	}
	limitHeapGrowth(growthForMany) // until the records are loaded and counted
	shelf := m.newShelf()
	m.rested = mailbox.New[abi.SectorNumber]()
	m.pipeline, err = pipeline.Open(ctx, pipeline.Config{
		Actor: m.identity.Actor, SectorSize: m.identity.SectorSize, Dir: staging,
		WorkerTimeout: m.config.WorkerTimeout, RetryInterval: m.sweepInterval(),
		Events: events, Scheduler: m.scheduler, Store: m.watermark, Workers: m.fleet, Index: m.index, Remote: m.peers(m.index.API()),
		Shelf: shelf, Chain: chain, HostOf: m.fleet.HostOf, Rested: func(number abi.SectorNumber) { m.rested.Put(number) },
		WasLost: m.watermark.WasLost, Verify: m.verifyProof, Ended: m.attemptEnded, Spoiled: m.attemptSpoiled, MakeRoom: m.local.MakeRoom,
	})
	if err != nil {
		return err
	}
	if chain != nil {
		limitHeapGrowth(growthForChain)
	} else if m.pipeline.Census()[api.StateSealed] < manySealed {
		limitHeapGrowth(usualGrowth)
	}
	m.catalog = pieces.Start(ctx, shelf, m.pipeline)
	m.finder = m.newFinder(ctx)
	return nil
}

// peers guards the index, since every transfer and deletion begins by asking it.
func (m *miner) peers(index api.Index) transfer.Peers {
	return transfer.Peers{Index: api.Guard(&index, m.permit), HeaderFor: m.access.headerFor}
}

func (m *miner) serve(ctx context.Context, group *errgroup.Group) error {
	closeMover, err := m.startMover(ctx)
	if err != nil {
		return err
	}
	defer closeMover()

	listener, err := lan.Borrow(m.home.Listener)
	if err != nil {
		return err
	}
	server := m.newServer()
	group.Go(func() error { return server.Serve(ctx, m.config.TLS.Secure(listener), headerTimeout) })

	token, err := m.access.tokens.ForRepo(ctx)
	if err != nil {
		return err
	}
	if err := m.home.Publish(m.config.TLS.EndpointAt(lan.Local(m.home.Listener).String(), token)); err != nil {
		return err
	}
	log.Infow("listening", "address", m.address.String(), "actor", fmt.Sprintf("f0%d", m.identity.Actor), "sector size", m.identity.SectorSize.ShortString())
	if problem := m.keyStatus().Problem; problem != "" {
		log.Warn("sectors will wait before C2: ", problem)
	}
	m.sweep(ctx)
	return nil
}

func (m *miner) sweepInterval() time.Duration { return min(m.config.Heartbeat, longestSweepPause) }

// sweep does what is due by the clock, until ctx ends.
func (m *miner) sweep(ctx context.Context) {
	ticks := time.Tick(m.sweepInterval())
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		health, cancel := context.WithTimeout(ctx, longestSweepPause)
		err := errors.Join(m.local.ReportHealth(health), m.fleet.Sweep(ctx), m.saveSpeeds(ctx))
		cancel()
		if err != nil && ctx.Err() == nil && m.db.Held() == nil {
			log.Warnw("housekeeping failed", "error", err)
		}
	}
}
