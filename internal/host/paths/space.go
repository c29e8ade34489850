package paths

import (
	"path/filepath"
	"slices"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// headroom is what a path has free beyond all reservations, with no partial and no
// trash deleted: on its file system, and under its MaxStorage. Either may be negative.
type headroom struct{ onDisk, underCap int64 }

// measure finds a path's space. Partials and trash count as free, since they give way to new work.
func (l *Local) measure(p *localPath) (stat storiface.FsStat, free headroom, err error) {
	if err := p.checkMounted(); err != nil {
		return stat, free, err
	}
	disk, err := findFilesystem(p.dir, p.filesystem.Load())
	if err != nil {
		return stat, free, err
	}
	p.filesystem.Store(disk)
	stat.Filesystem = disk.id

	// Reservations are measured first, so that what is written meanwhile counts
	// twice rather than not at all.
	stat.Reserved = p.unwritten()
	promised := stat.Reserved
	var othersTrash int64
	for _, other := range l.onSameFilesystem(p) {
		promised += other.unwritten()
		othersTrash += other.trashBytes()
	}
	capacity, unused, err := hardware.FreeDisk(p.dir)
	if err != nil {
		return storiface.FsStat{}, free, err
	}
	stat.Trash = p.trashBytes()
	reclaimable := stat.Trash
	for _, d := range l.partials(p) {
		reclaimable += diskUsage(d.name)
	}
	free.onDisk = unused - promised
	stat.Capacity, stat.FSAvailable = max(1, capacity), unused+reclaimable+othersTrash
	stat.Available = stat.FSAvailable - promised
	stat.Max = int64(p.config().MaxStorage)
	if stat.Max > 0 {
		for _, fileType := range storiface.FTAll.Each() {
			stat.Used += dirUsage(filepath.Join(p.dir, fileType.String()))
		}
		stat.Used += dirUsage(filepath.Join(p.dir, uploadDir))
		free.underCap = stat.Max - stat.Used - stat.Reserved
		stat.Available = min(stat.Available, free.underCap+reclaimable)
		stat.Used = max(0, stat.Used-stat.Trash)
	}
	stat.Available = max(0, stat.Available)
	return stat, free, nil
}

// onSameFilesystem are the host's other paths on the same file system.
func (l *Local) onSameFilesystem(p *localPath) []*localPath {
	return slices.DeleteFunc(slices.Clone(l.attachedPaths()), func(other *localPath) bool {
		return other == p || other.filesystem.Load().id != p.filesystem.Load().id
	})
}

// unwritten is what the path's reservations have yet to take.
func (p *localPath) unwritten() (bytes int64) {
	for _, r := range p.reserved() {
		if r.size > 0 {
			bytes += max(0, r.size-diskUsage(r.target))
		}
	}
	return bytes
}

func (p *localPath) trashBytes() (bytes int64) {
	for _, t := range p.trash() {
		bytes += t.Bytes
	}
	return bytes
}

func (l *Local) health(p *localPath) (report storiface.HealthReport) {
	var err error
	if report.Stat, _, err = l.measure(p); err != nil {
		report = storiface.HealthReport{Stat: storiface.FsStat{Capacity: 1}, Err: err.Error()}
	} else {
		others := p.otherSigners(storiface.FTAll)
		report.Stat.SharedWith = sectorfile.JoinPathIDs(others[:min(len(others), sectorfile.MaxSharers)])
	}
	report.Stat.Unscanned = p.unscanned.Load()
	return report
}
