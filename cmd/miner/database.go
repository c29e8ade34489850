package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/miner"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/watermark"
	"github.com/sealyard/sealyard/internal/tool/cli"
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
		&urfave.DurationFlag{Name: "db-lease", Value: defaultLease, Usage: "stop serving if --db has not answered for this `TIME`"},
		&urfave.PathFlag{Name: "shared", Usage: "with --db, keep staged data and the first long-term path in `DIR`, which standbys mount too"},
	}
}

func databaseCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "database",
		Usage: "Decide about a database that the miner refuses",
		Subcommands: []*urfave.Command{{
			Name:  "accept",
			Usage: "Go on with a database that is old, empty or another miner's",
			Description: "Run it on the miner's box while no miner runs, with the --db and --shared of `miner run`. It deletes nothing.\n" +
				"Sector numbers stay used, tokens stay revoked, and unfinished sectors stop until `sectors retry`.\n\n" +
				cli.Examples("miner database accept", "miner database accept --db postgres://sealyard@db1/sealyard"),
			Flags: slices.Concat(
				slices.DeleteFunc(databaseFlags(), func(f urfave.Flag) bool { return f.Names()[0] == "db-import" }),
				backupFlags(), []urfave.Flag{cli.JSONFlag()}),
			Action: acceptDatabase,
		}},
	}
}

// An acceptance has its sector numbers as ranges, such as "1-3, 7".
type acceptance struct {
	Problem, MovedWAL      string
	Lost, Stopped          string
	Revoked, Kept          []string
	NewSecret, NewIdentity bool
}

func acceptDatabase(c *urfave.Context) (err error) {
	var config miner.Config
	if config.Repo, err = cli.Path(c.Path("repo")); err != nil {
		return err
	}
	if err := cmp.Or(readDatabaseFlags(c, &config), readBackupFlags(c, &config)); err != nil {
		return err
	}
	done, err := miner.AcceptDatabase(c.Context, config)
	if err != nil {
		return err
	}
	return cli.Show(c, acceptance{
		Problem: done.Problem, MovedWAL: done.MovedWAL, Lost: watermark.Describe(done.Lost), Stopped: watermark.Describe(done.Stopped),
		Revoked: done.Revoked, Kept: done.Kept, NewSecret: done.NewSecret, NewIdentity: done.NewIdentity,
	}, printAcceptance)
}

func printAcceptance(p *cli.Printer, a acceptance) {
	if a.MovedWAL != "" {
		p.Linef("A write-ahead log that did not belong to the database is now %s.", a.MovedWAL)
	}
	if a.Problem == "" {
		p.Linef("There is nothing to accept: the database matches this miner's files.")
		return
	}
	p.Linef("Accepted, although %s.", a.Problem)
	if a.Lost != "" {
		p.Linef("Lost sectors, whose numbers stay used and whose files and uploads stay where they are: %s", a.Lost)
		p.Linef("`miner sectors import` takes up those that were sealed.")
	}
	if a.Stopped != "" {
		p.Linef("Unfinished sectors, stopped until `miner sectors retry`: %s", a.Stopped)
	}
	if len(a.Kept) > 0 {
		p.Linef("Uploads, kept until you delete them: %s", strings.Join(a.Kept, ", "))
	}
	if len(a.Revoked) > 0 {
		p.Linef("Tokens revoked again: %s", strings.Join(a.Revoked, ", "))
	}
	if a.NewSecret {
		p.Linef("No earlier token is valid: give each worker a new one from `miner auth api-info --perm worker`.")
	}
	if a.NewIdentity {
		p.Linef("The actor and the sector size are lost too: give --actor and --sector-size to the next `miner run`.")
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
				return cli.Usagef("--%s needs PostgreSQL: give --db or set %s", flag, databaseVariable)
			}
		}
		return nil
	}

	lease := c.Duration("db-lease")
	if lease < shortestLease || lease > longestLease {
		return cli.Usagef("--db-lease is %s, and must be from 1s to 1h", lease)
	}
	if config.DB, err = db.NewPostgres(url, lease); err != nil {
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
