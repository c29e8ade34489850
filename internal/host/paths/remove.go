package paths

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/oneline"
	"github.com/sealyard/sealyard/storiface"
)

// Remove deletes this host's listed and partial copies of a sector's files, except
// those on the paths to keep. A copy that the index does not list may be foreign, and stays.
func (l *Local) Remove(ctx context.Context, sector abi.SectorID, types storiface.SectorFileType, why transfer.Removal, keep ...storiface.PathID) error {
	if err := sectorfile.CheckTypes(types); err != nil {
		return err
	}
	defer l.tellIndex(ctx, l.reportSpace)
	var errs []error
	for _, fileType := range types.Each() {
		errs = append(errs, l.remove(ctx, sectorfile.ID{Sector: sector, Type: fileType}, why, keep))
	}
	return oneline.Join(errs...)
}

func (l *Local) remove(ctx context.Context, file sectorfile.ID, why transfer.Removal, keep []storiface.PathID) error {
	d, err := l.planDeletion(ctx, file, nil, keep)
	if err != nil {
		return err
	}
	return d.carryOut(ctx, why)
}

// A deletion is that of some of this host's copies of one file.
type deletion struct {
	*Local
	file sectorfile.ID
	// paths lose their partial copies, and those in targets also the file.
	paths, targets []*localPath
	// holders are the paths whose copy stays. The last holder of a directory that several share deletes the file.
	holders []storiface.PathID
}

// planDeletion picks the copy on one path, listed or not, or with a nil path all that are listed.
func (l *Local) planDeletion(ctx context.Context, file sectorfile.ID, only *localPath, keep []storiface.PathID) (deletion, error) {
	copies, err := l.peers.Copies(ctx, file)
	if err != nil {
		return deletion{}, err
	}
	d := deletion{Local: l, file: file, holders: slices.Clone(keep)}
	for _, c := range transfer.CurrentCopies(copies) {
		if l.path(c.ID) == nil {
			d.holders = append(d.holders, c.ID)
		}
	}
	for _, p := range l.attachedPaths() {
		if slices.Contains(keep, p.id) || (only != nil && p != only) {
			d.holders = append(d.holders, p.id)
			continue
		}
		d.paths = append(d.paths, p)
		if p == only || transfer.IsListed(copies, p.id) {
			d.targets = append(d.targets, p)
		}
	}
	return d, nil
}

// identity differs for any other files that come to have the targets' names. It is empty if none has.
func (d deletion) identity() string {
	var found []byte
	for _, p := range d.targets {
		info, err := look(p.mount, slowLimit, func() (os.FileInfo, error) { return os.Lstat(d.file.In(p.dir)) })
		if isSilence(err) {
			found = fmt.Appendln(found, p.id) // no file that turns up there has this identity
		} else if err == nil {
			inode := info.Sys().(*syscall.Stat_t)
			found = fmt.Appendln(found, p.id, inode.Ino, inode.Ctim.Nano())
		}
	}
	if found == nil {
		return ""
	}
	return fmt.Sprintf("%016x", xxh3.Hash(found))
}

func (d deletion) carryOut(ctx context.Context, why transfer.Removal) error {
	for _, p := range d.paths {
		p.tidy(ctx, func(context.Context) {
			d.discardPartials(p, func(other partial) bool { return other.file == d.file })
		})
	}
	var errs []error
	for _, p := range d.targets {
		err := p.checkInReach()
		if err == nil {
			err = cmp.Or(p.checkUnused(d.file), d.permit())
		}
		if err == nil && !d.sharesDirectory(p, d.file, d.holders) {
			err = p.dispose(d.file, d.file.In(p.dir), why)
		}
		if err == nil {
			err = d.drop(ctx, p, d.file)
		}
		errs = append(errs, err)
	}
	return oneline.Join(errs...)
}

// dispose is the one way in which a file that has had Lotus's name leaves a path.
func (p *localPath) dispose(file sectorfile.ID, name string, why transfer.Removal) (err error) {
	if absent(name) {
		return nil
	}
	defer p.noteChanged(file.In(p.dir))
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
