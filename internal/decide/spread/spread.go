// Package spread decides on which long-term path stored files belong: to empty a
// path, to fill a given one, or to even out how full they all are.
package spread

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A Path is one that is in reach.
type Path struct {
	Config storiface.PathConfig
	Stat   storiface.FsStat
}

// A Load is the files that one sector has on one path.
type Load struct {
	Sector abi.SectorID
	Files  storiface.SectorFileType
	From   storiface.PathID
}

// A Move gives a load its new path.
type Move struct {
	Load
	To storiface.PathID
}

// A pool is the space that some paths draw on: a file system, or what one path's cap leaves it.
type pool struct{ capacity, free int64 }

// fillWith is the used share of a pool, once it has so many more bytes.
func (p *pool) fillWith(bytes int64) float64 {
	return float64(p.capacity-p.free+bytes) / float64(max(p.capacity, 1))
}

type path struct {
	Path
	// own says how full the path is. Its disk must have the room too, and is the same pool unless the path has a cap.
	own, disk *pool
}

func (p *path) free() int64 { return min(p.own.free, p.disk.free) }

func (p *path) add(bytes int64) {
	p.own.free -= bytes
	if p.disk != p.own {
		p.disk.free -= bytes
	}
}

// A Planner counts each move that it has planned as made.
type Planner struct {
	size  abi.SectorSize
	paths map[storiface.PathID]*path
	// targets may take files. Unless the operator has named them, those of no weight are left out.
	targets []*path
}

// New plans for some paths. only, unless empty, has those that may take files.
func New(size abi.SectorSize, paths []Path, only []storiface.PathID) *Planner {
	planner, disks := &Planner{size: size, paths: map[storiface.PathID]*path{}}, map[string]*pool{}
	for _, given := range paths {
		stat, id := given.Stat, given.Config.ID
		disk := cmp.Or(stat.Filesystem, "path "+string(id))
		if disks[disk] == nil {
			disks[disk] = &pool{stat.Capacity, stat.FSAvailable - stat.Reserved}
		}
		p := &path{Path: given, own: disks[disk], disk: disks[disk]}
		if stat.Max > 0 {
			p.own = &pool{stat.Max, stat.Max - stat.Used - stat.Reserved}
		}
		planner.paths[id] = p
	}
	for _, id := range slices.Sorted(maps.Keys(planner.paths)) {
		p := planner.paths[id]
		if chosen := slices.Contains(only, id) || (len(only) == 0 && p.Config.Weight > 0); chosen && p.Config.CanStore && p.Stat.Unwritable == "" {
			planner.targets = append(planner.targets, p)
		}
	}
	return planner
}

// A finalized cache has a tree that is about 450 times smaller than its sector, and two small files.
const (
	cacheRatio = 450
	smallFiles = 512
)

// Bytes is the room that some stored files of a sector take, unless they have holes.
func Bytes(files storiface.SectorFileType, size abi.SectorSize) (bytes int64) {
	for _, file := range files.Each() {
		if file.Has(storiface.FTCache | storiface.FTUpdateCache) {
			bytes += int64(size)/cacheRatio + smallFiles
		} else {
			bytes += int64(size)
		}
	}
	return bytes
}

// Count takes a move as made.
func (p *Planner) Count(move Move) {
	bytes := Bytes(move.Files, p.size)
	if from := p.paths[move.From]; from != nil {
		from.add(-bytes)
	}
	if to := p.paths[move.To]; to != nil {
		to.add(bytes)
	}
}

// Place finds a load the emptiest path that takes it. Where the paths' filters keep an unsealed
// file apart, it goes by itself. A replica always stays with its cache, since a proof needs both.
func (p *Planner) Place(load Load) ([]Move, error) {
	move, err := p.choose(load)
	if err == nil {
		p.Count(move)
		return []Move{move}, nil
	}
	data, rest := load, load
	data.Files, rest.Files = load.Files&storiface.FTUnsealed, load.Files&^storiface.FTUnsealed
	if data.Files == storiface.FTNone || rest.Files == storiface.FTNone {
		return nil, err
	}
	first, restErr := p.Place(rest)
	if restErr != nil {
		return nil, restErr
	}
	second, err := p.Place(data)
	return append(first, second...), err
}

// filteredOut names the filters that keep a load from every other path.
func (p *Planner) filteredOut(load Load, from *path) error {
	var reasons []string
	for _, to := range p.targets {
		for _, file := range load.Files.Each() {
			if reason := pathchoice.Refusal(to.Config, file, load.Sector.Miner, from.Config); reason != "" && to != from {
				reasons = append(reasons, reason)
				break
			}
		}
	}
	return errors.New(pathchoice.Explain(fmt.Sprintf("no other long-term path may take its %s file", load.Files), reasons))
}

func (p *Planner) choose(load Load) (Move, error) {
	from, bytes := p.paths[load.From], Bytes(load.Files, p.size)
	if from == nil {
		return Move{}, fmt.Errorf("path %s is out of reach", load.From)
	}
	// A host reserves more for a cache than it takes.
	needed := max(bytes, load.Files.Space(p.size, storiface.PathStorage))
	var best *path
	var reason error
	for _, to := range p.targets {
		switch {
		case to == from || !to.Config.Allows(load.Files, load.Sector.Miner) || !from.Config.SendsTo(to.Config):
		case to.free() < needed:
			reason = fmt.Errorf("no path that may take its %s file has %s free", load.Files, units.Bytes(needed))
		case best == nil || to.own.fillWith(bytes) < best.own.fillWith(bytes):
			best = to
		}
	}
	switch {
	case best == nil && reason == nil:
		return Move{}, p.filteredOut(load, from)
	case best == nil:
		return Move{}, reason
	}
	return Move{load, best.Config.ID}, nil
}

// Even moves loads off the fullest paths, for as long as the path that takes one does not become fuller than the one that
// gives it. So no move is undone by the next plan. The loads are offered in their order, and each moves at most once.
func (p *Planner) Even(loads []Load) (moves []Move) {
	offered := map[storiface.PathID][]Load{}
	for _, load := range loads {
		if p.paths[load.From] != nil {
			offered[load.From] = append(offered[load.From], load)
		}
	}
	givers := slices.Sorted(maps.Keys(offered))
	for len(givers) > 0 {
		id := slices.MaxFunc(givers, func(a, b storiface.PathID) int {
			return cmp.Compare(p.paths[a].own.fillWith(0), p.paths[b].own.fillWith(0))
		})
		load, from := offered[id][0], p.paths[id].own
		bytes := Bytes(load.Files, p.size)
		if move, err := p.choose(load); err == nil && p.paths[move.To].own.fillWith(bytes) <= from.fillWith(-bytes) {
			p.Count(move)
			moves = append(moves, move)
		}
		if offered[id] = offered[id][1:]; len(offered[id]) == 0 {
			givers = slices.DeleteFunc(givers, func(other storiface.PathID) bool { return other == id })
		}
	}
	return moves
}
