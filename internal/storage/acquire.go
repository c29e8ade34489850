package storage

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Files are a sector's files, held for one task. The task calls Commit if it
// succeeds, and Release in any case.
type Files struct {
	local   *Local
	sector  abi.SectorID
	paths   map[storiface.SectorFileType]*localPath
	created map[storiface.SectorFileType]*reservation
	unlock  func()

	committed bool
	released  sync.Once
}

// Acquire readies a task's files. The existing ones are moved here if need be.
// Those to create get room on a sealing path and start absent, and nothing else
// on this host can fetch or create them until Release.
func (l *Local) Acquire(ctx context.Context, ref storiface.SectorRef, existing, create storiface.SectorFileType) (*Files, error) {
	if existing.Has(create) {
		return nil, fmt.Errorf("%s cannot both exist and be created", existing&create)
	}
	size, err := ref.ProofType.SectorSize()
	if err := cmp.Or(err, checkTypes(create)); err != nil {
		return nil, err
	}
	paths, err := l.fetch(ctx, ref, existing, storiface.PathSealing, storiface.AcquireMove)
	if err != nil {
		return nil, err
	}
	unlock, err := l.writers.lock(ctx, ref.ID, storiface.FTNone, create)
	if err != nil {
		return nil, err
	}
	for _, p := range paths {
		p.users.Add(1)
	}
	files := &Files{local: l, sector: ref.ID, paths: paths, created: map[storiface.SectorFileType]*reservation{}, unlock: unlock}
	for _, fileType := range create.Each() {
		if err := files.makeRoom(ctx, sectorFile{ref.ID, fileType}, size); err != nil {
			files.Release()
			return nil, err
		}
	}
	return files, nil
}

func (f *Files) makeRoom(ctx context.Context, file sectorFile, size abi.SectorSize) error {
	// What an earlier attempt left may be the very room that is needed. A copy
	// that cannot be deleted matters only if it is in the way.
	if err := f.local.remove(ctx, file, nil); err != nil {
		log.Warnw("cannot remove an earlier copy", "file", file.String(), "error", err)
	}
	r, err := f.local.reserve(spaceRequest{file: file, sectorSize: size, kind: storiface.PathSealing})
	if err != nil {
		return err
	}
	r.path.users.Add(1)
	f.paths[file.fileType], f.created[file.fileType] = r.path, r
	return os.RemoveAll(r.target)
}

// Path is the name of one file, or empty if it was not acquired.
func (f *Files) Path(fileType storiface.SectorFileType) string {
	if p := f.paths[fileType]; p != nil {
		return sectorFile{f.sector, fileType}.in(p.dir)
	}
	return ""
}

// Commit makes the files durable, and then declares the created ones as
// primary. If the miner cannot be reached, it can be called again.
func (f *Files) Commit(ctx context.Context) error {
	for fileType := range f.paths {
		name := f.Path(fileType)
		if err := cmp.Or(syncTree(name), syncParents(name)); err != nil {
			return fmt.Errorf("syncing the %s file: %w", fileType, err)
		}
	}
	for fileType, r := range f.created {
		r.free()
		if err := f.local.declare(ctx, r.path, sectorFile{f.sector, fileType}, true); err != nil {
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
					return f.local.drop(ctx, r.path, sectorFile{f.sector, fileType})
				})
			}
			r.free()
		}
		for _, p := range f.paths {
			p.users.Add(-1)
		}
		f.unlock()
		f.local.tidy(ctx, f.local.ReportHealth)
	})
}
