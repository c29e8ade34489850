package storage

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Files are a sector's files, held for one task. The task calls Commit if it
// succeeds, and Release in any case.
type Files struct {
	local            *Local
	ref              storiface.SectorRef
	paths            map[storiface.SectorFileType]*localPath
	created, growing map[storiface.SectorFileType]*reservation
	scratch          *reservation
	unlock           func()

	committed bool
	released  sync.Once
}

func (l *Local) newFiles(ref storiface.SectorRef, size abi.SectorSize, existing map[storiface.SectorFileType]*localPath, grow storiface.SectorFileType, unlock func()) *Files {
	f := &Files{
		local: l, ref: ref, paths: existing, unlock: unlock,
		created: map[storiface.SectorFileType]*reservation{}, growing: map[storiface.SectorFileType]*reservation{},
	}
	l.allocating.Lock()
	defer l.allocating.Unlock()
	for fileType, p := range existing {
		p.users.Add(1)
		// This is never refused: a sector in flight goes first, and may well need less.
		if grow.Has(fileType) {
			f.growing[fileType] = p.claim(f.Path(fileType), fileType.Space(size, storiface.PathSealing), false)
			l.evict(p)
		}
	}
	return f
}

// Path is the name of one file, or empty if it was not acquired.
func (f *Files) Path(fileType storiface.SectorFileType) string {
	if p := f.paths[fileType]; p != nil {
		return sectorFile{f.ref.ID, fileType}.in(p.dir)
	}
	return ""
}

// Scratch is the name of the scratch directory, or empty if none was asked for.
func (f *Files) Scratch() string {
	if f.scratch == nil {
		return ""
	}
	return f.scratch.target
}

// Commit makes the files durable, and then declares the created ones as
// primary. If the miner cannot be reached, it can be called again.
func (f *Files) Commit(ctx context.Context) error {
	for fileType := range f.paths {
		name := f.Path(fileType)
		if err := cmp.Or(syncTree(name), syncParents(name)); err != nil {
			return noteFull(fmt.Errorf("syncing the %s file: %w", fileType, err))
		}
	}
	for fileType, r := range f.created {
		r.free()
		if err := f.local.declare(ctx, r.path, sectorFile{f.ref.ID, fileType}, true); err != nil {
			return err
		}
	}
	f.committed = true
	return nil
}

// Release frees the reserved room, and deletes the created files unless they
// were committed. It may be called more than once.
func (f *Files) Release() {
	f.released.Do(func() {
		ctx := context.Background()
		for fileType, r := range f.created {
			if !f.committed {
				discard(r.target)
				f.local.tidy(ctx, func(ctx context.Context) error {
					return f.local.drop(ctx, r.path, sectorFile{f.ref.ID, fileType})
				})
			}
			r.free()
		}
		if f.scratch != nil {
			discard(f.scratch.target)
			f.scratch.free()
		}
		for _, r := range f.growing {
			r.free()
		}
		for _, p := range f.paths {
			p.users.Add(-1)
		}
		f.unlock()
		f.local.tidy(ctx, f.local.reportSpace)
	})
}
