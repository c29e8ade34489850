package paths

import (
	"context"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// makeRoomOn is evict for a caller who has other paths to see to.
func (l *Local) makeRoomOn(p *localPath, extra int64) {
	p.tidy(context.Background(), func(context.Context) { l.evict(p, extra) })
}

// evict deletes unused trees, partials and then trash, the oldest first, until the path's
// reservations and extra bytes more are covered by space that is really free. It
// counts what it deletes, since ZFS shows it only later.
func (l *Local) evict(p *localPath, extra int64) {
	p.evicting.Lock()
	defer p.evicting.Unlock()
	space, err := l.measure(p)
	free := headroom{space.free.onDisk - extra, space.free.underCap}
	if err != nil || !free.isShort() {
		return
	}

	trees := l.dropUnusedTrees(p)
	free = headroom{free.onDisk + trees, free.underCap + trees}
	partials := l.partials(p)
	slices.SortFunc(partials, func(a, b partial) int { return a.lastWritten().Compare(b.lastWritten()) })
	for _, d := range partials {
		p.deleting.Lock()
		if free.isShort() && !p.isWriting(d.name) {
			bytes := diskUsage(d.name)
			discard(d.name)
			free = headroom{free.onDisk + bytes, free.underCap + bytes}
		}
		p.deleting.Unlock()
	}
	trash := trashOn(append(l.onSameFilesystem(p), p))
	slices.SortFunc(trash, func(a, b storiface.TrashedFile) int { return a.Deleted.Compare(b.Deleted) })
	for _, t := range trash {
		holder := p
		if t.Path != p.id {
			holder = l.path(t.Path)
		}
		helps := free.onDisk < 0 || (free.underCap < 0 && holder == p)
		if !helps || holder == nil {
			continue
		}
		err := holder.mount.attend(context.Background(), slowLimit, func(context.Context) error {
			return l.deleteTrashed(holder, t, "its room is needed")
		})
		if err != nil {
			continue
		}
		free.onDisk += t.Bytes
		if holder == p {
			free.underCap += t.Bytes
		}
	}
}

// MakeRoom has the trash give way to bytes that are about to be written to a
// directory outside the paths, if that is on a file system of theirs.
func (l *Local) MakeRoom(dir string, bytes int64) {
	disk, err := findFilesystem(dir, nil)
	if err != nil {
		return // whoever writes there says what is wrong with it
	}
	for _, p := range l.attachedPaths() {
		if p.filesystem.Load().id == disk.id && p.checkInReach() == nil {
			l.makeRoomOn(p, bytes)
			return
		}
	}
}
