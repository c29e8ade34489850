package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
)

const (
	maxBars    = 3000
	laneHeight = 14
	// thinnestBar is in percent of the width. An outline in the style sheet then keeps a bar a few pixels wide.
	thinnestBar = 0.15
	tickCount   = 6

	// Each failure gets a mark that a finger can hit: markHeight pixels high, and on a phone markWidth percent wide.
	// Marks that would overlap stand one below the other, up to maxMarkLanes.
	markHeight, markWidth = 26, 8.5
	maxMarkLanes          = 4
	failuresPerPage       = 50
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
	// Failures is one page of those of all rows, newest first.
	Failures     []api.SectorAttempt
	FailurePager pager
}

type timelineRow struct {
	Worker string
	Height int
	Bars   []bar
	Marks  []bar
	// Unmarked counts the failures that had no room for a mark.
	Unmarked int
}

// A bar is an attempt. Left and Width are in percent.
type bar struct {
	sector.Attempt
	Left, Width float64
	Top         int
	Took        string
}

func isFailure(a sector.Attempt) bool {
	return a.Outcome != sector.OutcomeDone && a.Outcome != sector.OutcomeRunning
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
		if !slices.Contains(names, w.Name) {
			names = append(names, w.Name)
		}
	}
	now := time.Now()
	attempts, err := d.Store.RecentAttempts(r.Context(), names, now.Add(-period), maxBars)
	t.Cut = len(attempts) == maxBars
	slices.SortFunc(attempts, func(a, b sector.Attempt) int { return a.Started.Compare(b.Started) })
	for _, name := range names {
		t.Rows = append(t.Rows, layOut(name, attempts, now, period))
	}
	for i := range tickCount {
		t.Ticks = append(t.Ticks, span(period*time.Duration(tickCount-i)/tickCount)+" ago")
	}
	var failures []api.SectorAttempt
	for _, a := range slices.Backward(attempts) {
		if isFailure(a) {
			failures = append(failures, api.SectorAttempt{Sector: a.Sector, Attempt: pipeline.StoredAttempt(a)})
		}
	}
	t.Failures, t.FailurePager = pageOf(failures, failuresPerPage, r.URL.Query(), "failures")
	return t, err
}

// layOut puts each of a worker's attempts, oldest first, into the first lane that is free. The marks of failures go below.
func layOut(worker string, attempts []sector.Attempt, now time.Time, period time.Duration) timelineRow {
	row := timelineRow{Worker: worker}
	position := func(t time.Time) float64 { return min(100, max(0, 100-100*now.Sub(t).Seconds()/period.Seconds())) }
	var lanes lanes
	for _, a := range attempts {
		if a.Worker == worker {
			end := cmp.Or(a.Ended, now)
			left := min(position(a.Started), 100-thinnestBar)
			top := laneHeight * lanes.take(position(a.Started), position(end))
			row.Bars = append(row.Bars, bar{a, left, max(thinnestBar, position(end)-left), top, span(end.Sub(a.Started))})
		}
	}
	row.Height = max(1, len(lanes)) * laneHeight
	// The thinnest are drawn last, or their neighbours' outlines would hide them.
	slices.SortStableFunc(row.Bars, func(a, b bar) int { return cmp.Compare(min(b.Width, 1), min(a.Width, 1)) })

	failures := slices.DeleteFunc(slices.Clone(row.Bars), func(b bar) bool { return !isFailure(b.Attempt) })
	slices.SortStableFunc(failures, func(a, b bar) int { return a.Ended.Compare(b.Ended) })
	lanes = nil
	for _, mark := range failures {
		mark.Left = position(mark.Ended)
		if lane := lanes.take(mark.Left, mark.Left+markWidth); lane < maxMarkLanes {
			mark.Top = row.Height + lane*markHeight + markHeight/2
			row.Marks = append(row.Marks, mark)
		} else {
			row.Unmarked++
		}
	}
	row.Height += min(len(lanes), maxMarkLanes) * markHeight
	return row
}

// lanes has the position up to which each lane is taken.
type lanes []float64

// take returns the first lane that is free from a position on. Positions must not go back.
func (l *lanes) take(from, to float64) int {
	lane := slices.IndexFunc(*l, func(takenUpTo float64) bool { return takenUpTo <= from })
	if lane < 0 {
		lane, *l = len(*l), append(*l, 0)
	}
	(*l)[lane] = to
	return lane
}
