package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner"
	"github.com/sealyard/sealyard/internal/miner/backup"
	"github.com/sealyard/sealyard/internal/miner/watermark"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

const shortestBackupInterval = time.Second

// backupFlags say where a backup goes before a migration, which `database accept` may make too.
func backupFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.IntFlag{Name: "backups", Value: backup.DefaultKeep, Usage: "keep `N` automatic backups; 0 makes none, not even before a migration"},
		&urfave.PathFlag{Name: "backup-dir", DefaultText: "backups/ in the repo", Usage: "keep automatic backups in `DIR`, which is best on another disk"},
	}
}

func upkeepFlags() []urfave.Flag {
	return append(backupFlags(),
		&urfave.DurationFlag{Name: "backup-interval", Value: backup.DefaultInterval, Usage: "write an automatic backup at intervals of this `TIME`"},
		&urfave.DurationFlag{Name: "scrub-interval", Usage: "read and check each stored sector once in this `TIME`, such as 720h; 0 checks none"})
}

func readBackupFlags(c *urfave.Context, config *miner.Config) (err error) {
	if config.Backups.Keep = c.Int("backups"); config.Backups.Keep < 0 {
		return cli.Usagef("--backups cannot be negative")
	}
	if c.IsSet("backup-dir") {
		if config.Backups.Dir, err = cli.Path(c.Path("backup-dir")); err != nil {
			return cli.Usagef("--backup-dir: %w", err)
		}
	}
	return nil
}

func readUpkeepFlags(c *urfave.Context, config *miner.Config) error {
	config.Backups.Interval, config.ScrubInterval = c.Duration("backup-interval"), c.Duration("scrub-interval")
	switch {
	case config.Backups.Interval < shortestBackupInterval:
		return cli.Usagef("--backup-interval must be at least %s: --backups 0 turns them off", shortestBackupInterval)
	case config.ScrubInterval < 0:
		return cli.Usagef("--scrub-interval cannot be negative")
	}
	return readBackupFlags(c, config)
}

func backupCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "backup",
		Usage:     "Write a backup of the running miner's database and settings",
		ArgsUsage: "FILE",
		Description: "It holds the secret that signs tokens, so keep it private. It holds no sector's files and no uploads.\n" +
			"The file appears only once it has been read back. It overwrites an existing FILE only if that is a backup.\n\n" +
			cli.Examples("miner backup /mnt/backups/miner.tar.gz"),
		Flags:  []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(writeBackup),
	}
}

type writtenBackup struct {
	File    string
	Bytes   int64
	Created time.Time
}

func writeBackup(c *urfave.Context, _ *api.Miner) error {
	if units.Trim(c.Args().First()) == "-" {
		return cli.Usagef("a backup is read back before it counts, so it cannot go to standard output: give the name of a file")
	}
	name, err := cli.Path(c.Args().First())
	if err != nil {
		return err
	}
	if err := checkReplaceable(name); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, err)
	}
	defer func() { _ = file.Cleanup() }()
	written := writtenBackup{File: name}
	if written.Bytes, err = fetchBackup(c, file); err != nil {
		return fmt.Errorf("no backup is written: %w", err)
	}
	manifest, err := backup.Verify(io.NewSectionReader(file, 0, written.Bytes))
	if err != nil {
		return fmt.Errorf("no backup is written: %w", err)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	written.Created = manifest.Created
	return cli.Show(c, written, func(p *cli.Printer, w writtenBackup) { p.Linef("Wrote %s, of %s.", w.File, units.Bytes(w.Bytes)) })
}

// checkReplaceable keeps a slip such as `miner backup miner.db` from destroying anything.
func checkReplaceable(name string) error {
	switch info, err := os.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return cli.Usagef("%s is a folder, a link or a device: give the name of a file", name)
	case info.Size() == 0:
		return nil
	}
	old, err := os.Open(name)
	if err != nil {
		return err
	}
	defer old.Close()
	if _, err := backup.Verify(old); errors.Is(err, backup.ErrNotABackup) {
		return cli.Usagef("%s exists, and is not a backup: give another name", name)
	}
	return nil
}

func fetchBackup(c *urfave.Context, into io.Writer) (bytes int64, _ error) {
	endpoint, err := cli.Miner.Endpoint(c)
	if err != nil {
		return 0, err
	}
	content, err := endpoint.Get(c.Context, api.BackupRoute)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	return io.Copy(into, content)
}

func restoreCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "restore",
		Usage:     "Make a repo from a backup",
		ArgsUsage: "FILE",
		Description: "Run it on the miner's box while no miner runs. --repo must be new, or have no miner.db. Nothing is deleted.\n" +
			"The restored database is SQLite. To move it to PostgreSQL, run `miner run --db URL --db-import`.\n\n" +
			cli.Examples("miner restore /mnt/backups/miner.tar.gz"),
		Flags: []urfave.Flag{
			&urfave.PathFlag{Name: "shared", Usage: "the `DIR` that the miner had as --shared, if it will run with --shared again"},
			cli.JSONFlag(),
		},
		Action: restoreBackup,
	}
}

// A restoration has its sector numbers as ranges, such as "1-3, 7".
type restoration struct {
	Repo          string
	Created       time.Time
	Paths         []string
	LeftOut       string
	MovedWAL      string
	Lost, Stopped string
	Revoked, Kept []string
}

func restoreBackup(c *urfave.Context) (err error) {
	var config miner.Config
	if config.Repo, err = cli.Path(c.Path("repo")); err != nil {
		return err
	}
	if c.IsSet("shared") {
		if config.Shared, err = cli.Path(c.Path("shared")); err != nil {
			return cli.Usagef("--shared: %w", err)
		}
	}
	if info, err := os.Stat(c.Args().First()); err == nil && info.IsDir() {
		return cli.Usagef("%s is a folder: name one of the backups in it", c.Args().First())
	}
	file, size, err := cli.OpenInput(c.Args().First())
	if err != nil {
		return err
	}
	defer file.Close()
	// A file that is of no use leaves no repo behind.
	if _, err := backup.Verify(io.NewSectionReader(file, 0, size)); err != nil {
		return fmt.Errorf("%s: %w", c.Args().First(), err)
	}
	done, err := miner.Restore(c.Context, config, file)
	if err != nil {
		return err
	}
	return cli.Show(c, restoration{
		Repo: config.Repo, Created: done.Created, Paths: done.Paths, LeftOut: done.LeftOut, MovedWAL: done.MovedWAL,
		Lost: watermark.Describe(done.Lost), Stopped: watermark.Describe(done.Stopped), Revoked: done.Revoked, Kept: done.Kept,
	}, printRestoration)
}

func printRestoration(p *cli.Printer, r restoration) {
	p.Linef("Restored the backup of %s into %s.", r.Created.Local().Format(time.DateTime), r.Repo)
	p.Linef("The miner's paths: %s", cmp.Or(strings.Join(r.Paths, ", "), "none"))
	for _, line := range []struct{ format, value string }{
		{"The path of the old repo, %s, is gone. Its sectors are out of reach until it is attached again, or they are rebuilt.", r.LeftOut},
		{"A write-ahead log that did not belong to the backup is now %s.", r.MovedWAL},
		{"Sectors that are newer than the backup: %s", r.Lost},
		{"Sectors that were unfinished, and are stopped: %s", r.Stopped},
		{"Uploads, kept until you delete them: %s", strings.Join(r.Kept, ", ")},
		{"Tokens revoked again: %s", strings.Join(r.Revoked, ", ")},
	} {
		if line.value != "" {
			p.Linef(line.format, line.value)
		}
	}
	p.Linef("Next, start the miner and its workers, run `miner sectors import`, and check `miner auth list`.")
}
