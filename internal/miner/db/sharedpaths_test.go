package db

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

func TestOnlyEqualPathsAreShared(t *testing.T) {
	on := func(file storiface.SectorFileType, ids ...storiface.PathID) sector.Record {
		return sector.Record{Locations: sector.Locations{file: ids}, UsedPaths: ids}
	}
	all := func() []sector.Record {
		return []sector.Record{
			on(storiface.FTSealed, "a"), on(storiface.FTSealed, "a"), on(storiface.FTCache, "a"), on(storiface.FTSealed, "a", "b"), {},
		}
	}
	records := all()
	sharePaths(records)
	for i, want := range all() {
		if !cmp.Equal(records[i].Locations, want.Locations) || !cmp.Equal(records[i].UsedPaths, want.UsedPaths) {
			t.Errorf("record %d is now %+v", i, records[i])
		}
	}
	first, second := records[0], records[1]
	if &first.UsedPaths[0] != &second.UsedPaths[0] || &first.Locations[storiface.FTSealed][0] != &second.Locations[storiface.FTSealed][0] {
		t.Error("equal paths are kept twice")
	}
}
