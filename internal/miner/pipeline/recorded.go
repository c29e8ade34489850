package pipeline

import (
	"iter"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// RecordedOn lists the sectors whose records place a file on any of some paths. Unlike the index, the
// records also know of a path that has not been scanned since the miner started.
func (p *Pipeline) RecordedOn(ids []storiface.PathID) (sectors []abi.SectorID) {
	for view := range p.Views(0) {
		for id := range recordedPaths(view) {
			if slices.Contains(ids, id) {
				sectors = append(sectors, p.id(view.Number))
				break
			}
		}
	}
	return sectors
}

// RecordedCounts counts, for each path, the sectors whose records place a file there.
func (p *Pipeline) RecordedCounts() map[storiface.PathID]int {
	counts := map[storiface.PathID]int{}
	var counted []storiface.PathID
	for view := range p.Views(0) {
		counted = counted[:0]
		for id := range recordedPaths(view) {
			if !slices.Contains(counted, id) {
				counted = append(counted, id)
				counts[id]++
			}
		}
	}
	return counts
}

// recordedPaths gives a path once for each of the sector's files on it.
func recordedPaths(view *sector.View) iter.Seq[storiface.PathID] {
	return func(yield func(storiface.PathID) bool) {
		for _, paths := range view.Locations {
			for _, id := range paths {
				if !yield(id) {
					return
				}
			}
		}
	}
}
