package miner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/backup"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/miner/watermark"
	"github.com/sealyard/sealyard/internal/osfile"
)

// A Restoration is what Restore has done.
type Restoration struct {
	backup.Manifest
	Acceptance
	// Paths are the miner's own, as the repo now lists them. LeftOut is the old repo's directory, if that is no longer a path.
	Paths   []string
	LeftOut string
}

// Restore gives a repo the database and the settings of a backup. The repo may be new, and must have no database.
// The database gets its name last, so a restore that was cut off can be repeated. Of the config it needs Repo and Shared.
func Restore(ctx context.Context, config Config, from io.Reader) (r Restoration, err error) {
	if config.Repo, err = filepath.Abs(config.Repo); err != nil {
		return r, err
	}
	if err := os.MkdirAll(filepath.Join(config.Repo, "tmp"), 0o700); err != nil {
		return r, err
	}
	unlock, err := repo.Lock(config.Repo)
	if err != nil {
		return r, err
	}
	defer unlock()
	target := filepath.Join(config.Repo, sqliteFile)
	if osfile.Exists(target) {
		return r, fmt.Errorf("%s exists, and a restore replaces nothing: move it away, or give a new --repo", target)
	}
	dir, err := os.MkdirTemp(filepath.Join(config.Repo, "tmp"), child.ScratchPrefix+"restore-")
	if err != nil {
		return r, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // a miner's start deletes what stays
	if r.Manifest, err = backup.Unpack(from, dir); err != nil {
		return r, err
	}
	if err := r.fitToRepo(ctx, config, dir); err != nil {
		return r, err
	}
	if osfile.Exists(target + db.WALSuffix) {
		if r.MovedWAL, err = moveWAL(target); err != nil {
			return r, err
		}
	}
	if err := os.Rename(filepath.Join(dir, backup.DatabaseFile), target); err != nil {
		return r, err
	}
	return r, paths.Sync(config.Repo)
}

// fitToRepo treats the unpacked database as one that has gone back, whether or not a watermark shows that.
func (r *Restoration) fitToRepo(ctx context.Context, config Config, unpacked string) (err error) {
	database, err := db.Open(ctx, filepath.Join(unpacked, backup.DatabaseFile))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	places, err := database.Places(ctx)
	if err != nil {
		return err
	}
	// On SQLite the repo lists the paths. A later --db-import lists them anew.
	if err := database.SetPlaces(ctx, nil); err != nil {
		return err
	}
	if err := checkSameMiner(ctx, config, database); err != nil {
		return err
	}
	if err := r.restoreSettings(config.Repo, unpacked, places); err != nil {
		return err
	}
	finding, err := watermark.Examine(ctx, config.dirs(config.Repo), database.Preview)
	if err != nil {
		return err
	}
	if err := releaseShared(finding); err != nil {
		return err
	}
	r.Acceptance.Acceptance, err = finding.Accept(ctx, database)
	return err
}

// checkSameMiner keeps a backup out of a repo that is another daemon's.
func checkSameMiner(ctx context.Context, config Config, database *db.Store) error {
	has := func(name string) bool { return osfile.Exists(filepath.Join(config.Repo, name)) }
	if has("calls") && !has(stagingDir) && !has(repo.PostgresFile) {
		return fmt.Errorf("%s is a worker's repo: give another --repo", config.Repo)
	}
	finding, err := watermark.Examine(ctx, config.dirs(config.Repo), database.Preview)
	if err != nil || finding.OtherMiner() == "" {
		return err
	}
	return fmt.Errorf("the backup is of %s, and %s: check the file, or give a new --repo", describeIdentity(*cmp.Or(finding.Database.Identity, &db.Identity{})), finding.OtherMiner())
}

// restoreSettings leaves the files that the repo has, which are no older than the backup's.
func (r *Restoration) restoreSettings(repoDir, unpacked string, places []db.Place) (err error) {
	if r.Paths, err = paths.ReadRepoConfig(repoDir); errors.Is(err, fs.ErrNotExist) {
		err = r.restorePaths(repoDir, unpacked, places)
	}
	if err != nil {
		return err
	}
	for _, name := range backup.RepoFiles {
		if from, to := filepath.Join(unpacked, name), filepath.Join(repoDir, name); osfile.Exists(from) && !osfile.Exists(to) {
			if err := os.Rename(from, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// restorePaths lists the backup's paths and, as a first run would, the repo. A directory
// that has lost the old repo's files gets a new ID, so that they count as out of reach.
func (r *Restoration) restorePaths(repoDir, unpacked string, places []db.Place) error {
	listed, err := paths.ReadRepoConfig(unpacked)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, place := range places {
		if place.Kind == db.PlacePath && !slices.Contains(listed, place.Dir) {
			listed = append(listed, place.Dir)
		}
	}
	if at := slices.Index(listed, r.Repo); at >= 0 {
		old, own := idIn(r.Repo, db.PlacePath), idIn(repoDir, db.PlacePath)
		if old == "" || old == own { // it is gone, or this repo is its copy
			listed = slices.Delete(listed, at, at+1)
		}
		if old == "" && own == "" {
			r.LeftOut = r.Repo
		}
		if own == "" {
			if err := paths.InitPath(repoDir, firstPath); err != nil {
				return err
			}
		}
		listed = append(listed, repoDir)
	}
	r.Paths = listed
	return paths.WriteRepoConfig(repoDir, listed)
}
