package db

import (
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// sharePaths gives the records that name the same paths one map and one list of them. A
// miner has many sectors on few paths, and a record's maps and lists are never changed in place.
func sharePaths(records []sector.Record) {
	locations, usedPaths := map[string]sector.Locations{}, map[string][]storiface.PathID{}
	for i := range records {
		r := &records[i]
		if len(r.Locations) > 0 {
			r.Locations = firstEqual(locations, r.Locations)
		}
		if len(r.UsedPaths) > 0 {
			r.UsedPaths = firstEqual(usedPaths, slices.Clip(r.UsedPaths))
		}
	}
}

// firstEqual returns the first value that printed as this one does. fmt prints a map in the order of its keys.
func firstEqual[T any](seen map[string]T, value T) T {
	key := fmt.Sprintf("%#v", value)
	if first, ok := seen[key]; ok {
		return first
	}
	seen[key] = value
	return value
}
