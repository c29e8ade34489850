package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

// remountLimit is how long a task that has finished waits for a path that is away.
const remountLimit = 10 * time.Minute

// Files are a sector's files, held for one task. The task calls Commit if it
// succeeds, and Release in any case.
type Files struct {
	local            *Local
	call             uuid.UUID
	ref              storiface.SectorRef
	paths            map[storiface.SectorFileType]*localPath
	created, growing map[storiface.SectorFileType]*reservation
	// fences has those of the files that the task creates or changes.
	fences  map[storiface.SectorFileType]*fence
	scratch *reservation
	unlock  func()

	trimVersion sectorfile.Version

	committed bool
	released  sync.Once
}

func (l *Local) newFiles(call uuid.UUID, ref storiface.SectorRef, size abi.SectorSize, existing map[storiface.SectorFileType]*localPath, grow storiface.SectorFileType, unlock func()) *Files {
	f := &Files{
		local: l, call: call, ref: ref, paths: map[storiface.SectorFileType]*localPath{}, unlock: unlock,
		created: map[storiface.SectorFileType]*reservation{}, growing: map[storiface.SectorFileType]*reservation{},
		fences: map[storiface.SectorFileType]*fence{},
	}
	for fileType, p := range existing {
		f.use(fileType, p)
		// This is never refused: a sector in flight goes first, and may well need less.
		if grow.Has(fileType) {
			f.growing[fileType] = p.addReservation(f.file(fileType), f.file(fileType).In(p.dir), fileType.Space(size, storiface.PathSealing), false)
			l.makeRoomOn(p, 0)
		}
	}
	return f
}

func (f *Files) file(fileType storiface.SectorFileType) sectorfile.ID {
	return sectorfile.ID{Sector: f.ref.ID, Type: fileType}
}

// use keeps deletions away from a file, and its path attached, until Release.
func (f *Files) use(fileType storiface.SectorFileType, p *localPath) {
	f.paths[fileType] = p
	p.countTask(f.file(fileType), 1)
}

// Path is the name by which the task reaches one file, or empty if that was not acquired.
func (f *Files) Path(fileType storiface.SectorFileType) string {
	switch fence, p := f.fences[fileType], f.paths[fileType]; {
	case p == nil:
		return ""
	case fence != nil && (f.created[fileType] != nil || !absent(fence.private()) || fence.check() != nil):
		return fence.private()
	default:
		return f.file(fileType).In(p.dir)
	}
}

// realName is where a file's bytes are at present, without a link in between.
func (f *Files) realName(fileType storiface.SectorFileType) string {
	if fence := f.fences[fileType]; fence != nil && fence.hasOwnFile() {
		return fence.private()
	}
	return f.file(fileType).In(f.paths[fileType].dir)
}

// Scratch is the name of the scratch directory, or empty if none was asked for.
func (f *Files) Scratch() string {
	if f.scratch == nil {
		return ""
	}
	return f.scratch.target
}

// TrimVersion is the only version of the cache in Needs.Trim that the task may trim, or zero without one.
func (f *Files) TrimVersion() sectorfile.Version { return f.trimVersion }

// KeptChecksums reads some of the files for the checksums that Peers.KeptChecksum will give.
func (f *Files) KeptChecksums(ctx context.Context, types storiface.SectorFileType) (sums map[storiface.SectorFileType]string, err error) {
	err = f.whileMounted(ctx, func() error {
		sums, err = f.keptChecksums(ctx, types)
		return err
	})
	return sums, err
}

func (f *Files) keptChecksums(ctx context.Context, types storiface.SectorFileType) (sums map[storiface.SectorFileType]string, err error) {
	if err := f.checkFences(); err != nil {
		return nil, err
	}
	sums = map[storiface.SectorFileType]string{}
	for _, fileType := range types.Each() {
		if sums[fileType], err = transfer.LocalKeptChecksum(ctx, f.file(fileType), f.realName(fileType)); err != nil {
			return nil, fmt.Errorf("reading the %s file back: %w", fileType, err)
		}
	}
	return sums, nil
}

func (f *Files) checkFences() error {
	for _, fence := range f.fences {
		if err := fence.check(); err != nil {
			return err
		}
	}
	return nil
}

// Commit makes the files durable, gives the created ones Lotus's names, and
// declares those as primary. If the miner cannot be reached, it can be called again.
func (f *Files) Commit(ctx context.Context) error {
	return f.whileMounted(ctx, func() error { return f.commit(ctx) })
}

// whileMounted runs a step that can be repeated. If it fails while a path is away, it runs
// again once the path is back, since the files may have taken hours to make.
func (f *Files) whileMounted(ctx context.Context, step func() error) error {
	err := f.Blame(step())
	if !errors.Is(err, errPathAway) {
		return err
	}
	log.Warnw("a finished task waits for its path", "sector", f.ref.ID.Number, "at most", remountLimit, "error", err)
	waiting, cancel := context.WithTimeout(ctx, remountLimit)
	defer cancel()
	isAway := func(p *localPath) bool { return p.checkInReach() != nil }
	if !timing.Await(waiting, time.Second, func() bool { return !slices.ContainsFunc(f.usedPaths(), isAway) }) {
		return err
	}
	return f.Blame(step())
}

// Blame returns a task's failure as it is, unless one of its paths is away. The failure is then
// the path's: it is not held against the sector, and names no file as damaged. Call it before Release.
func (f *Files) Blame(failure error) error { return blamePaths(failure, f.usedPaths()...) }

func (f *Files) usedPaths() []*localPath {
	used := slices.Collect(maps.Values(f.paths))
	if f.scratch != nil {
		used = append(used, f.scratch.path)
	}
	return used
}

func (f *Files) commit(ctx context.Context) error {
	if err := f.checkFences(); err != nil {
		return err
	}
	for fileType := range f.paths {
		name := f.realName(fileType)
		if err := cmp.Or(syncTree(name), syncParents(name)); err != nil {
			return noteFull(fmt.Errorf("syncing the %s file: %w", fileType, err))
		}
	}
	// A reservation would count its file as unwritten once that has another name.
	for _, r := range f.created {
		if f.fences[r.file.Type] != nil {
			r.freeKeeping(f.local.roomToKeep(r))
		}
	}
	for fileType, fence := range f.fences {
		if err := f.publish(ctx, fence); err != nil {
			return noteFull(fmt.Errorf("naming the %s file: %w", fileType, err))
		}
	}
	for fileType, r := range f.created {
		r.free()
		if err := f.local.declare(ctx, r.path, f.file(fileType), true); err != nil {
			return err
		}
	}
	if f.growing[storiface.FTCache] != nil {
		for fileType, p := range f.paths {
			p.stopKeeping(f.file(fileType))
		}
	}
	f.committed = true
	return nil
}

// publish has nothing to do for a file that was changed in place, or that an earlier Commit has named.
func (f *Files) publish(ctx context.Context, fence *fence) error {
	if !fence.hasOwnFile() {
		return fence.check()
	}
	if err := f.local.checkMayCount(ctx, fence.callID()); err != nil {
		return err
	}
	// An external PC2 may put a new file in the place of the link.
	if f.created[fence.file.Type] == nil {
		why := transfer.Removal{Reason: "its task has written it anew", Survivor: transfer.CopyOn(fence.path.id, fence.file.Type)}
		if err := fence.clear(why); err != nil {
			return err
		}
	}
	if err := fence.dropReceipts(); err != nil {
		return err
	}
	return fence.publish()
}

// Release frees the reserved room, and deletes what is private to the task. A file
// that has Lotus's name is never the task's to delete. It may be called more than once.
func (f *Files) Release() {
	f.released.Do(func() {
		for fileType, fence := range f.fences {
			if f.created[fileType] != nil && !f.committed && !fence.hasOwnFile() && !absent(fence.public()) {
				fence.keepUntilDeclared()
			} else {
				fence.lower()
			}
		}
		for fileType, r := range f.created {
			r.free()
			if f.fences[fileType] == nil && !f.committed {
				r.path.markUnscanned() // an older release made it under Lotus's name, so the miner must judge it
			}
		}
		if f.scratch != nil {
			discard(f.scratch.target)
			f.scratch.free()
		}
		for _, r := range f.growing {
			r.free()
		}
		for fileType, p := range f.paths {
			p.noteChanged(f.file(fileType).In(p.dir))
			p.countTask(f.file(fileType), -1)
		}
		f.unlock()
		f.local.tellIndex(context.Background(), f.local.reportSpace)
	})
}
