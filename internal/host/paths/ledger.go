package paths

import (
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// A ledger is a path's reservations at one moment.
type ledger struct {
	path         *localPath
	open         []*reservation
	kept         []*keptRoom
	everReserved int64
}

func (p *localPath) ledger() ledger {
	p.mu.Lock()
	defer p.mu.Unlock()
	return ledger{p, slices.Collect(maps.Keys(p.reservations)), slices.Collect(maps.Values(p.kept)), p.everReserved}
}

// size is the most that unwritten can be. It does not touch the disk.
func (g ledger) size() (bytes int64) {
	for _, r := range g.open {
		bytes += r.size
	}
	for _, room := range g.kept {
		bytes += room.unwritten
	}
	return bytes
}

// unwritten is what the reservations have yet to take.
func (g ledger) unwritten() int64 {
	bytes := g.keptBytes()
	for _, r := range g.open {
		bytes += r.unwritten()
	}
	return bytes
}

// bySector is for the miner, which counts a task's room itself until a report lists it.
func (g ledger) bySector() *storiface.Reservations {
	bytes := map[abi.SectorID]int64{}
	for _, r := range g.open {
		if r.size > 0 && r.file != (sectorfile.ID{}) {
			bytes[r.file.Sector] += r.size
		}
	}
	listed := new(storiface.Reservations)
	for _, sector := range slices.SortedFunc(maps.Keys(bytes), sectorfile.CompareSectors) {
		listed.Sectors = append(listed.Sectors, storiface.SectorReservation{Sector: sector, Bytes: bytes[sector]})
	}
	return listed
}
