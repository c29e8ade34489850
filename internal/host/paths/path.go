package paths

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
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
	// reportedFailing is set from a failure until the index has heard that it is over.
	reportedFailing atomic.Bool
	// undeclared, unless nil, is the rest of a scan that was cut short.
	undeclared atomic.Pointer[[]storiface.Decl]
	// withdrawn is set once the path has been taken out of the index.
	withdrawn atomic.Bool
	// users counts the tasks and transfers that have files here.
	users atomic.Int64
	// confirmedSignatures has the names of those that a probe has shown to be true.
	confirmedSignatures sync.Map
	// filesystem is as last measured.
	filesystem atomic.Pointer[filesystem]

	// mu is never held across I/O, which hangs on a dead network mount.
	mu           sync.Mutex
	settings     storiface.PathConfig
	reservations map[*reservation]struct{}
	// tasks counts those of this host that hold each file.
	tasks map[sectorfile.ID]int
}

func openPath(dir string) (*localPath, error) {
	config, err := ReadPathConfig(dir)
	if err != nil {
		return nil, err
	}
	disk, err := findFilesystem(dir, nil)
	if err != nil {
		return nil, err
	}
	p := &localPath{
		id: config.ID, dir: dir, settings: config,
		reporting: semaphore.NewWeighted(1), reservations: map[*reservation]struct{}{}, tasks: map[sectorfile.ID]int{},
	}
	p.filesystem.Store(disk)
	return p, nil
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

// markUnscanned has the path's files declared again at its next report.
func (p *localPath) markUnscanned() {
	p.undeclared.Store(nil)
	p.unscanned.Store(true)
}

func (p *localPath) countTask(file sectorfile.ID, change int) {
	p.users.Add(int64(change))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tasks[file] += change
	if p.tasks[file] == 0 {
		delete(p.tasks, file)
	}
}

// checkUnused fails while a task of this host holds a file under Lotus's name.
func (p *localPath) checkUnused(file sectorfile.ID) error {
	p.mu.Lock()
	held := p.tasks[file] > 0
	p.mu.Unlock()
	if held && !absent(file.In(p.dir)) {
		return fmt.Errorf("a task is using %s on path %s", file, p.id)
	}
	return nil
}

func (p *localPath) reserved() []*reservation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.reservations))
}

// isWriting reports whether a task or a transfer has yet to finish the file of this name.
func (p *localPath) isWriting(name string) bool {
	return slices.ContainsFunc(p.reserved(), func(r *reservation) bool { return r.unfinished && r.target == name })
}

// checkHolds returns nil if the path has a finished copy, and errAbsent if it is known to have none.
func (p *localPath) checkHolds(file sectorfile.ID) error {
	name := file.In(p.dir)
	if p.isWriting(name) {
		return fmt.Errorf("%s is still being written on path %s", file, p.id)
	}
	if absent(name) {
		return cmp.Or(p.checkMounted(), transfer.ErrAbsent)
	}
	return nil
}
