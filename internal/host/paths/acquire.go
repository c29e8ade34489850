package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// Needs are the files of a task. One that is on any path of this host is used where it is.
type Needs struct {
	// Move are files that the task may change: no other copy stays behind.
	Move storiface.SectorFileType
	// Copy are files that it only reads: their source stays the primary copy.
	Copy storiface.SectorFileType
	// Create are files that get room on a sealing path and start absent, under a private
	// name. Nothing else on this host can fetch or create them until Release.
	Create storiface.SectorFileType
	// Change are those of Move that the task writes to in place.
	Change storiface.SectorFileType
	// Grow are those of Move that the task adds to, as PC2 does to the cache.
	// Other work is kept out of the rest of their room.
	Grow storiface.SectorFileType
	// Trim is the cache, if any among Move, from which the task deletes layers. It gets no
	// fence, which a full disk has no room for: the task must check Files.TrimVersion instead.
	Trim storiface.SectorFileType
	// SpareLayers lets the cache in Create start with the whole layers that an earlier call
	// has left. They may be damaged or another replica's, so the task must check them. Commit drops their receipts.
	SpareLayers bool
	// Scratch asks for a directory with the room of a cache, which Release deletes.
	Scratch bool
}

// Hold readies the files of a call's task. See Missing, ForeignError, ErrGivenUp and ErrNoSpace for the errors.
func (l *Local) Hold(ctx context.Context, call uuid.UUID, ref storiface.SectorRef, needs Needs) (*Files, error) {
	if both := (needs.Move|needs.Copy)&needs.Create | needs.Move&needs.Copy; both != storiface.FTNone {
		return nil, fmt.Errorf("%s can only be one of moved, copied and created", both)
	}
	size, err := ref.ProofType.SectorSize()
	if err := cmp.Or(err, sectorfile.CheckTypes(needs.Create)); err != nil {
		return nil, err
	}
	paths, err := l.fetch(ctx, call, ref, needs.Copy, storiface.PathSealing, false)
	if err != nil {
		return nil, err
	}
	moved, err := l.fetch(ctx, call, ref, needs.Move, storiface.PathSealing, true)
	if err != nil {
		return nil, err
	}
	maps.Copy(paths, moved)
	unlock, err := l.writers.Lock(ctx, ref.ID, storiface.FTNone, needs.Create)
	if err != nil {
		return nil, err
	}
	files := l.newFiles(call, ref, size, paths, needs.Grow&needs.Move, unlock)
	if err := files.prepare(ctx, needs, size); err != nil {
		err = files.Blame(err)
		files.Release()
		return nil, noteFull(err)
	}
	l.reportReserved(ctx, slices.Concat(slices.Collect(maps.Values(files.created)), slices.Collect(maps.Values(files.growing)), []*reservation{files.scratch}))
	return files, nil
}

func (f *Files) prepare(ctx context.Context, needs Needs, size abi.SectorSize) error {
	for _, fileType := range (needs.Change & needs.Move).Each() {
		if err := f.change(ctx, f.file(fileType)); err != nil {
			return err
		}
	}
	for _, fileType := range needs.Create.Each() {
		if err := f.create(ctx, f.file(fileType), size, needs.SpareLayers); err != nil {
			return err
		}
	}
	for _, fileType := range (needs.Trim & needs.Move & (storiface.FTCache | storiface.FTUpdateCache)).Each() {
		if err := f.noteTrimVersion(ctx, fileType); err != nil {
			return err
		}
	}
	if needs.Scratch {
		return f.makeScratch(size)
	}
	return nil
}

// noteTrimVersion reads the version, and only then asks whether the miner waits for the
// call. A yes proves that no successor had made the cache again when it was read.
func (f *Files) noteTrimVersion(ctx context.Context, fileType storiface.SectorFileType) error {
	dir, version, err := sectorfile.OpenCache(f.Path(fileType))
	if err != nil {
		return err
	}
	f.trimVersion = version
	return cmp.Or(dir.Close(), f.local.checkWanted(ctx, storiface.CallID{Sector: f.ref.ID, ID: f.call}))
}

// scratchSource stands for the source in the name of a scratch directory. It is
// staged like a download, so one that no task takes over is swept like a partial.
const scratchSource = "scratch"

func (f *Files) makeScratch(size abi.SectorSize) (err error) {
	f.scratch, err = f.local.reserve(spaceRequest{
		file: sectorfile.ID{Sector: f.ref.ID, Type: storiface.FTCache}, sectorSize: size, kind: storiface.PathSealing, download: true, source: scratchSource,
	})
	if err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(f.scratch.target), os.Mkdir(f.scratch.target, 0o755))
}

func (f *Files) change(ctx context.Context, file sectorfile.ID) error {
	p := f.paths[file.Type]
	fence, err := f.local.raiseFence(ctx, f.call, p, file, []storiface.SectorStorageInfo{{ID: p.id}})
	if err != nil {
		return err
	}
	f.fences[file.Type] = fence
	return fence.link(ctx)
}

func (f *Files) create(ctx context.Context, file sectorfile.ID, size abi.SectorSize, spareLayers bool) error {
	l := f.local
	copies, err := l.peers.Copies(ctx, file)
	if err != nil {
		return err
	}
	// What an earlier attempt left may be the very room that is needed. A copy
	// that cannot be deleted matters only if it is in the way.
	for _, p := range l.attachedPaths() {
		err := f.clearEarlier(ctx, p, file, copies)
		if _, foreign := errors.AsType[*ForeignError](err); foreign || errors.Is(err, ErrGivenUp) {
			return err
		} else if err != nil {
			log.Warnw("cannot remove an earlier copy", "file", file.String(), "error", err)
		}
	}
	request := spaceRequest{file: file, sectorSize: size, kind: storiface.PathSealing, call: f.call}
	if spareLayers {
		request.source = layersSource
	}
	r, err := l.reserve(request)
	if err != nil {
		return err
	}
	fence, err := l.raiseFence(ctx, f.call, r.path, file, copies)
	if err != nil {
		r.free()
		return err
	}
	if r.target != fence.private() {
		r = fence.takeLayers(r)
	}
	f.use(file.Type, r.path)
	f.created[file.Type], f.fences[file.Type] = r, fence
	return fence.clear(transfer.MadeAnew)
}

// clearEarlier takes from one path what earlier calls have made of a file. It leaves
// alone a path where no task writes: a copy there may be the finished sector.
func (f *Files) clearEarlier(ctx context.Context, p *localPath, file sectorfile.ID, copies []storiface.SectorStorageInfo) error {
	l := f.local
	if !p.config().CanSeal {
		return nil
	}
	p.tidy(ctx, func(context.Context) {
		l.discardPartials(p, func(d partial) bool { return d.file == file && d.source != layersSource })
	})
	left, err := look(p.mount, slowLimit, func() (bool, error) {
		fences, err := p.fenceDirs(file.Type)
		fenced := slices.ContainsFunc(fences, func(d fenceDir) bool { return d.file == file })
		return fenced || transfer.IsListed(copies, p.id) || !absent(file.In(p.dir)), err
	})
	if err != nil || !left {
		return err
	}
	if err := p.checkInReach(); err != nil {
		return err
	}
	fence, err := l.raiseFence(ctx, f.call, p, file, copies)
	if err != nil {
		return err
	}
	defer fence.lower()
	if err := fence.clear(transfer.MadeAnew); err != nil {
		return err
	}
	return l.drop(ctx, p, file)
}

// Held is what a later process needs to take Files over. It is stored as JSON.
type Held struct {
	Sector           storiface.SectorRef
	Paths            map[storiface.SectorFileType]storiface.PathID
	Created, Growing storiface.SectorFileType
	// Fenced are the files that Call reaches through a fence. An older release stored neither.
	Call   uuid.UUID                `json:",omitzero"`
	Fenced storiface.SectorFileType `json:",omitempty"`
	// ScratchPath has the directory named Scratch, if there is one.
	ScratchPath storiface.PathID `json:",omitempty"`
	Scratch     string           `json:",omitempty"`
}

// Held describes the files for Resume. A process that stops without calling Release leaves them as they are.
func (f *Files) Held() Held {
	held := Held{Sector: f.ref, Call: f.call, Paths: map[storiface.SectorFileType]storiface.PathID{}}
	for fileType, p := range f.paths {
		held.Paths[fileType] = p.id
		if f.created[fileType] != nil {
			held.Created |= fileType
		}
		if f.growing[fileType] != nil {
			held.Growing |= fileType
		}
		if f.fences[fileType] != nil {
			held.Fenced |= fileType
		}
	}
	if f.scratch != nil {
		held.ScratchPath, held.Scratch = f.scratch.path.id, f.scratch.target
	}
	return held
}

// Resume takes over the files of a task that outlived the last process, as they
// are, with their locks and the rest of their room. It talks to nobody. Call it
// before Announce, and before a sweep would take its fences for abandoned.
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
	unlock, _ := l.writers.Try(held.Sector.ID, storiface.FTNone, held.Created)
	if unlock == nil {
		return nil, fmt.Errorf("another task is writing the %s of sector %d", held.Created, held.Sector.ID.Number)
	}
	files := l.newFiles(held.Call, held.Sector, size, existing, held.Growing, unlock)
	for fileType, p := range created {
		files.use(fileType, p)
	}
	for fileType, p := range files.paths {
		target := files.file(fileType).In(p.dir)
		if held.Fenced.Has(fileType) {
			files.fences[fileType] = l.fenceOf(held.Call, p, files.file(fileType))
			target = files.fences[fileType].private()
		}
		if held.Created.Has(fileType) {
			files.created[fileType] = p.addReservation(files.file(fileType), target, fileType.Space(size, storiface.PathSealing), true)
		}
	}
	if p := l.path(held.ScratchPath); p != nil {
		files.scratch = p.addReservation(files.file(storiface.FTCache), held.Scratch, storiface.FTCache.Space(size, storiface.PathSealing), true)
	}
	return files, nil
}
