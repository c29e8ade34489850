package paths

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// evict deletes partials and then trash, the oldest first, until the path's
// reservations and extra bytes more are covered by space that is really free. It
// counts what it deletes, since ZFS shows it only later. The caller holds l.allocating.
func (l *Local) evict(p *localPath, extra int64) {
	partials, trash := l.partials(p), p.trash()
	for _, other := range l.onSameFilesystem(p) {
		trash = append(trash, other.trash()...)
	}
	if len(partials)+len(trash) == 0 {
		return
	}
	_, free, err := l.measure(p)
	if err != nil {
		return
	}
	free.onDisk -= extra

	slices.SortFunc(partials, func(a, b partial) int { return a.lastWritten().Compare(b.lastWritten()) })
	for _, d := range partials {
		if free.onDisk < 0 || free.underCap < 0 {
			bytes := diskUsage(d.name)
			discard(d.name)
			free = headroom{free.onDisk + bytes, free.underCap + bytes}
		}
	}
	slices.SortFunc(trash, func(a, b storiface.TrashedFile) int { return a.Deleted.Compare(b.Deleted) })
	for _, t := range trash {
		holder := p
		if t.Path != p.id {
			holder = l.path(t.Path)
		}
		helps := free.onDisk < 0 || (free.underCap < 0 && holder == p)
		if !helps || holder == nil || l.deleteTrashed(holder, t, "its room is needed") != nil {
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
	l.allocating.Lock()
	defer l.allocating.Unlock()
	for _, p := range l.attachedPaths() {
		if p.filesystem.Load().id == disk.id {
			l.evict(p, bytes)
			return
		}
	}
}
