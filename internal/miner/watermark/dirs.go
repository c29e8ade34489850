package watermark

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
)

const (
	// ownDirFile is the watermark in an own directory: the miner's repo or its --shared, which no other miner uses.
	ownDirFile = "watermark.json"
	// stagingDir, in an own directory, has a directory of uploads for each sector that is not sealed yet.
	stagingDir = "staging"
)

// pathFile is the watermark on a path. It has its miner's name, since a path can pass from one miner to another.
func pathFile(dir, miner string) string { return filepath.Join(dir, "watermark-"+miner+".json") }

// Dirs are the directories that a miner was told of. The others follow from them and from its database.
type Dirs struct {
	Repo string
	// Shared is empty unless --shared was given.
	Shared string
}

// sharedDir is where a miner on this database stages its data. It is empty on SQLite.
func (d Dirs) sharedDir(database db.Preview) string {
	for _, place := range database.Places {
		if place.Kind == db.PlaceStaging && d.Shared == "" {
			return place.Dir
		}
	}
	return d.Shared
}

// ownDirs lists the repo, and then each other directory once.
func (d Dirs) ownDirs(others ...string) []string {
	ownDirs := []string{d.Repo}
	for _, dir := range others {
		if dir != "" && !slices.Contains(ownDirs, dir) {
			ownDirs = append(ownDirs, dir)
		}
	}
	return ownDirs
}

// paths lists the miner's own paths, by the repo's word and the database's.
func (d Dirs) paths(places []db.Place) []string {
	dirs, _ := paths.ReadRepoConfig(d.Repo) // whoever opens the paths says what is wrong with it
	for _, place := range places {
		if place.Kind == db.PlacePath && !slices.Contains(dirs, place.Dir) {
			dirs = append(dirs, place.Dir)
		}
	}
	return dirs
}

// isMounted tells an own directory from its empty mount point.
func (d Dirs) isMounted(ownDir string) bool {
	if ownDir == d.Repo {
		return true
	}
	_, err := paths.Read(ownDir, func(dir string) (os.FileInfo, error) { return os.Stat(filepath.Join(dir, stagingDir)) })
	return err == nil
}

// isWritable tells a path from its empty mount point, and from one that is attached only to be read.
func isWritable(path string) bool {
	config, err := paths.Read(path, paths.ReadPathConfig)
	return err == nil && (config.CanSeal || config.CanStore)
}
