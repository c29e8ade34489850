package paths

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// What leaves a long-term path is renamed to TYPE/fetching/trash/SECTOR.TIME.BYTES.
// Lotus ignores fetching/, and the rename stays within one file system. The name
// has the size, so that measuring a path needs only a listing.
const (
	trashDir = "trash"
	// TrashLifetime is how long a file stays in the trash, unless its room is needed sooner.
	TrashLifetime = 24 * time.Hour
)

func (p *localPath) trashOf(fileType storiface.SectorFileType) string {
	return filepath.Join(p.dir, fileType.String(), sectorfile.StagingDir, trashDir)
}

func (p *localPath) nameInTrash(t storiface.TrashedFile) string {
	return filepath.Join(p.trashOf(t.Type), fmt.Sprintf("%s.%d.%d", storiface.SectorName(t.Sector), t.Deleted.UnixNano(), t.Bytes))
}

func (p *localPath) moveToTrash(file sectorfile.ID, name string) error {
	trashed := storiface.TrashedFile{Sector: file.Sector, Type: file.Type, Bytes: diskUsage(name), Deleted: time.Now()}
	if err := os.MkdirAll(p.trashOf(file.Type), 0o755); err != nil {
		return err
	}
	defer p.noteChanged(p.nameInTrash(trashed))
	return os.Rename(name, p.nameInTrash(trashed))
}

// trash lists a path's trash, and skips whatever else has been put there.
func (p *localPath) trash() (files []storiface.TrashedFile) {
	for _, fileType := range storiface.FTAll.Each() {
		entries, _ := os.ReadDir(p.trashOf(fileType)) // what cannot be listed can be neither restored nor deleted
		for _, entry := range entries {
			if t, ours := p.parseTrashed(fileType, entry.Name()); ours {
				files = append(files, t)
			}
		}
	}
	return files
}

func (p *localPath) parseTrashed(fileType storiface.SectorFileType, name string) (_ storiface.TrashedFile, ours bool) {
	sectorName, rest, _ := strings.Cut(name, ".")
	sector, sectorErr := storiface.ParseSectorName(sectorName)
	var deleted, bytes int64
	_, restErr := fmt.Sscanf(rest, "%d.%d", &deleted, &bytes)
	t := storiface.TrashedFile{Path: p.id, Sector: sector, Type: fileType, Bytes: bytes, Deleted: time.Unix(0, deleted)}
	return t, sectorErr == nil && restErr == nil && filepath.Base(p.nameInTrash(t)) == name
}

// trashOn lists the trash of those paths that answer.
func trashOn(paths []*localPath) []storiface.TrashedFile {
	lists, _ := inParallel(paths, func(p *localPath) ([]storiface.TrashedFile, error) { // their reports tell of the others
		return look(p.mount, slowLimit, func() ([]storiface.TrashedFile, error) { return p.trash(), nil })
	})
	return slices.Concat(lists...)
}

func (l *Local) deleteTrashed(p *localPath, t storiface.TrashedFile, reason string) error {
	if err := l.permit(); err != nil {
		return err
	}
	p.deleting.Lock()
	defer p.deleting.Unlock()
	defer p.noteChanged(p.nameInTrash(t))
	if err := os.RemoveAll(p.nameInTrash(t)); err != nil {
		return err
	}
	log.Infow("deleted a sector's file from the trash", "file", sectorfile.ID{Sector: t.Sector, Type: t.Type}.String(), "path", p.id, "reason", reason)
	return nil
}

func (l *Local) expireTrash(ctx context.Context, p *localPath) {
	if !slices.ContainsFunc(p.usage.trash, func(t *tally) bool { return t.hasOlder(time.Now().Add(-TrashLifetime)) }) {
		return
	}
	for _, t := range p.trash() {
		if time.Since(t.Deleted) < TrashLifetime || ctx.Err() != nil {
			continue
		}
		if err := l.deleteTrashed(p, t, "it has been there for a day"); err != nil {
			log.Warnw("cannot delete a file from the trash", "error", err)
		}
	}
}

// Trash lists the trash of the host's paths, but for those that do not answer.
func (l *Local) Trash(context.Context) ([]storiface.TrashedFile, error) {
	return append([]storiface.TrashedFile{}, trashOn(l.attachedPaths())...), nil
}

// EmptyTrash deletes these files for good.
func (l *Local) EmptyTrash(ctx context.Context, files []storiface.TrashedFile) error {
	defer l.tellIndex(ctx, l.reportSpace)
	for _, t := range files {
		p, err := l.pathOfTrashed(t)
		if err == nil {
			err = l.deleteTrashed(p, t, "the operator emptied the trash")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RestoreTrashed gives a file its name again, unless that is taken, and declares it.
func (l *Local) RestoreTrashed(ctx context.Context, t storiface.TrashedFile) error {
	p, err := l.pathOfTrashed(t)
	if err != nil {
		return err
	}
	defer l.tellIndex(ctx, l.reportSpace)
	file := sectorfile.ID{Sector: t.Sector, Type: t.Type}
	p.deleting.Lock() // or it could be half evicted
	err = renameExclusive(p.nameInTrash(t), file.In(p.dir))
	p.deleting.Unlock()
	p.noteChanged(p.nameInTrash(t))
	if err != nil {
		return err
	}
	log.Infow("restored a sector's file from the trash", "file", file.String(), "path", p.id)
	if err := cmp.Or(syncParents(file.In(p.dir)), l.declare(ctx, p, file, p.config().CanStore)); err != nil {
		p.markUnscanned()
		return err
	}
	return nil
}

func (l *Local) pathOfTrashed(t storiface.TrashedFile) (*localPath, error) {
	p := l.path(t.Path)
	if p == nil {
		return nil, fmt.Errorf("this daemon has no path %.128q", t.Path)
	}
	return p, cmp.Or(sectorfile.CheckOneType(t.Type), p.checkInReach(), l.permit())
}
