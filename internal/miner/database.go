package miner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/osfile"
)

// A repo has at most one of sqliteFile and repo.PostgresFile, so that a flag that is
// forgotten or added never starts an empty miner in the place of one with sectors.
const sqliteFile = "miner.db"

const importedSuffix = ".imported"

func openSQLite(ctx context.Context, config Config, repoDir string) (*db.Store, error) {
	source, err := config.source(repoDir)
	if err != nil {
		return nil, err
	}
	finding, err := source.check(ctx)
	if err != nil {
		return nil, err
	}
	if err := config.backUpIfOutdated(ctx, repoDir, finding.Database); err != nil {
		return nil, err
	}
	return source.open(ctx)
}

func notePostgres(repoDir string, database *db.Postgres) error {
	path, note := filepath.Join(repoDir, repo.PostgresFile), database.String()+"\n"
	if old, _ := os.ReadFile(path); string(old) == note {
		return nil // a restart should need no room on the disk
	}
	return renameio.WriteFile(path, []byte(note), 0o644)
}

// checkImport refuses to leave a repo's SQLite state behind, or to mix it with another's.
func checkImport(ctx context.Context, config Config, repoDir string, target db.Preview) error {
	path, databaseIsNew := filepath.Join(repoDir, sqliteFile), target.Identity == nil
	switch {
	case !osfile.Exists(path) && config.Import && databaseIsNew:
		return fmt.Errorf("--db-import: there is no %s to copy; check --repo", path)
	case !osfile.Exists(path):
		return nil
	case !databaseIsNew && config.Import && importWasCutOff(ctx, repoDir, target):
		return nil
	case !databaseIsNew:
		return fmt.Errorf("both %s and PostgreSQL at %s have a miner's state: use a new --repo for a standby, or an empty database with --db-import", path, config.DB)
	case !config.Import:
		return fmt.Errorf("this repo has its state in %s: add --db-import to copy it into PostgreSQL, or use a new --repo", path)
	}
	return nil
}

// importWasCutOff reports whether a miner died between copying the repo's state and renaming its file.
func importWasCutOff(ctx context.Context, repoDir string, target db.Preview) bool {
	path := filepath.Join(repoDir, sqliteFile)
	file, err := db.PreviewFile(ctx, path)
	return err == nil && target.Identity != nil && !osfile.Exists(path+importedSuffix) &&
		file.Revision.Miner == target.Revision.Miner && file.Revision.Number <= target.Revision.Number
}

// importSQLite copies the repo's state, if it has any, and keeps the file under another name.
func importSQLite(ctx context.Context, repoDir string, into *db.Store) error {
	path := filepath.Join(repoDir, sqliteFile)
	if !osfile.Exists(path) {
		return nil
	}
	target, err := into.Preview(ctx)
	if err != nil {
		return err
	}
	if !importWasCutOff(ctx, repoDir, target) {
		from, err := db.Open(ctx, path)
		if err != nil {
			return err
		}
		if err := errors.Join(into.Import(ctx, from), from.Close()); err != nil {
			return fmt.Errorf("importing %s: %w", path, err)
		}
	}
	if err := os.Rename(path, path+importedSuffix); err != nil {
		return err
	}
	log.Infow("state copied into PostgreSQL", "old file", path+importedSuffix)
	return paths.Sync(repoDir)
}
