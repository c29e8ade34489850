package miner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/watermark"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/units"
)

const choices = "Nothing has been changed. Put the right database back, or run `miner database accept` to go on with this one"

// A source is a database that is not trusted yet.
type source struct {
	// name is for messages. On SQLite it is the file.
	name    string
	dirs    watermark.Dirs
	preview func(context.Context) (db.Preview, error)
	open    func(context.Context) (*db.Store, error)
}

func (c *Config) dirs(repoDir string) watermark.Dirs {
	return watermark.Dirs{Repo: repoDir, Shared: c.Shared}
}

// source is the database that the miner is to run on.
func (c *Config) source(repoDir string) (source, error) {
	if c.DB != nil {
		return c.postgresSource(repoDir), nil
	}
	sqlite := c.sqliteSource(repoDir)
	if last := lastPostgres(repoDir); last != "" && !osfile.Exists(sqlite.name) {
		return sqlite, fmt.Errorf("this repo's state is in PostgreSQL, at %s: give --db or set SEALYARD_DB; to start empty instead, delete %s and run `miner database accept`",
			last, filepath.Join(repoDir, repo.PostgresFile))
	}
	return sqlite, nil
}

func (c *Config) sqliteSource(repoDir string) source {
	path := filepath.Join(repoDir, sqliteFile)
	return source{
		name: path, dirs: c.dirs(repoDir),
		preview: func(ctx context.Context) (db.Preview, error) { return db.PreviewFile(ctx, path) },
		open:    func(ctx context.Context) (*db.Store, error) { return db.Open(ctx, path) },
	}
}

func (c *Config) postgresSource(repoDir string) source {
	name := "PostgreSQL at " + c.DB.String()
	if last := lastPostgres(repoDir); last != "" && last != c.DB.String() {
		name += " (this repo last ran on " + last + ")"
	}
	return source{name: name, dirs: c.dirs(repoDir), preview: c.DB.Preview, open: c.DB.LeadAlone}
}

// lastPostgres is empty for a repo that has never run on PostgreSQL.
func lastPostgres(repoDir string) string {
	name, _ := os.ReadFile(filepath.Join(repoDir, repo.PostgresFile))
	return units.Trim(string(name))
}

func (s source) examine(ctx context.Context) (*watermark.Finding, error) {
	return watermark.Examine(ctx, s.dirs, s.preview)
}

// check refuses a database that is not the one which this miner left.
func (s source) check(ctx context.Context) (*watermark.Finding, error) {
	finding, err := s.examine(ctx)
	switch {
	case errors.Is(err, db.ErrStrayWAL):
		return nil, fmt.Errorf("%w. %s", err, choices)
	case err == nil && finding.Problem != "":
		return nil, fmt.Errorf("%s %s. %s", s.name, finding, choices)
	}
	return finding, err
}
