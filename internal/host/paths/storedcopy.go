package paths

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/storiface"
)

// A refusal is a failure that no repetition would mend.
type refusal struct{ error }

// CopyStored is the first half of a move between long-term paths. It leaves the copies under private names, where they are
// swept like any partial unless PublishStored follows. It can be repeated, and goes on from what a cut has left.
// The text, unless empty, says why it can never succeed.
func (l *Local) CopyStored(ctx context.Context, request storiface.StoredCopy) (refused string, err error) {
	size, err := request.Sector.ProofType.SectorSize()
	if err := cmp.Or(err, sectorfile.CheckTypes(request.Files)); err != nil {
		return "", err
	}
	from, err := l.peers.Index.StorageInfo(ctx, request.From)
	if err != nil {
		return "", err
	}
	// Our own route keeps the bytes off the network, and resumes like any other.
	if slices.Contains(from.URLs, l.url) {
		from.URLs = []string{l.url}
	}
	unlock, err := l.writers.Lock(ctx, request.Sector.ID, storiface.FTNone, request.Files)
	if err != nil {
		return "", err
	}
	defer unlock()
	defer l.tellIndex(ctx, l.reportSpace)
	err = l.onPath(ctx, request.To, func(ctx context.Context, to *localPath) error {
		to.users.Add(1)
		defer to.users.Add(-1)
		c := storedCopier{Local: l, StoredCopy: request, size: size, from: from, to: to, paced: l.peers.AtMost(request.Rate)}
		return c.run(ctx)
	})
	if _, final := errors.AsType[refusal](err); final || transfer.Missing(err) != storiface.FTNone {
		return err.Error(), nil
	}
	return "", err
}

type storedCopier struct {
	*Local
	storiface.StoredCopy
	size  abi.SectorSize
	from  storiface.StorageInfo
	to    *localPath
	paced transfer.Peers
}

func (c storedCopier) run(ctx context.Context) (err error) {
	var staged []*reservation
	defer func() {
		_, final := errors.AsType[refusal](err)
		for _, room := range staged {
			if (final || sectorfile.IsFull(err)) && c.permit() == nil {
				discard(room.target)
			}
			room.free()
		}
	}()
	for _, fileType := range c.Files.Each() {
		file := sectorfile.ID{Sector: c.Sector.ID, Type: fileType}
		// The source's host must see that the directory is in use here, should it be the same one.
		if err := c.to.sign(fileType); err != nil {
			return err
		}
		if !absent(file.In(c.to.dir)) {
			if err := c.compare(ctx, file, file.In(c.to.dir), "path %[2]s has another file in the place of %[1]s: move that away first", c.To); err != nil {
				return err
			}
			continue
		}
		room, err := c.reserve(spaceRequest{
			file: file, sectorSize: c.size, kind: storiface.PathStorage, download: true, source: c.From, only: c.to,
		})
		if err != nil {
			return err
		}
		staged = append(staged, room)
		if err := c.stage(ctx, file, room.target); err != nil {
			return err
		}
	}
	return nil
}

func (c storedCopier) stage(ctx context.Context, file sectorfile.ID, target string) error {
	if len(c.from.URLs) == 0 {
		return fmt.Errorf("no daemon serves path %s", c.From)
	}
	if _, err := c.paced.Copy(ctx, transfer.SourcesOn(c.from, file), c.size, target, sectorfile.EmptyTreeIn(c.to.dir, c.size)); err != nil {
		return err
	}
	if err := syncTree(target); err != nil {
		discard(target) // after a failed sync, the cache can show bytes that the disk does not have
		return err
	}
	return c.compare(ctx, file, target, "%s on path %s differs from its checksum: `miner sectors check` says what to do", c.From)
}

// compare refuses a copy that differs from the stored checksum. The format is given the file and the path.
func (c storedCopier) compare(ctx context.Context, file sectorfile.ID, name, format string, path storiface.PathID) error {
	want := c.Checksums[file.Type]
	if want == "" {
		return nil // the miner compares it with its source
	}
	got, err := transfer.LocalChecksum(ctx, file, name)
	if err == nil && got != want {
		return refusal{fmt.Errorf(format, file, path)}
	}
	return err
}

// PublishStored gives their names to the copies that CopyStored has left. It replaces and declares
// nothing: the miner reads each file before it lets that count, also one that was there before.
func (l *Local) PublishStored(ctx context.Context, id storiface.PathID, sector abi.SectorID, files storiface.SectorFileType) error {
	if err := sectorfile.CheckTypes(files); err != nil {
		return err
	}
	defer l.tellIndex(ctx, l.reportSpace)
	return l.onPath(ctx, id, func(_ context.Context, p *localPath) error {
		p.deleting.Lock() // or a copy could be half swept
		defer p.deleting.Unlock()
		staged := map[sectorfile.ID]string{}
		for _, fileType := range files.Each() {
			if file := (sectorfile.ID{Sector: sector, Type: fileType}); absent(file.In(p.dir)) {
				if staged[file] = l.findPartial(p, spaceRequest{file: file, source: id}); staged[file] == "" {
					return fmt.Errorf("the copy of %s on path %s has given way to other files", file, id)
				}
			}
		}
		for file, name := range staged {
			if err := l.permit(); err != nil {
				return err
			}
			if err := renameExclusive(name, file.In(p.dir)); err != nil {
				return err
			}
			p.noteChanged(file.In(p.dir))
			if err := syncParents(file.In(p.dir)); err != nil {
				return err
			}
		}
		return nil
	})
}
