package storage

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Remove deletes this host's copies of a sector's files, declared or not,
// except those on the paths to keep.
func (l *Local) Remove(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, keep ...storiface.PathID) error {
	if err := checkTypes(types); err != nil {
		return err
	}
	defer l.tidy(ctx, l.ReportHealth)
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, l.remove(ctx, sectorFile{sector, fileType}, keep))
	}
	return joinErrors(errs...)
}

func (l *Local) remove(ctx context.Context, file sectorFile, keep []storiface.PathID) error {
	copies, err := l.peers.copies(ctx, file)
	errs := []error{err}
	for _, p := range l.mounted() {
		if slices.Contains(keep, p.id) {
			continue
		}
		declared := slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.ID == p.id })
		if !declared && absent(file.in(p.dir)) {
			continue
		}
		err := p.checkMounted()
		if err == nil && !l.sharesDirectory(p, file, keep) {
			err = os.RemoveAll(file.in(p.dir))
		}
		if err == nil {
			err = l.drop(ctx, p, file)
		}
		errs = append(errs, err)
	}
	return joinErrors(errs...)
}

// sharesDirectory reports whether a path's copy is the very file that is to be
// kept, because a link or a mount gives two paths one directory.
func (l *Local) sharesDirectory(p *localPath, file sectorFile, keep []storiface.PathID) bool {
	return slices.ContainsFunc(keep, func(id storiface.PathID) bool {
		kept := l.path(id)
		return kept != nil && sameDir(filepath.Dir(file.in(kept.dir)), filepath.Dir(file.in(p.dir)))
	})
}
