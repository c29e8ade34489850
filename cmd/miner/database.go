package main

import (
	"fmt"
	"os"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/cli"
	"github.com/sealyard/sealyard/internal/miner"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	databaseVariable = "SEALYARD_DB"

	// A takeover takes at most 2.2 leases.
	defaultLease  = 10 * time.Second
	shortestLease = time.Second
	longestLease  = time.Hour
)

func databaseFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.StringFlag{Name: "db", Usage: "keep the state in PostgreSQL at `URL`; $" + databaseVariable + " keeps a password off the command line"},
		&urfave.BoolFlag{Name: "db-import", Usage: "first copy the repo's SQLite state into the empty --db"},
		&urfave.DurationFlag{Name: "db-lease", Value: defaultLease, Usage: "step down after this `TIME` without an answer from --db"},
		&urfave.PathFlag{Name: "shared", Usage: "with --db, keep staged data and the first long-term path in `DIR`, which standbys mount too"},
	}
}

func readDatabaseFlags(c *urfave.Context, config *miner.Config) (err error) {
	source, url := databaseVariable, units.Trim(os.Getenv(databaseVariable))
	// The miner's children have no use for the password.
	if err := os.Unsetenv(databaseVariable); err != nil {
		return err
	}
	if c.IsSet("db") {
		source, url = "--db", c.String("db")
	} else if url == "" {
		for _, flag := range []string{"db-import", "db-lease", "shared"} {
			if c.IsSet(flag) {
				return fmt.Errorf("--%s needs PostgreSQL: give --db or set %s", flag, databaseVariable)
			}
		}
		return nil
	}

	lease := c.Duration("db-lease")
	if lease < shortestLease || lease > longestLease {
		return fmt.Errorf("--db-lease is %s, and must be from 1s to 1h", lease)
	}
	if config.DB, err = store.NewPostgres(url, lease); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	config.Import = c.Bool("db-import")
	if c.IsSet("shared") {
		if config.Shared, err = cli.Path(c.Path("shared")); err != nil {
			return fmt.Errorf("--shared: %w", err)
		}
	}
	return nil
}
