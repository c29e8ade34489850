package miner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/backup"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/pieces"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
	"github.com/sealyard/sealyard/scheduler"
)

const shortestHeartbeat = 10 * time.Millisecond

// Config is how a miner is run.
type Config struct {
	Repo, Listen string
	// TLS is nil for plain text.
	TLS *api.Certificate
	// Actor and SectorSize can change until the miner has had a sector or a piece. Nil accepts what is stored.
	Actor      *abi.ActorID
	SectorSize *abi.SectorSize

	Heartbeat, WorkerTimeout time.Duration

	// FindBottleneck is the planner's, so that the miner and `miner plan --from-cluster` give one answer.
	FindBottleneck func(abi.SectorSize, []api.WorkerProfile) api.Bottleneck

	// Chain is nil for a miner that seals without Lotus.
	Chain   *ChainConfig
	Pieces  pieces.Settings
	Backups backup.Settings
	// ScrubInterval, unless zero, is how often each stored sector is checked.
	ScrubInterval time.Duration

	// DB is nil for SQLite in the repo. The two fields after it need one.
	DB *db.Postgres
	// Import copies the repo's SQLite state into DB.
	Import bool
	// Shared is a directory that standbys see too. It takes the repo's place as the home of data.
	Shared string
}

// Run is a miner, until ctx ends or it is told to shut down. Its workers' calls go on without it.
func Run(ctx context.Context, config Config) (err error) {
	if err := config.complete(); err != nil {
		return err
	}
	home, err := repo.Open(config.Repo, config.Listen)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	if config.DB != nil {
		return runOnPostgres(ctx, config, home)
	}
	database, err := openSQLite(ctx, config, home.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	return serveTerm(ctx, config, home, database)
}

func (c *Config) complete() error {
	c.Heartbeat = cmp.Or(c.Heartbeat, scheduler.DefaultHeartbeat)
	c.WorkerTimeout = cmp.Or(c.WorkerTimeout, scheduler.DefaultWorkerTimeout)
	c.Backups.Interval = cmp.Or(c.Backups.Interval, backup.DefaultInterval)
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
