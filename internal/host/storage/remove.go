package storage

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/storiface"
)

// A Removal says why a copy is deleted. The host that deletes it logs that.
type Removal struct {
	Reason string
	// Survivor describes the copy of the data that outlives it, if there is one.
	Survivor string
	// SkipTrash deletes at once what would go to a long-term path's trash.
	SkipTrash bool
}

// Outliving is Survivor for a log.
func (why Removal) Outliving() string { return cmp.Or(why.Survivor, "nothing") }

// Released is the Removal of an unsealed copy that the miner has released.
var Released = Removal{Reason: "the unsealed copy is released", Survivor: "the sector's replica"}

// CopyOn is the Survivor that is a file on a path.
func CopyOn(id storiface.PathID, types storiface.SectorFileType) string {
	return fmt.Sprintf("%s on path %s", types, id)
}

// Remove deletes this host's listed and partial copies of a sector's files, except
// those on the paths to keep. A copy that the index does not list may be foreign, and stays.
func (l *Local) Remove(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, why Removal, keep ...storiface.PathID) error {
	if err := checkTypes(types); err != nil {
		return err
	}
	defer l.tidy(ctx, l.reportSpace)
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, l.remove(ctx, sectorFile{sector, fileType}, why, keep))
	}
	return joinErrors(errs...)
}

func (l *Local) remove(ctx context.Context, file sectorFile, why Removal, keep []storiface.PathID) error {
	d, err := l.planDeletion(ctx, file, nil, keep)
	if err != nil {
		return err
	}
	return d.carryOut(ctx, why)
}

// A deletion is that of some of this host's copies of one file.
type deletion struct {
	*Local
	file sectorFile
	// paths lose their partial copies, and those in targets also the file.
	paths, targets []*localPath
	// holders are the paths whose copy stays. The last holder of a directory that several share deletes the file.
	holders []storiface.PathID
}

// planDeletion picks the copy on one path, listed or not, or with a nil path all that are listed.
func (l *Local) planDeletion(ctx context.Context, file sectorFile, only *localPath, keep []storiface.PathID) (deletion, error) {
	copies, err := l.peers.copies(ctx, file)
	if err != nil {
		return deletion{}, err
	}
	d := deletion{Local: l, file: file, holders: slices.Clone(keep)}
	for _, c := range current(copies) {
		if l.path(c.ID) == nil {
			d.holders = append(d.holders, c.ID)
		}
	}
	for _, p := range l.mounted() {
		if slices.Contains(keep, p.id) || (only != nil && p != only) {
			d.holders = append(d.holders, p.id)
			continue
		}
		d.paths = append(d.paths, p)
		if p == only || isListed(copies, p.id) {
			d.targets = append(d.targets, p)
		}
	}
	return d, nil
}

// identity differs for any other files that come to have the targets' names. It is empty if none has.
func (d deletion) identity() string {
	var found []byte
	for _, p := range d.targets {
		if info, err := os.Lstat(d.file.in(p.dir)); err == nil {
			inode := info.Sys().(*syscall.Stat_t)
			found = fmt.Appendln(found, p.id, inode.Ino, inode.Ctim.Nano())
		}
	}
	if found == nil {
		return ""
	}
	return fmt.Sprintf("%016x", xxh3.Hash(found))
}

func (d deletion) carryOut(ctx context.Context, why Removal) error {
	for _, p := range d.paths {
		d.discardPartials(p, func(other partial) bool { return other.file == d.file })
	}
	var errs []error
	for _, p := range d.targets {
		err := cmp.Or(p.checkMounted(), p.checkUnused(d.file), d.permit())
		if err == nil && !d.sharesDirectory(p, d.file, d.holders) {
			err = p.dispose(d.file, d.file.in(p.dir), why)
		}
		if err == nil {
			err = d.drop(ctx, p, d.file)
		}
		errs = append(errs, err)
	}
	return joinErrors(errs...)
}

// dispose is the one way in which a file that has had Lotus's name leaves a path.
func (p *localPath) dispose(file sectorFile, name string, why Removal) (err error) {
	if absent(name) {
		return nil
	}
	config := p.config()
	scratchOnly := config.CanSeal && !config.CanStore
	outcome := "deleted a sector's file"
	if scratchOnly || why.SkipTrash {
		err = os.RemoveAll(name)
	} else {
		outcome, err = "moved a sector's file to the trash", p.moveToTrash(file, name)
	}
	if err == nil {
		log.Infow(outcome, "file", file.String(), "path", p.id, "reason", why.Reason, "outlived by", why.Outliving())
	}
	return err
}
