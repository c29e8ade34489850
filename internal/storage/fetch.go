package storage

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Fetch brings a sector's files to this host. For PathStorage they end on a
// CanStore path, also if they were on another of this host's paths. Nothing is
// declared or deleted until all of them have arrived.
func (l *Local) Fetch(ctx context.Context, ref storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) error {
	if mode != storiface.AcquireMove && mode != storiface.AcquireCopy {
		return fmt.Errorf("%q is not a way to fetch: use %s or %s", mode, storiface.AcquireMove, storiface.AcquireCopy)
	}
	_, err := l.fetch(ctx, ref, types, kind, mode)
	return err
}

// A fetcher brings some files of one sector here.
type fetcher struct {
	*Local
	sectorSize abi.SectorSize
	kind       storiface.PathType
	move       bool
}

// An arrival is how one file gets here.
type arrival struct {
	file sectorFile
	to   *localPath
	// staging is nil if the file is in place already.
	staging *reservation
	// It comes from another path of this host, or else from one of these URLs.
	from *localPath
	urls []string
	// copies are all that the index knew beforehand.
	copies []storiface.SectorStorageInfo
}

func (l *Local) fetch(ctx context.Context, ref storiface.SectorRef, types storiface.SectorFileType, kind storiface.PathType, mode storiface.AcquireMode) (map[storiface.SectorFileType]*localPath, error) {
	size, err := ref.ProofType.SectorSize()
	if err := cmp.Or(err, checkKind(kind)); err != nil {
		return nil, err
	}
	unlock, err := l.writers.lock(ctx, ref.ID, storiface.FTNone, types)
	if err != nil {
		return nil, err
	}
	defer unlock()

	f := fetcher{Local: l, sectorSize: size, kind: kind, move: mode == storiface.AcquireMove}
	var arrivals []arrival
	defer func() { f.cleanUp(ctx, arrivals) }()
	for _, fileType := range types.Each() {
		a, err := f.plan(ctx, sectorFile{ref.ID, fileType})
		if err != nil {
			return nil, err
		}
		arrivals = append(arrivals, a)
	}
	return f.carryOut(ctx, arrivals)
}

func (f fetcher) carryOut(ctx context.Context, arrivals []arrival) (map[storiface.SectorFileType]*localPath, error) {
	for _, a := range arrivals {
		if err := f.stage(ctx, a); err != nil {
			return nil, fmt.Errorf("fetching %s: %w", a.file, err)
		}
	}
	paths := map[storiface.SectorFileType]*localPath{}
	for _, a := range arrivals {
		if err := f.install(ctx, a); err != nil {
			return nil, err
		}
		paths[a.file.fileType] = a.to
	}
	if f.move {
		for _, a := range arrivals {
			f.removeOthers(ctx, a)
		}
	}
	return paths, nil
}

func (f fetcher) plan(ctx context.Context, file sectorFile) (a arrival, err error) {
	a.file = file
	if a.copies, err = f.peers.copies(ctx, file); err != nil {
		return a, err
	}
	sources := current(a.copies)
	for _, source := range sources {
		p := f.path(source.ID)
		if p == nil || absent(file.in(p.dir)) {
			continue
		}
		if f.kind != storiface.PathStorage || p.config().CanStore {
			a.to = p
			return a, nil
		}
		a.from = p
	}
	if a.from != nil {
		err = f.reserveFor(&a, nil)
	} else {
		err = f.planDownload(ctx, &a, sources)
	}
	return a, err
}

// planDownload chooses a path that some source may send to, and lists those sources.
func (f fetcher) planDownload(ctx context.Context, a *arrival, sources []storiface.SectorStorageInfo) error {
	if len(sources) == 0 {
		return fmt.Errorf("no attached path holds %s", a.file)
	}
	var senders []storiface.StorageInfo
	for _, source := range sources {
		sender, err := f.peers.Index.StorageInfo(ctx, source.ID)
		if err != nil {
			return err
		}
		sender.URLs = slices.DeleteFunc(slices.Clone(sender.URLs), func(base string) bool { return base == f.url })
		if len(sender.URLs) > 0 {
			senders = append(senders, sender)
		}
	}
	if len(senders) == 0 {
		return fmt.Errorf("%s is declared on path %s of this host, but is not there: check the mount, or redeclare the path", a.file, sources[0].ID)
	}
	err := f.reserveFor(a, func(to storiface.PathConfig) bool {
		return slices.ContainsFunc(senders, func(sender storiface.StorageInfo) bool { return sender.SendsTo(to) })
	})
	if err != nil {
		return err
	}
	for _, sender := range senders {
		if sender.SendsTo(a.to.config()) {
			for _, base := range sender.URLs {
				a.urls = append(a.urls, a.file.url(base))
			}
		}
	}
	return nil
}

func (f fetcher) reserveFor(a *arrival, accepts func(storiface.PathConfig) bool) (err error) {
	a.staging, err = f.reserve(spaceRequest{file: a.file, sectorSize: f.sectorSize, kind: f.kind, download: true, accepts: accepts})
	if err == nil {
		a.to = a.staging.path
	}
	return err
}

// stage leaves a whole and durable copy in fetching/.
func (f fetcher) stage(ctx context.Context, a arrival) error {
	if a.staging == nil {
		return nil
	}
	if err := f.fetchSlots.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer f.fetchSlots.Release(1)

	target := a.staging.target
	attempt := func(transfer func() error) error {
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		if err := transfer(); err != nil {
			return err
		}
		return syncTree(target)
	}
	if a.from != nil {
		return attempt(func() error { return duplicate(ctx, a.file, a.file.in(a.from.dir), target, f.move) })
	}
	return tryEach(ctx, a.urls, func(url string) error {
		return attempt(func() error { return f.peers.download(ctx, url, a.file, f.sectorSize, target) })
	})
}

// install puts a staged file in its place, over any stale copy, and declares it.
func (f fetcher) install(ctx context.Context, a arrival) error {
	if a.staging == nil {
		return nil
	}
	name := a.file.in(a.to.dir)
	if err := os.RemoveAll(name); err != nil {
		return err
	}
	if err := os.Rename(a.staging.target, name); err != nil {
		return err
	}
	a.staging.free()
	if err := syncParents(name); err != nil {
		return err
	}
	return f.declare(ctx, a.to, a.file, f.move)
}

// removeOthers ends a move. The file is here, so a copy that stays behind is no
// failure: it is left as one that does not count.
func (f fetcher) removeOthers(ctx context.Context, a arrival) {
	keep := []storiface.PathID{a.to.id}
	if a.staging == nil {
		// An earlier move may have been cut short. Only a primary copy proves
		// that, and long-term copies may be there on purpose.
		for _, c := range a.copies {
			if c.ID == a.to.id && !c.Primary {
				return
			}
			if c.CanStore {
				keep = append(keep, c.ID)
			}
		}
		if len(a.copies) == 1 {
			return
		}
	}
	localErr := f.remove(ctx, a.file, keep)
	if err := joinErrors(localErr, f.peers.remove(ctx, a.file, keep)); err != nil {
		log.Warnw("a moved file's old copy stays behind", "file", a.file.String(), "error", err)
	}
}

func (f fetcher) cleanUp(ctx context.Context, arrivals []arrival) {
	var changed bool
	for _, a := range arrivals {
		if a.staging != nil {
			discard(a.staging.target)
			a.staging.free()
		}
		changed = changed || a.staging != nil || len(a.copies) > 1
	}
	if changed {
		f.tidy(ctx, f.ReportHealth)
	}
}
