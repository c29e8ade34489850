package storage

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/hardware"
	"github.com/sealyard/sealyard/storiface"
)

// A localPath is a path that this host has mounted.
type localPath struct {
	id  storiface.PathID
	dir string

	// reporting keeps the path's reports to the index in the order of their measurement.
	reporting *semaphore.Weighted
	// unscanned is set while the index may lack some of the path's files.
	unscanned atomic.Bool
	// withdrawn is set once the path has been taken out of the index.
	withdrawn atomic.Bool
	// users counts the tasks and transfers that have files here.
	users atomic.Int64

	// mu is never held across I/O, which hangs on a dead network mount.
	mu           sync.Mutex
	settings     storiface.PathConfig
	reservations map[*reservation]struct{}
}

func openPath(dir string) (*localPath, error) {
	config, err := ReadPathConfig(dir)
	if err != nil {
		return nil, err
	}
	return &localPath{
		id: config.ID, dir: dir, settings: config,
		reporting: semaphore.NewWeighted(1), reservations: map[*reservation]struct{}{},
	}, nil
}

func (p *localPath) config() storiface.PathConfig {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.settings
}

// reload takes up edits to sectorstore.json.
func (p *localPath) reload() error {
	config, err := ReadPathConfig(p.dir)
	if err != nil {
		return err
	}
	if err := p.checkID(config.ID); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settings = config
	return nil
}

// checkMounted tells the path from the empty directory that is left when its
// disk goes away. It reads only the ID, so a slip in an edited setting does not
// take the path out of service.
func (p *localPath) checkMounted() error {
	var stored struct{ ID storiface.PathID }
	if err := readJSON(filepath.Join(p.dir, pathConfigName), &stored); err != nil {
		return fmt.Errorf("%s is not mounted, or cannot be read: %w", p.dir, err)
	}
	return p.checkID(cleanID(stored.ID))
}

func (p *localPath) checkID(stored storiface.PathID) error {
	if stored != p.id {
		return fmt.Errorf("%s is now path %q, not %s: detach it and attach it again", p.dir, stored, p.id)
	}
	return nil
}

func (p *localPath) reserved() []*reservation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.reservations))
}

// isWriting reports whether a task has yet to finish this file.
func (p *localPath) isWriting(file sectorFile) bool {
	return slices.ContainsFunc(p.reserved(), func(r *reservation) bool { return r.target == file.in(p.dir) })
}

func (p *localPath) stat() (storiface.FsStat, error) {
	var stat storiface.FsStat
	if err := p.checkMounted(); err != nil {
		return stat, err
	}
	// Reservations are measured first, so that what is written meanwhile counts
	// twice rather than not at all.
	for _, r := range p.reserved() {
		stat.Reserved += max(0, r.size-diskUsage(r.target))
	}
	capacity, free, err := hardware.FreeDisk(p.dir)
	if err != nil {
		return storiface.FsStat{}, err
	}
	stat.Capacity, stat.FSAvailable = max(1, capacity), free
	if stat.Max = int64(p.config().MaxStorage); stat.Max > 0 {
		for _, fileType := range storiface.FTAll.Each() {
			stat.Used += dirUsage(filepath.Join(p.dir, fileType.String()))
		}
		free = min(free, stat.Max-stat.Used)
	}
	stat.Available = max(0, free-stat.Reserved)
	return stat, nil
}

func (p *localPath) health() storiface.HealthReport {
	stat, err := p.stat()
	if err != nil {
		return storiface.HealthReport{Stat: storiface.FsStat{Capacity: 1}, Err: err.Error()}
	}
	return storiface.HealthReport{Stat: stat}
}
