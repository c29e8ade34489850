package simtest

import (
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// An index lists what the machine has told it to.
type index struct {
	miner *miner
	// hosts has the boxes that have attached each path.
	hosts   map[*disk][]*box
	entries map[fileKey][]entry
	locks   []*lock
}

type entry struct {
	*disk
	primary bool
}

type lock struct {
	sector      abi.SectorNumber
	read, write storiface.SectorFileType
}

func (x *index) lists(d *disk, key fileKey) bool {
	return slices.ContainsFunc(x.entries[key], func(e entry) bool { return e.disk == d })
}

// current leaves out the other copies of a file that has a primary one.
func (x *index) current(key fileKey) []entry {
	if primary := slices.DeleteFunc(slices.Clone(x.entries[key]), func(e entry) bool { return !e.primary }); len(primary) > 0 {
		return primary
	}
	return x.entries[key]
}

func (x *index) set(d *disk, number abi.SectorNumber, files storiface.SectorFileType, listed, primary bool) {
	for _, file := range files.Each() {
		key := fileKey{number, file}
		wasPrimary := slices.Contains(x.entries[key], entry{d, true})
		x.entries[key] = without(without(x.entries[key], entry{d, true}), entry{d, false})
		if listed && len(x.hosts[d]) > 0 {
			x.entries[key] = append(x.entries[key], entry{d, primary || wasPrimary})
		}
	}
	holders := placement.Holders{}
	for _, file := range sector.AllFiles.Each() {
		for _, e := range x.current(fileKey{number, file}) {
			holders[file] = append(holders[file], e.config.ID)
		}
		slices.Sort(holders[file])
	}
	x.miner.schedule(func(core *placement.Core) { core.SetFiles(sectorID(number), holders) })
}

func (x *index) attach(b *box, d *disk) {
	x.hosts[d] = append(without(x.hosts[d], b), b)
	x.report(d, d.health(!b.stock))
}

func (x *index) report(d *disk, health storiface.HealthReport) {
	if len(x.hosts[d]) > 0 {
		d.scanned = d.scanned || (health.Err == "" && !health.Stat.Unscanned)
		d.reportedFailing = health.Err != ""
		x.miner.post(sector.PathReported{Config: d.config, Health: health})
		x.miner.schedule(func(core *placement.Core) { core.SetPath(placement.Path{Config: d.config, Health: health}) })
	}
}

func (x *index) detach(b *box, d *disk) {
	x.hosts[d] = without(x.hosts[d], b)
	if len(x.hosts[d]) > 0 {
		return
	}
	for number := range abi.SectorNumber(highestNumber) {
		x.set(d, number+1, sector.AllFiles, false, false)
	}
	x.miner.post(sector.PathRemoved{Path: d.config.ID})
	x.miner.schedule(func(core *placement.Core) { core.RemovePath(d.config.ID) })
}

func (x *index) tryLock(wanted *lock) bool {
	if slices.ContainsFunc(x.locks, func(l *lock) bool {
		return l.sector == wanted.sector && (l.write.Has(wanted.read|wanted.write) || l.read.Has(wanted.write))
	}) {
		return false
	}
	x.locks = append(x.locks, wanted)
	return true
}
