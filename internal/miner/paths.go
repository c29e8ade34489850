package miner

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

// mountPoll is how often a path that is out of reach is looked for.
const mountPoll = 2 * time.Second

// A pathKeeper changes the set of the miner's own paths.
type pathKeeper interface {
	Attach(ctx context.Context, dir string) error
	Detach(ctx context.Context, dir string) error
}

// recordedPaths keeps the database told of the paths, for the next miner.
type recordedPaths struct {
	local *paths.Local

	// mu is never held across I/O on a path.
	mu sync.Mutex
	*places
}

// keep attaches the missing paths as they appear, until ctx ends, and calls attached after each.
func (p *places) keep(ctx context.Context, local *paths.Local, attached func()) pathKeeper {
	if p.db == nil {
		return local
	}
	r := &recordedPaths{local: local, places: p}
	for _, path := range slices.Clone(p.missing) {
		go r.awaitMount(ctx, path, attached)
	}
	return r
}

func (r *recordedPaths) awaitMount(ctx context.Context, path db.Place, attached func()) {
	for ticks := time.Tick(mountPoll); r.isMissing(path); {
		if inReach(path) && r.Attach(ctx, path.Dir) == nil {
			log.Infow("a missing path is back", "path", path.Dir)
			attached()
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (r *recordedPaths) isMissing(path db.Place) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.missing, path)
}

// missingPaths are those that the database lists, and this box has not found.
func missingPaths(keeper pathKeeper) (ids []storiface.PathID) {
	r, recorded := keeper.(*recordedPaths)
	if !recorded {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range r.missing {
		ids = append(ids, storiface.PathID(path.ID))
	}
	return ids
}

func (r *recordedPaths) Attach(ctx context.Context, dir string) error {
	if err := r.local.Attach(ctx, dir); err != nil {
		return err
	}
	warnOfUnsharedPath(dir)
	return r.record(ctx)
}

// Detach also gives up a path that is missing.
func (r *recordedPaths) Detach(ctx context.Context, dir string) error {
	if !r.giveUp(filepath.Clean(dir)) {
		if err := r.local.Detach(ctx, dir); err != nil {
			return err
		}
	}
	return r.record(ctx)
}

func (r *recordedPaths) giveUp(dir string) (wasMissing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.missing)
	r.missing = slices.DeleteFunc(r.missing, func(p db.Place) bool { return p.Dir == dir })
	return len(r.missing) < before
}

func (r *recordedPaths) record(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A path that went away while the miner was starting is still the miner's.
	awaited, attached := r.local.Awaited(), r.local.Dirs()
	r.found = slices.DeleteFunc(r.found, func(p db.Place) bool {
		return awaited[p.Dir] == "" || attached[storiface.PathID(p.ID)] != ""
	})
	for id, dir := range attached {
		r.found = append(r.found, db.Place{ID: string(id), Kind: db.PlacePath, Dir: dir})
		r.missing = slices.DeleteFunc(r.missing, func(p db.Place) bool { return p.ID == string(id) })
	}
	// The change is made, so a caller who has gone must not keep it from the database.
	return r.save(context.WithoutCancel(ctx))
}

// localFilesystems are those that no other box can mount, unless this one exports them.
var localFilesystems = map[uint32]string{
	unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "XFS", unix.BTRFS_SUPER_MAGIC: "Btrfs", unix.F2FS_SUPER_MAGIC: "F2FS",
	unix.TMPFS_MAGIC: "tmpfs", unix.OVERLAYFS_SUPER_MAGIC: "overlayfs", 0x2fc12fc1: "ZFS",
}

func warnOfUnsharedPath(dir string) {
	warnIfUnshared(dir, "a path of the miner's", "attach one on shared storage, and move its sectors there")
}

func warnIfUnshared(dir, what, remedy string) {
	stat, err := paths.Read(dir, func(dir string) (stat unix.Statfs_t, err error) {
		err = unix.Statfs(dir, &stat)
		return stat, err
	})
	if err != nil {
		return // whoever uses the directory says what is wrong with it
	}
	if name, local := localFilesystems[uint32(stat.Type)]; local {
		log.Warnw(what+" is not on shared storage, and would be lost with this box: "+remedy, "dir", dir, "file system", name)
	}
}
