package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

const (
	maxBars    = 3000
	laneHeight = 14
	// thinnestBar keeps a task of a few seconds in sight, in percent of the width.
	thinnestBar = 0.15
	tickCount   = 6
)

var (
	periods       = []string{"5m", "1h", "6h", "24h", "168h"}
	defaultPeriod = "6h"
)

type timeline struct {
	listing
	Period  string
	Periods []string
	Ticks   []string
	Rows    []timelineRow
	// Cut is set if older attempts of the period are left out.
	Cut bool
}

type timelineRow struct {
	Worker string
	Height int
	Bars   []bar
}

// A bar is an attempt. Left and Width are in percent.
type bar struct {
	sector.Attempt
	Left, Width float64
	Top         int
	Took        string
}

func (d *dashboard) timeline(r *http.Request) (any, error) {
	t := timeline{Period: cmp.Or(r.URL.Query().Get("period"), defaultPeriod), Periods: periods}
	if !slices.Contains(periods, t.Period) {
		return nil, requestError{fmt.Errorf("the period must be one of %s", periods)}
	}
	period, err := time.ParseDuration(t.Period)
	if err != nil {
		return nil, err
	}
	if t.listing, err = d.list(r); err != nil {
		return nil, err
	}
	var names []string
	for _, w := range t.Workers {
		if !slices.Contains(names, w.Name()) {
			names = append(names, w.Name())
		}
	}
	now := time.Now()
	attempts, err := d.History.RecentAttempts(r.Context(), names, now.Add(-period), maxBars)
	t.Cut = len(attempts) == maxBars
	slices.SortFunc(attempts, func(a, b sector.Attempt) int { return a.Started.Compare(b.Started) })
	for _, name := range names {
		t.Rows = append(t.Rows, layOut(name, attempts, now, period))
	}
	for i := range tickCount {
		t.Ticks = append(t.Ticks, span(period*time.Duration(tickCount-i)/tickCount)+" ago")
	}
	return t, err
}

// layOut puts each of a worker's attempts, oldest first, into the first lane that is free.
func layOut(worker string, attempts []sector.Attempt, now time.Time, period time.Duration) timelineRow {
	row := timelineRow{Worker: worker}
	position := func(t time.Time) float64 { return max(0, 100-100*now.Sub(t).Seconds()/period.Seconds()) }
	var busyUntil []time.Time
	for _, a := range attempts {
		if a.Worker != worker {
			continue
		}
		end := cmp.Or(a.Ended, now)
		lane := slices.IndexFunc(busyUntil, func(t time.Time) bool { return !t.After(a.Started) })
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, end)
		}
		busyUntil[lane] = end
		left := min(position(a.Started), 100-thinnestBar)
		row.Bars = append(row.Bars, bar{a, left, max(thinnestBar, position(end)-left), lane * laneHeight, span(end.Sub(a.Started))})
	}
	row.Height = max(1, len(busyUntil)) * laneHeight
	return row
}
