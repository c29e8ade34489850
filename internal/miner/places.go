package miner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	stagingDir = "staging"
	// stagingMarker lies beside stagingDir, and has the ID that the database knows it by.
	stagingMarker = "staging.id"
)

var firstPath = storiface.PathConfig{Weight: paths.DefaultWeight, CanStore: true}

// places are the directories with the miner's data, as this box finds them.
type places struct {
	// db is nil on SQLite, where the repo alone says where they are.
	db *db.Store
	// dataDir holds stagingDir. It is not staging's directory while that is out of reach.
	dataDir string
	staging db.Place
	// found and missing are the long-term paths.
	found, missing []db.Place
}

// idIn returns the ID that a directory claims for itself, or none if it has none or does not answer.
func idIn(dir string, kind db.PlaceKind) string {
	id, _ := paths.Read(dir, func(dir string) (string, error) {
		if kind == db.PlaceStaging {
			id, err := os.ReadFile(filepath.Join(dir, stagingMarker))
			return units.Trim(string(id)), err
		}
		config, err := paths.ReadPathConfig(dir)
		return string(config.ID), err
	})
	return id
}

func inReach(place db.Place) bool { return idIn(place.Dir, place.Kind) == place.ID }

// eachInReach looks at all places at once, so that dead mounts do not add up.
func eachInReach(places []db.Place) []bool {
	reached := make([]bool, len(places))
	var looks sync.WaitGroup
	for i, place := range places {
		looks.Go(func() { reached[i] = inReach(place) })
	}
	looks.Wait()
	return reached
}

// surveyPlaces looks for what the database has recorded, and warns of what it cannot find. It changes nothing.
func surveyPlaces(shared, repoDir string, recorded []db.Place) (*places, error) {
	p := &places{dataDir: cmp.Or(shared, repoDir)}
	reached := eachInReach(recorded)
	for i, place := range recorded {
		switch {
		case place.Kind == db.PlaceStaging:
			p.staging = place
		case reached[i]:
			p.found = append(p.found, place)
		default:
			p.missing = append(p.missing, place)
			log.Warnw("a path of the miner's is not shared with this box: its sectors are out of reach until it is mounted here", "path", place.Dir)
		}
	}

	switch {
	case p.staging.ID == "":
		return p, checkNothingStaged(repoDir, p.dataDir)
	case idIn(p.dataDir, db.PlaceStaging) == p.staging.ID:
	case !inReach(p.staging):
		log.Warnw("staged data is not shared with this box: sectors that need it will fail here until it is mounted and the miner restarted",
			"dir", filepath.Join(p.staging.Dir, stagingDir))
	case shared == "":
		p.dataDir = p.staging.Dir
	default:
		return p, checkNothingStaged(p.staging.Dir, shared)
	}
	return p, nil
}

// checkNothingStaged refuses a change of directory that would leave sectors without their data.
func checkNothingStaged(before, after string) error {
	left, _ := paths.Read(before, func(dir string) ([]os.DirEntry, error) { return os.ReadDir(filepath.Join(dir, stagingDir)) })
	if len(left) > 0 && before != after {
		return fmt.Errorf("%s has the data of sectors that are not sealed yet: with no miner running, move what is in it to %s",
			filepath.Join(before, stagingDir), filepath.Join(after, stagingDir))
	}
	return nil
}

// openPlaces leaves a repo whose storage.json can be opened.
func (m *miner) openPlaces(ctx context.Context) (*places, error) {
	repoDir := m.home.Dir
	if m.config.DB == nil {
		return &places{dataDir: repoDir}, paths.InitRepo(repoDir, &firstPath)
	}
	recorded, err := m.db.Places(ctx)
	if err != nil {
		return nil, err
	}
	p, err := surveyPlaces(m.config.Shared, repoDir, recorded)
	if err != nil {
		return nil, err
	}
	p.db = m.db
	if len(recorded) == 0 {
		if err := p.begin(repoDir); err != nil {
			return nil, err
		}
	}
	if len(recorded) == 0 || m.config.Shared != "" {
		if err := p.moveStaging(ctx); err != nil {
			return nil, err
		}
	}
	warnIfUnshared(p.dataDir, "staged data", "give --shared a directory on shared storage")
	for _, path := range p.found {
		warnOfUnsharedPath(path.Dir)
	}
	return p, p.listPaths(repoDir)
}

// begin finds the paths of a new database: the repo's, or else the data's directory.
func (p *places) begin(repoDir string) error {
	if p.dataDir != repoDir && idIn(p.dataDir, db.PlaceStaging) != "" {
		return fmt.Errorf("%s belongs to a miner with another database: check --db and --shared, or delete its %s if that miner is gone", p.dataDir, stagingMarker)
	}
	dirs, err := paths.ReadRepoConfig(repoDir)
	if errors.Is(err, fs.ErrNotExist) {
		dirs, err = []string{p.dataDir}, nil
		if idIn(p.dataDir, db.PlacePath) == "" {
			err = paths.InitPath(p.dataDir, firstPath)
		}
	}
	if err != nil {
		return err
	}
	known := paths.KnownPaths(repoDir)
	configs, errs := paths.ReadEach(dirs, paths.ReadPathConfig)
	for i, dir := range dirs {
		switch {
		case configs[i].ID != "":
			p.found = append(p.found, db.Place{ID: string(configs[i].ID), Kind: db.PlacePath, Dir: dir})
		case known[dir].ID != "":
			p.missing = append(p.missing, db.Place{ID: string(known[dir].ID), Kind: db.PlacePath, Dir: dir})
			log.Warnw("a path of the miner's is out of reach until it is mounted", "path", dir, "error", errs[i])
		default:
			return fmt.Errorf("a new database must learn the ID of each path in storage.json: %w", errs[i])
		}
	}
	return nil
}

// moveStaging records dataDir as the place of staged data.
func (p *places) moveStaging(ctx context.Context) error {
	marked := idIn(p.dataDir, db.PlaceStaging)
	p.staging = db.Place{ID: cmp.Or(marked, uuid.NewString()), Kind: db.PlaceStaging, Dir: p.dataDir}
	if err := os.MkdirAll(p.dataDir, 0o755); err != nil {
		return err
	}
	if err := p.save(ctx); err != nil || marked != "" {
		return err
	}
	return renameio.WriteFile(filepath.Join(p.dataDir, stagingMarker), []byte(p.staging.ID+"\n"), 0o644, renameio.WithTempDir(p.dataDir))
}

func (p *places) save(ctx context.Context) error {
	return p.db.SetPlaces(ctx, slices.Concat([]db.Place{p.staging}, p.found, p.missing))
}

// listPaths puts into storage.json just what the database has and this
// box finds, since another miner may have detached a path meanwhile.
func (p *places) listPaths(repoDir string) error {
	listed, unlisted := paths.ReadRepoConfig(repoDir) // a standby's repo has no such file
	var dirs []string
	for _, path := range p.found {
		dirs = append(dirs, path.Dir)
	}
	for _, dir := range listed {
		if !slices.Contains(dirs, dir) {
			log.Warnw("a path in storage.json is not attached: with --db the database lists the paths", "path", dir)
		}
	}
	if unlisted == nil && slices.Equal(listed, dirs) {
		return nil
	}
	return paths.WriteRepoConfig(repoDir, dirs)
}
