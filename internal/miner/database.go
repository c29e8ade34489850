package miner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/sealyard/sealyard/internal/storage"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/internal/units"
)

// A repo has at most one of these files, so that a flag that is forgotten or
// added never starts an empty miner in the place of one with sectors.
const (
	sqliteFile = "miner.db"
	// postgresFile names the database that the repo was last run on.
	postgresFile = "postgres"
)

const importedSuffix = ".imported"

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func openSQLite(ctx context.Context, repoDir string) (*store.Store, error) {
	path, note := filepath.Join(repoDir, sqliteFile), filepath.Join(repoDir, postgresFile)
	if name, err := os.ReadFile(note); err == nil && !exists(path) {
		return nil, fmt.Errorf("this repo's state is in PostgreSQL, at %s: give --db or set SEALYARD_DB; to start empty instead, delete %s", units.Trim(string(name)), note)
	}
	return store.Open(ctx, path)
}

func notePostgres(repoDir string, db *store.Postgres) error {
	path, note := filepath.Join(repoDir, postgresFile), db.String()+"\n"
	if old, _ := os.ReadFile(path); string(old) == note {
		return nil // a restart should need no room on the disk
	}
	return renameio.WriteFile(path, []byte(note), 0o644)
}

// checkImport refuses to leave a repo's SQLite state behind, or to mix it with another's.
func checkImport(config Config, repoDir string, databaseIsNew bool) error {
	path := filepath.Join(repoDir, sqliteFile)
	switch {
	case !exists(path) && config.Import && databaseIsNew:
		return fmt.Errorf("--db-import: there is no %s to copy; check --repo", path)
	case !exists(path):
		return nil
	case !databaseIsNew:
		return fmt.Errorf("both %s and PostgreSQL at %s have a miner's state: use a new --repo for a standby, or an empty database with --db-import", path, config.DB)
	case !config.Import:
		return fmt.Errorf("this repo has its state in %s: add --db-import to copy it into PostgreSQL, or use a new --repo", path)
	}
	return nil
}

// importSQLite copies the repo's state, if it has any, and keeps the file under another name.
func importSQLite(ctx context.Context, repoDir string, into *store.Store) error {
	path := filepath.Join(repoDir, sqliteFile)
	if !exists(path) {
		return nil
	}
	from, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	if err := errors.Join(into.Import(ctx, from), from.Close()); err != nil {
		return fmt.Errorf("importing %s: %w", path, err)
	}
	if err := os.Rename(path, path+importedSuffix); err != nil {
		return err
	}
	log.Infow("state copied into PostgreSQL", "old file", path+importedSuffix)
	return storage.Sync(repoDir)
}
