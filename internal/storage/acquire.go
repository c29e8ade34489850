package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Needs are the files of a task. One that is on any path of this host is used where it is.
type Needs struct {
	// Move are files that the task may change: no other copy stays behind.
	Move storiface.SectorFileType
	// Copy are files that it only reads: their source stays the primary copy.
	Copy storiface.SectorFileType
	// Create are files that get room on a sealing path and start absent. Nothing
	// else on this host can fetch or create them until Release.
	Create storiface.SectorFileType
	// Grow are those of Move that the task adds to, as PC2 does to the cache.
	// Other work is kept out of the rest of their room.
	Grow storiface.SectorFileType
	// Scratch asks for a directory with the room of a cache, which Release deletes.
	Scratch bool
}

// Hold readies a task's files. See Missing and ErrNoSpace for the errors.
func (l *Local) Hold(ctx context.Context, ref storiface.SectorRef, needs Needs) (*Files, error) {
	if both := (needs.Move|needs.Copy)&needs.Create | needs.Move&needs.Copy; both != storiface.FTNone {
		return nil, fmt.Errorf("%s can only be one of moved, copied and created", both)
	}
	size, err := ref.ProofType.SectorSize()
	if err := cmp.Or(err, checkTypes(needs.Create)); err != nil {
		return nil, err
	}
	paths, err := l.fetch(ctx, ref, needs.Copy, storiface.PathSealing, false)
	if err != nil {
		return nil, err
	}
	moved, err := l.fetch(ctx, ref, needs.Move, storiface.PathSealing, true)
	if err != nil {
		return nil, err
	}
	maps.Copy(paths, moved)
	unlock, err := l.writers.lock(ctx, ref.ID, storiface.FTNone, needs.Create)
	if err != nil {
		return nil, err
	}
	files := l.newFiles(ref, size, paths, needs.Grow&needs.Move, unlock)
	for _, fileType := range needs.Create.Each() {
		if err := files.makeRoom(ctx, sectorFile{ref.ID, fileType}, size); err != nil {
			files.Release()
			return nil, noteFull(err)
		}
	}
	if needs.Scratch {
		if err := files.makeScratch(size); err != nil {
			files.Release()
			return nil, noteFull(err)
		}
	}
	return files, nil
}

// scratchSource stands for the source in the name of a scratch directory. It is
// staged like a download, so one that no task takes over is swept like a partial.
const scratchSource = "scratch"

func (f *Files) makeScratch(size abi.SectorSize) (err error) {
	f.scratch, err = f.local.reserve(spaceRequest{
		file: sectorFile{f.ref.ID, storiface.FTCache}, sectorSize: size, kind: storiface.PathSealing, download: true, source: scratchSource,
	})
	if err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(f.scratch.target), os.Mkdir(f.scratch.target, 0o755))
}

func (f *Files) makeRoom(ctx context.Context, file sectorFile, size abi.SectorSize) error {
	// What an earlier attempt left may be the very room that is needed. A copy
	// that cannot be deleted matters only if it is in the way. One where no task
	// writes may be the finished sector, if this call was given up before it began.
	stored := f.local.pathsWhere(func(p *localPath) bool { return !p.config().CanSeal })
	if err := f.local.remove(ctx, file, stored); err != nil {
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

// Held is what a later process needs to take Files over. It is stored as JSON.
type Held struct {
	Sector           storiface.SectorRef
	Paths            map[storiface.SectorFileType]storiface.PathID
	Created, Growing storiface.SectorFileType
	// ScratchPath has the directory named Scratch, if there is one.
	ScratchPath storiface.PathID `json:",omitempty"`
	Scratch     string           `json:",omitempty"`
}

// Held describes the files for Resume. A process that stops without calling Release leaves them as they are.
func (f *Files) Held() Held {
	held := Held{Sector: f.ref, Paths: map[storiface.SectorFileType]storiface.PathID{}}
	for fileType, p := range f.paths {
		held.Paths[fileType] = p.id
		if f.created[fileType] != nil {
			held.Created |= fileType
		}
		if f.growing[fileType] != nil {
			held.Growing |= fileType
		}
	}
	if f.scratch != nil {
		held.ScratchPath, held.Scratch = f.scratch.path.id, f.scratch.target
	}
	return held
}

// Resume takes over the files of a task that outlived the last process, as they
// are, with their locks and the rest of their room. It talks to nobody. Call it
// before Announce, which would declare the half-written ones.
func (l *Local) Resume(held Held) (*Files, error) {
	size, err := held.Sector.ProofType.SectorSize()
	if err != nil {
		return nil, err
	}
	existing, created := map[storiface.SectorFileType]*localPath{}, map[storiface.SectorFileType]*localPath{}
	for fileType, id := range held.Paths {
		p := l.path(id)
		switch {
		case p == nil:
			return nil, fmt.Errorf("path %s, which has the task's %s file, is no longer attached", id, fileType)
		case held.Created.Has(fileType):
			created[fileType] = p
		default:
			existing[fileType] = p
		}
	}
	unlock, _ := l.writers.try(held.Sector.ID, storiface.FTNone, held.Created)
	if unlock == nil {
		return nil, fmt.Errorf("another task is writing the %s of sector %d", held.Created, held.Sector.ID.Number)
	}
	files := l.newFiles(held.Sector, size, existing, held.Growing, unlock)
	for fileType, p := range created {
		p.users.Add(1)
		files.paths[fileType] = p
		files.created[fileType] = p.claim(files.Path(fileType), fileType.Space(size, storiface.PathSealing), true)
	}
	if p := l.path(held.ScratchPath); p != nil {
		files.scratch = p.claim(held.Scratch, storiface.FTCache.Space(size, storiface.PathSealing), true)
	}
	return files, nil
}
