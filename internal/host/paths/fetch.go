package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// Fetch brings a sector's files to this host. For PathStorage they end on a
// CanStore path, also if they were on another of this host's paths. Nothing is
// declared or deleted until all of them have arrived. Its errors are those of Hold.
func (l *Local) Fetch(ctx context.Context, call uuid.UUID, ref storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) error {
	if mode != storiface.AcquireMove && mode != storiface.AcquireCopy {
		return fmt.Errorf("%q is not a way to fetch: use %s or %s", mode, storiface.AcquireMove, storiface.AcquireCopy)
	}
	_, err := l.fetch(ctx, call, ref, types, kind, mode == storiface.AcquireMove)
	return err
}

func (l *Local) fetch(ctx context.Context, call uuid.UUID, ref storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, move bool) (map[storiface.SectorFileType]*localPath, error) {
	return l.receiveFiles(ctx, call, ref, types, kind, move, func(f fetcher, in *incomingFile) error { return f.plan(ctx, in) })
}

// A fetcher brings some files of one sector here.
type fetcher struct {
	*Local
	call       uuid.UUID
	sectorSize abi.SectorSize
	types      storiface.SectorFileType
	kind       storiface.PathType
	move       bool
}

// An incomingFile is the plan by which one file gets here.
type incomingFile struct {
	file sectorfile.ID
	// copies are all that the index knew beforehand.
	copies []storiface.SectorStorageInfo
	// from is nil unless the file is copied from a path of this host.
	from, to *localPath
	// For a file that is being stored: beside is the path of its replica or its cache, and followedBy its cache if that is still to come.
	beside     *localPath
	followedBy storiface.SectorFileType
	// inPlace means that a copy which counts is here already.
	inPlace bool
	// Unless the right bytes are here, copyTo writes them to the target of staging.
	staging *reservation
	copyTo  func(target string) error
	// resumable means that what is staged is worth keeping after a failure.
	resumable bool
	// stockSource, unless empty, is a stock host's path whose copy may be the very file that is here.
	stockSource storiface.PathID
}

// paths are those of this host that the plan uses.
func (in *incomingFile) paths() []*localPath {
	return slices.DeleteFunc([]*localPath{in.from, in.to}, func(p *localPath) bool { return p == nil })
}

func (l *Local) receiveFiles(ctx context.Context, call uuid.UUID, ref storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, move bool,
	plan func(fetcher, *incomingFile) error,
) (paths map[storiface.SectorFileType]*localPath, err error) {
	size, err := ref.ProofType.SectorSize()
	if err := cmp.Or(err, sectorfile.CheckPathKind(kind)); err != nil {
		return nil, err
	}
	unlock, err := l.writers.Lock(ctx, ref.ID, storiface.FTNone, types)
	if err != nil {
		return nil, err
	}
	defer unlock()

	f := fetcher{Local: l, call: call, sectorSize: size, types: types, kind: kind, move: move}
	var incoming []*incomingFile
	defer func() {
		for _, in := range incoming {
			err = blamePaths(err, in.paths()...)
		}
		err = noteFull(err)
		f.cleanUp(ctx, incoming, err)
	}()
	for _, fileType := range types.Each() {
		in := &incomingFile{file: sectorfile.ID{Sector: ref.ID, Type: fileType}}
		incoming = append(incoming, in)
		if in.copies, err = l.peers.Copies(ctx, in.file); err != nil {
			return nil, err
		}
		if err := f.findPartner(ctx, in, incoming); err != nil {
			return nil, err
		}
		if err := plan(f, in); err != nil {
			return nil, err
		}
	}
	var reserved []*reservation
	for _, in := range incoming {
		reserved = append(reserved, in.staging)
	}
	l.reportReserved(ctx, reserved)
	return f.carryOut(ctx, incoming)
}

func (f fetcher) carryOut(ctx context.Context, incoming []*incomingFile) (map[storiface.SectorFileType]*localPath, error) {
	for _, in := range incoming {
		if err := f.stage(ctx, in); err != nil {
			return nil, fmt.Errorf("fetching %s: %w", in.file, err)
		}
	}
	paths := map[storiface.SectorFileType]*localPath{}
	for _, in := range incoming {
		if err := f.install(ctx, in); err != nil {
			return nil, err
		}
		paths[in.file.Type] = in.to
	}
	if f.move {
		for _, in := range incoming {
			if err := f.removeOthers(ctx, in); err != nil {
				log.Warnw("a moved file's old copy stays behind", "file", in.file.String(), "error", err)
			}
		}
	}
	return paths, nil
}

// stage leaves a whole and durable copy in fetching/, unless there is one in place.
func (f fetcher) stage(ctx context.Context, in *incomingFile) error {
	switch {
	case in.inPlace:
		return nil
	case in.staging == nil:
		return cmp.Or(syncTree(in.file.In(in.to.dir)), syncParents(in.file.In(in.to.dir)))
	}
	release, err := f.takeFetchSlot(ctx, in.paths())
	if err != nil {
		return err
	}
	defer release()
	if err := f.permit(); err != nil {
		return err
	}
	if err := in.copyTo(in.staging.target); err != nil {
		return err
	}
	// After a failed sync, the cache can show bytes that the disk does not have.
	err = syncTree(in.staging.target)
	in.resumable = in.resumable && err == nil
	return err
}

// takeFetchSlot waits for a transfer's turn. The slot is freed early if one of the
// transfer's paths falls silent, or a dead mount would come to hold every slot.
func (l *Local) takeFetchSlot(ctx context.Context, used []*localPath) (release func(), _ error) {
	if err := l.fetchSlots.Acquire(ctx, 1); err != nil {
		return nil, context.Cause(ctx)
	}
	held, stopWatching := context.WithCancel(context.Background())
	release = sync.OnceFunc(func() {
		stopWatching()
		l.fetchSlots.Release(1)
	})
	for _, p := range used {
		go func() {
			if p.mount.watch(held, slowLimit) != nil {
				release()
			}
		}()
	}
	return release, nil
}

// install gives a staged file its name, in place of any stale copy, and declares it.
func (f fetcher) install(ctx context.Context, in *incomingFile) error {
	if in.inPlace {
		return nil
	}
	if err := f.permit(); err != nil {
		return err
	}
	// The source is about to be deleted, and may be in this very directory.
	if f.move {
		if err := in.to.sign(in.file.Type); err != nil {
			return err
		}
	}
	if in.staging == nil {
		return f.declareArrived(ctx, in)
	}
	copies, err := f.peers.Copies(ctx, in.file)
	if err != nil {
		return err
	}
	fence, err := f.raiseFence(ctx, f.call, in.to, in.file, copies)
	if err != nil {
		return err
	}
	var room *keptRoom
	if f.move && f.kind == storiface.PathSealing {
		room = f.roomToKeep(in.staging)
	}
	if err := in.replace(fence, room); err != nil {
		fence.lower()
		return err
	}
	if err := f.declareArrived(ctx, in); err != nil {
		fence.keepUntilDeclared()
		return err
	}
	fence.lower()
	return nil
}

func (in *incomingFile) replace(fence *fence, room *keptRoom) error {
	if err := fence.clear(transfer.Removal{Reason: "a current copy takes its place", Survivor: transfer.CopyOn(in.to.id, in.file.Type)}); err != nil {
		return err
	}
	if err := os.Rename(in.staging.target, fence.private()); err != nil {
		return cmp.Or(fence.check(), err)
	}
	in.staging.freeKeeping(room)
	return fence.publish()
}

func (f fetcher) declareArrived(ctx context.Context, in *incomingFile) error {
	err := f.declare(ctx, in.to, in.file, f.move)
	if err != nil && (ctx.Err() != nil || errors.Is(err, api.ErrUnreachable)) {
		in.to.markUnscanned() // or the file would take space that the miner knows nothing of
	}
	return err
}

// removeOthers ends a move. The file is here, so a copy that stays behind is no
// failure: it is left as one that does not count.
func (f fetcher) removeOthers(ctx context.Context, in *incomingFile) error {
	if in.inPlace && len(in.copies) == 1 {
		return nil
	}
	// Only a primary copy here proves that this move, or one that was cut short,
	// counts: the miner does not list what a worker brings that it has given up.
	copies, err := f.peers.Copies(ctx, in.file)
	if !slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.ID == in.to.id && c.Primary }) {
		return err
	}
	keep := []storiface.PathID{in.to.id}
	for _, c := range copies {
		// If nothing has moved, long-term copies may be there on purpose.
		if in.inPlace && c.CanStore && c.ID != in.to.id {
			keep = append(keep, c.ID)
		}
	}
	if in.stockSource != "" {
		log.Warnw("a stock worker's copy is forgotten but not deleted, since its path may share our directory", "file", in.file.String(), "path", in.stockSource)
		keep, err = append(keep, in.stockSource), f.peers.Index.StorageDropSector(ctx, in.stockSource, in.file.Sector, in.file.Type)
	}
	why := transfer.Removal{Reason: "it has moved", Survivor: transfer.CopyOn(in.to.id, in.file.Type)}
	err = oneline.Join(err, f.remove(ctx, in.file, why, keep))
	elsewhere := slices.DeleteFunc(copies, func(c storiface.SectorStorageInfo) bool { return f.path(c.ID) != nil })
	return oneline.Join(err, f.peers.RemoveListed(ctx, in.file, elsewhere, why, keep))
}

// cleanUp keeps what a later call can resume, unless the disk is full: other sectors need that room to finish.
func (f fetcher) cleanUp(ctx context.Context, incoming []*incomingFile, failure error) {
	keepNothing := failure == nil || sectorfile.IsFull(failure) || transfer.Missing(failure) != storiface.FTNone
	var changed bool
	for _, in := range incoming {
		if in.staging != nil {
			if (keepNothing || !in.resumable) && f.permit() == nil {
				discard(in.staging.target)
			}
			in.staging.free()
		}
		changed = changed || in.staging != nil || len(in.copies) > 1
	}
	if changed {
		f.tellIndex(ctx, f.reportSpace)
	}
}
