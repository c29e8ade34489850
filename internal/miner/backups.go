package miner

import (
	"context"
	"net/http"
	"path/filepath"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/miner/backup"
	"github.com/sealyard/sealyard/internal/miner/db"
)

// backupsOf gives the shelf of the database that a config names.
func (c *Config) backupsOf(repoDir string, identity *db.Identity) *backup.Shelf {
	shelf := &backup.Shelf{Settings: c.Backups, Source: backup.Source{Release: build.UserVersion(), Repo: repoDir}, Fingerprint: identity.Fingerprint()}
	shelf.Snapshot = func(ctx context.Context, target string) error {
		if c.DB != nil {
			return c.DB.Snapshot(ctx, target)
		}
		return db.SnapshotFile(ctx, filepath.Join(repoDir, sqliteFile), target)
	}
	return shelf
}

// backUpIfOutdated comes before a database is opened, since that migrates it.
func (c *Config) backUpIfOutdated(ctx context.Context, repoDir string, database db.Preview) error {
	if database.Identity == nil || !database.IsOutdated() {
		return nil
	}
	return c.backupsOf(repoDir, database.Identity).BeforeMigration(ctx, database.Version)
}

func (m *miner) serveBackup(w http.ResponseWriter, r *http.Request) {
	write, discard, err := m.backups.Prepare(r.Context())
	if err != nil {
		api.WriteError(w, http.StatusInternalServerError, err)
		return
	}
	defer discard()
	w.Header().Set("Content-Type", "application/gzip")
	if err := write(w); err != nil {
		log.Warnw("a backup was cut short", "error", err)
		panic(http.ErrAbortHandler)
	}
}
