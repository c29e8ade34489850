package lotussim

import (
	"cmp"
	"errors"

	"github.com/filecoin-project/lotus/storage/sealer/fsutil"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
)

// unlimited is an exbibyte.
const unlimited = 1 << 60

// A disk is a storage path. Its methods, and those of sector here, need the world's lock.
type disk struct {
	box  *box
	info storiface.StorageInfo
	// used counts a file in full from when its writing begins, as Lotus's reservations do.
	capacity, used int64
}

// A file is one of a sector's, and is in the index.
type file struct {
	disk *disk
	size int64
}

func newDisk(b *box, kind storiface.PathType) *disk {
	d := &disk{box: b, capacity: unlimited, info: storiface.StorageInfo{
		ID: storiface.ID(b.Name + "/" + string(kind)), Weight: 10,
		CanSeal: kind == storiface.PathSealing, CanStore: kind == storiface.PathStorage,
	}}
	if d.info.CanSeal {
		d.capacity = cmp.Or(b.Scratch, unlimited)
		if b.options.Groups {
			d.info.Groups, d.info.AllowTo = []storiface.Group{b.Name}, []storiface.Group{b.Name}
		}
	}
	return d
}

func (d *disk) report() storiface.HealthReport {
	report := storiface.HealthReport{Stat: fsutil.FsStat{Capacity: d.capacity, Available: d.capacity - d.used}}
	if d.box.dead() {
		report.Err = errDead.Error()
	}
	return report
}

func (d *disk) grow(bytes int64) {
	d.used += bytes
	must(d.box.index.StorageReportHealth(d.box.ctx, d.info.ID, d.report()))
}

func (d *disk) reserve(bytes int64) error {
	if bytes > d.capacity-d.used {
		return storiface.Err(storiface.ErrTempAllocateSpace, errors.New("no space"))
	}
	d.grow(bytes)
	return nil
}

// sizes says what these files will take once they are written, and their sum.
func (s *sector) sizes(kinds storiface.SectorFileType) (each map[storiface.SectorFileType]int64, sum int64) {
	each = map[storiface.SectorFileType]int64{}
	for _, kind := range kinds.AllSet() {
		size, err := kind.SealSpaceUse(s.fleet.SectorSize)
		must(err)
		each[kind] = int64(size)
		sum += int64(size)
	}
	return each, sum
}

func (s *sector) has(kinds storiface.SectorFileType) bool {
	for _, kind := range kinds.AllSet() {
		if _, found := s.files[kind]; !found {
			return false
		}
	}
	return true
}

// put replaces a file by one for which room has been reserved.
func (s *sector) put(kind storiface.SectorFileType, f file) {
	s.delete(kind)
	s.files[kind] = f
	must(s.index.StorageDeclareSector(s.ctx, f.disk.info.ID, s.ref.ID, kind, true))
}

func (s *sector) delete(kinds storiface.SectorFileType) {
	for kind, f := range s.files {
		if kinds.Has(kind) {
			delete(s.files, kind)
			f.disk.grow(-f.size)
			must(s.index.StorageDropSector(s.ctx, f.disk.info.ID, s.ref.ID, kind))
		}
	}
}
