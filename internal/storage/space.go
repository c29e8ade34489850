package storage

import (
	"path/filepath"

	"github.com/sealyard/sealyard/internal/hardware"
	"github.com/sealyard/sealyard/storiface"
)

// measure finds a path's space. spare is what is free beyond all reservations,
// with no partial deleted, and may be negative.
func (l *Local) measure(p *localPath) (stat storiface.FsStat, spare int64, err error) {
	if err := p.checkMounted(); err != nil {
		return stat, 0, err
	}
	disk, err := findFilesystem(p.dir, p.filesystem.Load())
	if err != nil {
		return stat, 0, err
	}
	p.filesystem.Store(disk)
	stat.Filesystem = disk.id

	// Reservations are measured first, so that what is written meanwhile counts
	// twice rather than not at all.
	stat.Reserved = p.unwritten()
	promised := stat.Reserved
	for _, other := range l.mounted() {
		if other != p && other.filesystem.Load().id == disk.id {
			promised += other.unwritten()
		}
	}
	capacity, free, err := hardware.FreeDisk(p.dir)
	if err != nil {
		return storiface.FsStat{}, 0, err
	}
	stat.Capacity, stat.FSAvailable, spare = max(1, capacity), free, free-promised
	if stat.Max = int64(p.config().MaxStorage); stat.Max > 0 {
		for _, fileType := range storiface.FTAll.Each() {
			stat.Used += dirUsage(filepath.Join(p.dir, fileType.String()))
		}
		spare = min(spare, stat.Max-stat.Used-stat.Reserved)
	}
	var reclaimable int64
	for _, d := range l.partials(p) {
		reclaimable += diskUsage(d.name)
	}
	stat.FSAvailable += reclaimable
	stat.Available = max(0, spare+reclaimable)
	return stat, spare, nil
}

// unwritten is what the path's reservations have yet to take.
func (p *localPath) unwritten() (bytes int64) {
	for _, r := range p.reserved() {
		bytes += max(0, r.size-diskUsage(r.target))
	}
	return bytes
}

func (l *Local) health(p *localPath) storiface.HealthReport {
	stat, _, err := l.measure(p)
	if err != nil {
		return storiface.HealthReport{Stat: storiface.FsStat{Capacity: 1}, Err: err.Error()}
	}
	return storiface.HealthReport{Stat: stat}
}
