package storage

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Remove deletes this host's copies of a sector's files, declared, partial
// or neither, except those on the paths to keep.
func (l *Local) Remove(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, keep ...storiface.PathID) error {
	if err := checkTypes(types); err != nil {
		return err
	}
	defer l.tidy(ctx, l.reportSpace)
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, l.remove(ctx, sectorFile{sector, fileType}, keep))
	}
	return joinErrors(errs...)
}

func (l *Local) remove(ctx context.Context, file sectorFile, keep []storiface.PathID) error {
	copies, lookupErr := l.peers.copies(ctx, file)
	errs := []error{lookupErr}
	// The last holder of a directory that several hosts share deletes the file.
	holders := slices.Clone(keep)
	for _, c := range current(copies) {
		if l.path(c.ID) == nil {
			holders = append(holders, c.ID)
		}
	}
	for _, p := range l.mounted() {
		if slices.Contains(keep, p.id) {
			continue
		}
		l.discardPartials(p, func(d partial) bool { return d.file == file })
		declared := slices.ContainsFunc(copies, func(c storiface.SectorStorageInfo) bool { return c.ID == p.id })
		if (!declared && absent(file.in(p.dir))) || (lookupErr != nil && p.cosigned(file)) {
			continue
		}
		err := cmp.Or(p.checkMounted(), l.permit())
		if err == nil && !l.sharesDirectory(p, file, holders) {
			err = os.RemoveAll(file.in(p.dir))
		}
		if err == nil {
			err = l.drop(ctx, p, file)
		}
		errs = append(errs, err)
	}
	return joinErrors(errs...)
}
