package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	hoursShown = 24
	// waitsShown is how much of the queue the overview has.
	waitsShown = 6
)

type overview struct {
	Steps                    []step
	InFlight, Sealed, Failed int
	PerDay                   int
	Hours                    []hour
	Bottleneck               *scheduler.Backlog
	Queue                    []scheduler.Backlog
	Workers, Troubled        int
	Load                     []gauge
}

// A step is a state with its sectors.
type step struct {
	gauge
	Count int
}

// An hour is one bar of the day's chart, in percent of the highest.
type hour struct {
	X, Count    int
	Top, Height float64
}

func (d *dashboard) overview(r *http.Request) (any, error) {
	var o overview
	o.countSectors(d.Census())
	sealed, err := d.History.DoneByHour(r.Context(), storiface.TTFinalize, hoursShown)
	if err != nil {
		return nil, err
	}
	for i, count := range sealed {
		o.PerDay += count
		height := gauge{Used: float64(count), Total: float64(slices.Max(sealed))}.Percent()
		o.Hours = append(o.Hours, hour{i, count, 100 - height, height})
	}
	queue, err := d.backlog(r)
	if err != nil {
		return nil, err
	}
	o.Queue, o.Bottleneck = queue[:min(len(queue), waitsShown)], bottleneck(queue)
	fleet, err := d.workersNamed(r.Context(), "")
	o.sumLoad(fleet)
	return o, err
}

func (o *overview) countSectors(census map[api.SectorState]int) {
	o.Sealed, o.Failed = census[api.StateSealed], census[api.StateFailed]
	var most int
	for _, state := range api.SectorStates() {
		if count := census[state]; count > 0 && state != api.StateSealed && state != api.StateFailed {
			o.Steps = append(o.Steps, step{gauge{Label: string(state), Used: float64(count)}, count})
			o.InFlight += count
			most = max(most, count)
		}
	}
	for i := range o.Steps {
		o.Steps[i].Total = float64(most)
	}
}

func (o *overview) sumLoad(fleet []worker) {
	var threads, cpus, memory, physical uint64
	var shares, gpus float64
	for _, w := range fleet {
		o.Workers++
		if w.Troubled() {
			o.Troubled++
		}
		if w.Enabled {
			box := w.Info.Resources
			threads, cpus = threads+w.CpuUse, cpus+box.CPUs
			memory, physical = memory+w.MemUsedMin, physical+box.MemPhysical
			shares, gpus = shares+w.GpuUsed, gpus+float64(len(box.GPUs))
		}
	}
	o.Load = []gauge{countGauge("Threads", float64(threads), float64(cpus)), bytesGauge("Memory", memory, physical), countGauge("GPUs", shares, gpus)}
}

// bottleneck is the largest wait among sectors that have begun. New sectors are
// let in at the slowest stage's pace, so their queue counts only if it is the only one.
func bottleneck(largestFirst []scheduler.Backlog) *scheduler.Backlog {
	if len(largestFirst) == 0 {
		return nil
	}
	begun := slices.IndexFunc(largestFirst, func(b scheduler.Backlog) bool { return b.Type != storiface.TTAddPiece })
	return &largestFirst[max(0, begun)]
}

func (d *dashboard) backlog(r *http.Request) ([]scheduler.Backlog, error) {
	queue, err := d.Backlog(r.Context())
	slices.SortStableFunc(queue, func(a, b scheduler.Backlog) int { return cmp.Compare(b.Count, a.Count) })
	return queue, err
}

func (d *dashboard) queue(r *http.Request) (any, error) { return d.backlog(r) }
