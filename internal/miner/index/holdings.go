package index

import (
	"cmp"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A holding is the files of one sector on one path.
type holding struct {
	path *indexedPath
	// primary is a subset of types.
	types, primary storiface.SectorFileType
}

// holdings are all of one sector's, sorted by path ID. Most sectors have
// one, for which a slice takes far less memory than a map.
type holdings []holding

func (h holdings) search(p *indexedPath) (at int, found bool) {
	return slices.BinarySearchFunc(h, p.ID, func(held holding, id storiface.PathID) int { return cmp.Compare(held.path.ID, id) })
}

// on returns a holding without files for a path that has none.
func (h holdings) on(p *indexedPath) holding {
	if at, found := h.search(p); found {
		return h[at]
	}
	return holding{path: p}
}

func (h holdings) areOnAny(paths []*indexedPath) bool {
	return slices.ContainsFunc(h, func(held holding) bool { return slices.Contains(paths, held.path) })
}

// current lists the copies that count.
func (h holdings) current() map[storiface.SectorFileType][]storiface.PathID {
	var withPrimary storiface.SectorFileType
	for _, held := range h {
		withPrimary |= held.primary
	}
	files := map[storiface.SectorFileType][]storiface.PathID{}
	for _, held := range h {
		for _, file := range (held.primary | held.types&^withPrimary).Each() {
			files[file] = append(files[file], held.path.ID)
		}
	}
	return files
}

// setHolding is the one place where a declaration changes. It tells the observer of any change.
func (x *Index) setHolding(sector abi.SectorID, held holding) {
	all := x.sectors[sector]
	if all.on(held.path) == held {
		return
	}
	switch at, found := all.search(held.path); {
	case held.types == storiface.FTNone:
		all = slices.Delete(all, at, at+1)
		delete(held.path.sectors, sector)
		x.entries--
	case found:
		all[at] = held
	default:
		all = slices.Insert(all, at, held)
		held.path.sectors[sector] = struct{}{}
		x.entries++
	}
	x.sectors[sector] = all
	if len(all) == 0 {
		delete(x.sectors, sector)
	}
	x.observer.FilesChanged(sector, all.current())
}
