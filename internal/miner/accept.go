package miner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/watermark"
)

// An Acceptance is what AcceptDatabase has done.
type Acceptance struct {
	// Problem is what was wrong with the database. If it is empty, nothing was done to the database.
	Problem string
	// MovedWAL is the new name of a write-ahead log that did not belong to the database.
	MovedWAL string
	watermark.Acceptance
}

// AcceptDatabase has the next Run go on with a database that it would refuse as
// old, empty or another miner's. Of the config it needs Repo, DB, Shared and Backups.
func AcceptDatabase(ctx context.Context, config Config) (a Acceptance, err error) {
	unlock, err := repo.Lock(config.Repo)
	if err != nil {
		return a, err
	}
	defer unlock()
	if config.Repo, err = filepath.Abs(config.Repo); err != nil {
		return a, err
	}

	source, err := config.source(config.Repo)
	if err != nil {
		return a, err
	}
	finding, err := source.examine(ctx)
	if config.DB == nil && errors.Is(err, db.ErrStrayWAL) {
		a.MovedWAL, err = moveWAL(source.name)
		if err == nil {
			finding, err = source.examine(ctx)
		}
	}
	if err != nil || finding.Problem == "" {
		return a, err
	}
	if config.DB != nil {
		if err := checkImport(ctx, config, config.Repo, finding.Database); err != nil {
			return a, err
		}
	}

	if err := config.backUpIfOutdated(ctx, config.Repo, finding.Database); err != nil {
		return a, err
	}
	database, err := source.open(ctx)
	if err != nil {
		return a, err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	// Another miner may have been in charge until now.
	source.preview = database.Preview
	if finding, err = source.examine(ctx); err != nil || finding.Problem == "" {
		return a, err
	}
	if err := releaseShared(finding); err != nil {
		return a, err
	}
	a.Problem = fmt.Sprintf("%s %s", source.name, finding)
	a.Acceptance, err = finding.Accept(ctx, database)
	return a, err
}

func moveWAL(database string) (string, error) {
	wal := database + db.WALSuffix
	moved := wal + ".kept-" + time.Now().Format("2006-01-02-150405")
	return moved, os.Rename(wal, moved)
}

// releaseShared lets a database that lists no directories take the shared one over.
func releaseShared(finding *watermark.Finding) error {
	if len(finding.Database.Places) > 0 || finding.Shared() == "" {
		return nil
	}
	if err := os.Remove(filepath.Join(finding.Shared(), stagingMarker)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
