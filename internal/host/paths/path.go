package paths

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
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// A localPath is a path that this host has mounted.
type localPath struct {
	id    storiface.PathID
	dir   string
	mount *mount
	usage usage

	// announcing orders the path's attaching and detaching.
	announcing sync.Mutex
	// evicting lets one caller at a time make room.
	evicting sync.Mutex
	// deleting is held while a partial or a file in the trash is deleted or taken back into use.
	deleting sync.Mutex
	// unprepared, until prepare has succeeded, is why the path cannot be used.
	unprepared atomic.Pointer[pathFault]
	// unannounced is set while the index has the path only as failing, because it was away when it was announced.
	unannounced  atomic.Bool
	writeFailure atomic.Pointer[writeFailure]
	// logged is a condition.
	logged atomic.Int32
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
	kept         map[sectorfile.ID]*keptRoom
	// everReserved adds up the sizes of all reservations so far.
	everReserved int64
	// tasks counts those of this host that hold each file.
	tasks map[sectorfile.ID]int
}

// newPath does not touch the directory.
func newPath(dir string, config storiface.PathConfig) *localPath {
	p := &localPath{
		id: config.ID, dir: dir, mount: mountAt(dir), settings: config,
		reporting: semaphore.NewWeighted(1), reservations: map[*reservation]struct{}{}, tasks: map[sectorfile.ID]int{},
		kept: map[sectorfile.ID]*keptRoom{},
	}
	p.usage = newUsage(p)
	p.filesystem.Store(&filesystem{id: dir}) // which no other path shares
	p.unprepared.Store(&pathFault{fmt.Errorf("%s has not been read yet", dir)})
	return p
}

func (p *localPath) locateFilesystem() error {
	disk, err := findFilesystem(p.dir, p.filesystem.Load())
	if err == nil {
		p.filesystem.Store(disk)
	}
	return err
}

func (p *localPath) config() storiface.PathConfig {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.settings
}

// reload takes up edits to sectorstore.json.
func (p *localPath) reload(read func(dir string) (storiface.PathConfig, error)) error {
	config, err := read(p.dir)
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
		return pathFault{fmt.Errorf("%s is not mounted, or cannot be read: %w", p.dir, err)}
	}
	return p.checkID(cleanID(stored.ID))
}

// checkInReach is checkMounted for a caller who must not hang with the mount.
func (p *localPath) checkInReach() error { return p.ask(slowLimit, p.checkMounted) }

// ask is look for a question whose answer is an error or none.
func (p *localPath) ask(limit time.Duration, check func() error) error {
	_, err := look(p.mount, limit, func() (struct{}, error) { return struct{}{}, check() })
	return err
}

// tidy runs work that frees space. A path that is silent goes without, until a later sweep.
func (p *localPath) tidy(ctx context.Context, work func(context.Context)) {
	_ = p.mount.attend(ctx, slowLimit, func(ctx context.Context) error { // the path's report tells of its silence
		work(ctx)
		return nil
	})
}

func (p *localPath) checkID(stored storiface.PathID) error {
	if stored != p.id {
		return pathFault{fmt.Errorf("%s is now path %q, not %s: detach it and attach it again", p.dir, stored, p.id)}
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

func (p *localPath) reserved() []*reservation { return p.ledger().open }

// isWriting reports whether a task or a transfer has yet to finish the file of this name.
func (p *localPath) isWriting(name string) bool {
	return slices.ContainsFunc(p.reserved(), func(r *reservation) bool { return r.unfinished && r.target == name })
}

// checkHolds returns nil if the path has a finished copy, and ErrAbsent if it is known to have none.
// It gives up on a mount that is silent for the limit.
func (p *localPath) checkHolds(file sectorfile.ID, limit time.Duration) error {
	name := file.In(p.dir)
	if p.isWriting(name) {
		return fmt.Errorf("%s is still being written on path %s", file, p.id)
	}
	return p.ask(limit, func() error {
		if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(p.checkMounted(), transfer.ErrAbsent)
		} else if err != nil {
			return p.checkMounted() // otherwise whoever reads the file says what is wrong with it
		}
		return nil
	})
}
