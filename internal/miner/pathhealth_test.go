package miner

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

func TestDaysUntilFullHeedCapsSharedFilesystemsAndFailures(t *testing.T) {
	path := func(id storiface.PathID, store bool, stat storiface.FsStat, problem string) api.PathStatus {
		p := api.PathStatus{Attached: true, Stat: stat, Problem: problem}
		p.ID, p.CanStore = id, store
		return p
	}
	shared := storiface.FsStat{Capacity: 1000, FSAvailable: 600, Available: 600, Filesystem: "one"}
	copies := path("copies", true, storiface.FsStat{Capacity: 9000, FSAvailable: 7000, Available: 7000}, "")
	copies.AllowTypes = []string{"unsealed"}
	health := storageHealth([]api.PathStatus{
		path("a", true, shared, ""),
		path("b", true, shared, ""),
		path("capped", true, storiface.FsStat{Capacity: 1000, FSAvailable: 900, Max: 300, Available: 100}, ""),
		path("failed", true, storiface.FsStat{}, "it is failing"),
		copies,
		path("full", true, storiface.FsStat{Capacity: 100}, ""),
		path("idle", true, storiface.FsStat{Capacity: 100, FSAvailable: 100, Available: 100}, ""),
		path("scratch", false, storiface.FsStat{Capacity: 5000, FSAvailable: 5000, Available: 5000}, ""),
	}, map[storiface.PathID]int64{"a": 10, "b": 20, "capped": 25, "failed": 25, "scratch": 99, "copies": 7}, 1000, 10)

	days := map[storiface.PathID]float64{}
	for _, p := range health.Paths {
		if p.Filling.DaysUntilFull != nil {
			days[p.ID] = *p.Filling.DaysUntilFull
		}
	}
	want := []any{
		map[storiface.PathID]float64{"a": 20, "b": 20, "capped": 4, "copies": 1000, "full": 0},
		api.StorageTotals{InTrouble: 1, Capacity: 1500, Available: 800, Filling: api.Filling{BytesPerDay: 80, DaysUntilFull: new(10.0)}},
	}
	if diff := cmp.Diff(want, []any{days, health.StorageTotals}); diff != "" {
		t.Error(diff)
	}
}
