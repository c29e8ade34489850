package index

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// Stat returns a path's latest report, or an error if it is silent or failing.
func (x *Index) Stat(id storiface.PathID) (storiface.FsStat, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p, err := x.path(id)
	if err == nil {
		err = p.problem()
	}
	if err != nil {
		return storiface.FsStat{}, err
	}
	return p.health.Stat, nil
}

// Stats is Stat for every path, with nil in place of an error.
func (x *Index) Stats() map[storiface.PathID]*storiface.FsStat {
	x.mu.Lock()
	defer x.mu.Unlock()
	stats := make(map[storiface.PathID]*storiface.FsStat, len(x.paths))
	for id, p := range x.paths {
		stats[id] = nil
		if p.problem() == nil {
			stats[id] = new(p.health.Stat)
		}
	}
	return stats
}

// Statuses gives every path with its latest report. It leaves blank what only others know of a path.
func (x *Index) Statuses() map[storiface.PathID]api.PathStatus {
	x.mu.Lock()
	defer x.mu.Unlock()
	statuses := make(map[storiface.PathID]api.PathStatus, len(x.paths))
	for id, p := range x.paths {
		status := api.PathStatus{StorageInfo: p.StorageInfo, Attached: true, Sectors: len(p.sectors)}
		if err := p.problem(); err != nil {
			status.Problem = err.Error()
		} else {
			status.Stat = p.health.Stat
		}
		statuses[id] = status
	}
	return statuses
}

// Readable reports whether the index can speak for a path: it is attached and
// scanned, and was not failing when it last reported. Any other path may hold anything.
func (x *Index) Readable(id storiface.PathID) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.paths[id]
	return p != nil && p.scanned && p.health.Err == ""
}

// Holders gives the files of a sector that each path is listed with.
func (x *Index) Holders(sector abi.SectorID) map[storiface.PathID]storiface.SectorFileType {
	x.mu.Lock()
	defer x.mu.Unlock()
	holders := make(map[storiface.PathID]storiface.SectorFileType, len(x.sectors[sector]))
	for _, held := range x.sectors[sector] {
		holders[held.path.ID] = held.types
	}
	return holders
}

// SectorsOn lists, once each and in no order, the sectors that have a file on any of some paths.
func (x *Index) SectorsOn(ids []storiface.PathID) (sectors []abi.SectorID) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var listed []*indexedPath
	for _, id := range ids {
		p := x.paths[id]
		if p == nil {
			continue
		}
		sectors = slices.Grow(sectors, len(p.sectors))
		for sector := range p.sectors {
			if len(listed) == 0 || !x.sectors[sector].areOnAny(listed) {
				sectors = append(sectors, sector)
			}
		}
		listed = append(listed, p)
	}
	return sectors
}

func (p *indexedPath) problem() error {
	if silence := time.Since(p.reportedAt); silence > silenceLimit {
		return fmt.Errorf("path %s has not reported for %s", p.ID, silence.Round(time.Second))
	}
	if p.health.Err != "" {
		return fmt.Errorf("path %s is failing: %s", p.ID, p.health.Err)
	}
	return nil
}

func (p *indexedPath) hasRoom(kind storiface.PathType, need int64) bool {
	return p.Serves(kind) && p.problem() == nil && p.health.Stat.Available >= need
}

func (x *Index) info(_ context.Context, id storiface.PathID) (storiface.StorageInfo, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p, err := x.path(id)
	if err != nil {
		return storiface.StorageInfo{}, err
	}
	return p.StorageInfo, nil
}

func (x *Index) list(context.Context) (map[storiface.PathID][]storiface.Decl, error) {
	x.mu.Lock()
	ids := slices.Collect(maps.Keys(x.paths))
	x.mu.Unlock()
	// Taking one path at a time keeps a large listing from holding up the cluster.
	lists := make(map[storiface.PathID][]storiface.Decl, len(ids))
	for _, id := range ids {
		if decls, attached := x.declarationsOn(id); attached {
			slices.SortFunc(decls, func(a, b storiface.Decl) int { return sectorfile.CompareSectors(a.SectorID, b.SectorID) })
			lists[id] = decls
		}
	}
	return lists, nil
}

func (x *Index) declarationsOn(id storiface.PathID) (decls []storiface.Decl, attached bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.paths[id]
	if p == nil {
		return nil, false
	}
	decls = make([]storiface.Decl, 0, len(p.sectors))
	for sector := range p.sectors {
		decls = append(decls, storiface.Decl{SectorID: sector, SectorFileType: x.sectors[sector].on(p).types})
	}
	return decls, true
}

func (x *Index) find(_ context.Context, sector abi.SectorID, types storiface.SectorFileType, size abi.SectorSize, allowFetch bool) ([]storiface.SectorStorageInfo, error) {
	if err := sectorfile.CheckTypes(types); err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	found := []storiface.SectorStorageInfo{}
	var holders []*indexedPath
	for _, held := range x.sectors[sector] {
		if held.types.Has(types) {
			info := held.path.sectorStorageInfo(sector, types)
			info.Weight = held.path.Weight * uint64(len((held.types & types).Each()))
			info.Primary = held.primary.Has(types)
			found, holders = append(found, info), append(holders, held.path)
		}
	}
	if allowFetch {
		for _, p := range x.pathsWithRoom(storiface.PathSealing, types.Space(size, storiface.PathSealing)) {
			sends := func(holder *indexedPath) bool { return holder.SendsTo(p.PathConfig) }
			if !slices.Contains(holders, p) && p.Allows(types, sector.Miner) && (len(holders) == 0 || slices.ContainsFunc(holders, sends)) {
				found = append(found, p.sectorStorageInfo(sector, types))
			}
		}
	}
	return found, nil
}

func (p *indexedPath) sectorStorageInfo(sector abi.SectorID, types storiface.SectorFileType) storiface.SectorStorageInfo {
	info := storiface.SectorStorageInfo{
		ID: p.ID, BaseURLs: p.URLs, CanSeal: p.CanSeal, CanStore: p.CanStore,
		AllowTypes: p.AllowTypes, DenyTypes: p.DenyTypes, AllowMiners: p.AllowMiners, DenyMiners: p.DenyMiners,
	}
	for _, base := range p.URLs {
		info.URLs = append(info.URLs, sectorfile.ID{Sector: sector, Type: types}.URL(base))
	}
	return info
}

// bestAlloc leaves the type filters to its caller, which may put each file on another path.
func (x *Index) bestAlloc(_ context.Context, types storiface.SectorFileType, size abi.SectorSize, kind storiface.PathType, miner abi.ActorID) ([]storiface.StorageInfo, error) {
	if err := cmp.Or(sectorfile.CheckTypes(types), sectorfile.CheckPathKind(kind)); err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	need := types.Space(size, kind)
	var best, tight []storiface.StorageInfo
	var refusals []string
	for _, p := range x.pathsWithRoom(kind, need) {
		// A stock worker asks for one file at a time. A replica and its cache go to one path if both get the same order.
		pair := types
		if both := types | pathchoice.Partners(types); kind == storiface.PathStorage && p.Allows(both, miner) {
			pair = both
		}
		switch refusal := pathchoice.Refusal(p.PathConfig, storiface.FTNone, miner); {
		case refusal != "":
			refusals = append(refusals, refusal)
		case p.hasRoom(kind, pair.Space(size, kind)):
			best = append(best, p.StorageInfo)
		default:
			tight = append(tight, p.StorageInfo)
		}
	}
	if best = append(best, tight...); len(best) == 0 {
		lack := fmt.Sprintf("no healthy %s path has %s for %s", kind, units.Bytes(need), types)
		return nil, fmt.Errorf("%w: %s", sectorfile.ErrNoSpace, pathchoice.Explain(lack, refusals))
	}
	return best, nil
}

func (p *indexedPath) rank() pathchoice.Rank {
	return pathchoice.RankOf(p.Weight, p.health.Stat.MinerRepo, p.health.Stat.Available)
}

// pathsWithRoom lists the healthy paths of a kind that have room, best first.
func (x *Index) pathsWithRoom(kind storiface.PathType, need int64) []*indexedPath {
	var paths []*indexedPath
	for _, p := range x.paths {
		if p.hasRoom(kind, need) {
			paths = append(paths, p)
		}
	}
	slices.SortFunc(paths, func(a, b *indexedPath) int {
		return cmp.Or(b.rank().Compare(a.rank()), cmp.Compare(a.ID, b.ID))
	})
	return paths
}

// CheckRoom fails once the index is at its limit.
func (x *Index) CheckRoom() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.checkRoom()
}

func (x *Index) checkRoom() error {
	if x.entries >= maxIndexEntries {
		return fmt.Errorf("the index is at its limit of %d sector copies", maxIndexEntries)
	}
	return nil
}
