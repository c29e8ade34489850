package pipeline

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

func sealedOn(path storiface.PathID, at time.Time) *sector.View {
	return &sector.View{Record: &sector.Record{
		SealedAt: at, Stored: storiface.FTSealed, Locations: sector.Locations{storiface.FTSealed: {path}, storiface.FTUnsealed: {"scratch"}},
	}}
}

func TestSectorsAreCountedByHourAndByTheMinersOwnDays(t *testing.T) {
	zone := time.FixedZone("east", 9*3600)
	now, midnight := time.Date(2026, 3, 2, 0, 30, 0, 0, zone), time.Date(2026, 3, 2, 0, 0, 0, 0, zone)
	var views []*sector.View
	for _, at := range []time.Time{
		{}, now.Add(time.Hour), midnight, midnight.Add(-time.Second), now.Add(-24*time.Hour + time.Second), now.Add(-24 * time.Hour),
		midnight.Add(-29 * day), midnight.Add(-29*day - time.Second),
	} {
		views = append(views, sealedOn("pool", at.UTC()))
	}
	h := sealedHistory(slices.Values(views), now)
	got := []any{h.Last24Hours, h.Hours[0], h.Hours[23], h.Last30Days, h.Days[0], h.Days[28], h.Days[29]}
	want := []any{4, 1, 3, 6, api.SealedDay{Date: "2026-02-01", Sectors: 1}, api.SealedDay{Date: "2026-03-01", Sectors: 3}, api.SealedDay{Date: "2026-03-02", Sectors: 2}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestThePaceOfFillingIsThatOfTheLastWeek(t *testing.T) {
	const size = 32 << 30
	now := time.Now()
	for name, test := range map[string]struct {
		ages []time.Duration
		want int64
	}{
		"an old cluster":   {[]time.Duration{day, 6 * day, 100 * day}, 2 * size / 7},
		"a young one":      {[]time.Duration{time.Hour, 2 * day}, size},
		"its first minute": {[]time.Duration{time.Minute}, 24 * size},
		"an idle one":      {[]time.Duration{8 * day}, 0},
	} {
		views := []*sector.View{sealedOn("pool", time.Time{})} // which was imported
		for _, age := range test.ages {
			views = append(views, sealedOn("pool", now.Add(-age)))
		}
		if got := filling(slices.Values(views), size, now); got["pool"] != test.want || got["scratch"] != 0 {
			t.Errorf("%s: got %v, want %d for the pool", name, got, test.want)
		}
	}
}
