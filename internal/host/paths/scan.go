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

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// scanBatch is how many sectors are declared together, and so the most that a scan repeats after it was cut short.
	scanBatch = 256
	// parallelFiles hides the round trips to a network mount, and to a miner that takes no batches.
	parallelFiles = 16
)

// scan lists the sector files in a path, by sector, and skips whatever else is there.
func scan(dir string) ([]storiface.Decl, error) {
	found := map[abi.SectorID]storiface.SectorFileType{}
	for _, fileType := range storiface.FTAll.Each() {
		entries, err := os.ReadDir(filepath.Join(dir, fileType.String()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if sector, err := storiface.ParseSectorName(entry.Name()); err == nil {
				found[sector] |= fileType
			}
		}
	}
	decls := make([]storiface.Decl, 0, len(found))
	for sector, types := range found {
		decls = append(decls, storiface.Decl{SectorID: sector, SectorFileType: types})
	}
	slices.SortFunc(decls, func(a, b storiface.Decl) int { return sectorfile.CompareSectors(a.SectorID, b.SectorID) })
	return decls, nil
}

// declareAll declares a path's finished files. A scan that is cut short goes
// on where it stopped, since a large one outlasts a heartbeat.
func (l *Local) declareAll(ctx context.Context, p *localPath) error {
	left := p.undeclared.Load()
	if left == nil {
		decls, err := scan(p.dir)
		if err = oneline.Join(p.checkMounted(), err); err != nil {
			log.Warnw("cannot list a path's files", "error", err)
			return nil
		}
		// A listing that has hung may be older than the one which has replaced it.
		if err := context.Cause(ctx); isSilence(err) {
			return err
		}
		left = &decls
		p.undeclared.Store(left)
	}
	var types storiface.SectorFileType
	for _, decl := range *left {
		types |= decl.SectorFileType
	}
	for _, fileType := range types.Each() {
		p.trySign(fileType)
	}
	for batch := range slices.Chunk(*left, scanBatch) {
		if err := cmp.Or(l.declareScanned(ctx, p, p.withoutUnfinished(batch)), ctx.Err()); err != nil {
			return fmt.Errorf("declaring the files in %s: %w", p.dir, err)
		}
		rest := (*left)[len(batch):]
		if !p.undeclared.CompareAndSwap(left, &rest) {
			return l.declareAll(ctx, p) // a file has appeared that the listing may lack
		}
		left = &rest
	}
	if p.undeclared.CompareAndSwap(left, nil) {
		p.unscanned.Store(false)
	}
	return nil
}

// withoutUnfinished leaves out the files that a task of an earlier release is writing under Lotus's name.
func (p *localPath) withoutUnfinished(batch []storiface.Decl) (finished []storiface.Decl) {
	if len(p.reserved()) == 0 {
		return batch
	}
	for _, decl := range batch {
		for _, fileType := range decl.SectorFileType.Each() {
			if p.isWriting(sectorfile.ID{Sector: decl.SectorID, Type: fileType}.In(p.dir)) {
				decl.SectorFileType &^= fileType
			}
		}
		if decl.SectorFileType != storiface.FTNone {
			finished = append(finished, decl)
		}
	}
	return finished
}

// declareScanned declares files, and then drops those that have been deleted since the scan.
func (l *Local) declareScanned(ctx context.Context, p *localPath, batch []storiface.Decl) error {
	declareErr := l.declareBatch(ctx, p, batch)
	// Part of a batch that failed may be listed.
	dropErr := forEachFile(batch, func(file sectorfile.ID) error { return l.dropIfGone(ctx, p, file) })
	return cmp.Or(declareErr, dropErr)
}

// declareBatch makes only long-term copies primary: one in scratch space may have been overtaken while this host was away.
func (l *Local) declareBatch(ctx context.Context, p *localPath, batch []storiface.Decl) error {
	index, primary := l.peers.Index, p.config().CanStore
	if index.StorageDeclareSectors != nil && !l.lacksBatches.Load() {
		err := index.StorageDeclareSectors(ctx, p.id, batch, primary)
		if !errors.Is(err, api.ErrUnsupported) {
			return err
		}
		l.lacksBatches.Store(true)
	}
	return forEachFile(batch, func(file sectorfile.ID) error {
		if err := index.StorageDeclareSector(ctx, p.id, file.Sector, file.Type, primary); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		return nil
	})
}

// forEachFile visits the files of some declarations, several at a time. It returns one of the errors.
func forEachFile(decls []storiface.Decl, visit func(sectorfile.ID) error) error {
	var group errgroup.Group
	for share := range slices.Chunk(decls, len(decls)/parallelFiles+1) {
		group.Go(func() (err error) {
			for _, decl := range share {
				for _, fileType := range decl.SectorFileType.Each() {
					err = cmp.Or(err, visit(sectorfile.ID{Sector: decl.SectorID, Type: fileType}))
				}
			}
			return err
		})
	}
	return group.Wait()
}
