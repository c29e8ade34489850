package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// The overview has so many groups of the queue, and workers that need attention.
	waitsShown, urgentShown = 6, 6
)

type overview struct {
	Steps                    []step
	InFlight, Sealed, Failed int

	History     api.SealedHistory
	Hours, Days chart

	Bottleneck api.Bottleneck
	Queue      []api.QueueGroup
	// Waiting counts tasks, and WaitingWithoutTask the sectors that wait for something other than a worker.
	Waiting, WaitingWithoutTask int
	// WaitingByTask has a group for each type of task, largest first.
	WaitingByTask []api.QueueGroup

	Workers api.WorkerCounts
	Urgent  []api.WorkerStatus
	Load    []gauge
	Storage api.StorageTotals
}

// A step is a state with its sectors.
type step struct {
	gauge
	Count int
}

// A chart is counts as upright bars.
type chart struct {
	Name    string
	Most    int
	Columns []column
}

// A column's Top and Height are in percent of the highest.
type column struct {
	X           int
	Top, Height float64
	Title       string
}

func chartOf(name string, counts []int, label func(i int) string) chart {
	c := chart{Name: name, Most: slices.Max(append([]int{0}, counts...))}
	for i, count := range counts {
		height := gauge{Used: float64(count), Total: float64(c.Most)}.Percent()
		c.Columns = append(c.Columns, column{i, 100 - height, height, fmt.Sprintf("%s: %d", label(i), count)})
	}
	return c
}

func (d *dashboard) overview(r *http.Request) (any, error) {
	var (
		o       overview
		history api.SealedHistory
		queue   []api.QueueGroup
		roster  []api.WorkerStatus
		storage api.StorageHealth
	)
	ctx := r.Context()
	if err := together(
		into(ctx, &history, d.Miner.SealedHistory), into(ctx, &o.Bottleneck, d.Miner.SealingBottleneck), into(ctx, &queue, d.Miner.SealingQueue),
		into(ctx, &roster, d.Miner.WorkerRoster), into(ctx, &storage, d.Miner.StorageHealth),
	); err != nil {
		return nil, err
	}
	o.Storage = storage.StorageTotals
	o.countSectors(d.Sectors.Census())
	o.drawHistory(history)
	o.countWaits(queue)
	o.sumUpWorkers(roster)
	return o, nil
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

func (o *overview) drawHistory(history api.SealedHistory) {
	var perDay []int
	for _, day := range history.Days {
		perDay = append(perDay, day.Sectors)
	}
	o.History = history
	o.Hours = chartOf("Sectors sealed in each hour", history.Hours, func(i int) string { return fmt.Sprintf("%d h ago", len(history.Hours)-1-i) })
	o.Days = chartOf("Sectors sealed on each day", perDay, func(i int) string { return history.Days[i].Date })
}

func (o *overview) countWaits(queue []api.QueueGroup) {
	o.Queue = queue[:min(len(queue), waitsShown)]
	byTask := map[storiface.TaskType]int{}
	for _, group := range queue {
		if group.State != "" {
			o.WaitingWithoutTask += group.Count
			continue
		}
		o.Waiting += group.Count
		byTask[group.Task] += group.Count
	}
	for task, count := range byTask {
		o.WaitingByTask = append(o.WaitingByTask, api.QueueGroup{Task: task, Count: count})
	}
	slices.SortFunc(o.WaitingByTask, func(a, b api.QueueGroup) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Task, b.Task)) })
}

func (o *overview) sumUpWorkers(roster []api.WorkerStatus) {
	o.Workers = api.CountWorkers(roster)
	var threads, cpus, memory, physical uint64
	var shares, gpus float64
	counted := map[string]bool{}
	for _, w := range byUrgency(roster) {
		if (w.InTrouble() || w.IsSlow()) && len(o.Urgent) < urgentShown {
			o.Urgent = append(o.Urgent, w)
		}
		if w.Enabled {
			box := w.Info.Resources
			threads, cpus = threads+w.CpuUse, cpus+box.CPUs
			memory, physical = memory+w.MemUsedMin, physical+box.MemPhysical
			shares, gpus = shares+w.GpuUsed, gpus+float64(countNewGPUs(w, counted))
		}
	}
	o.Load = []gauge{countGauge("Threads", float64(threads), float64(cpus)), bytesGauge("Memory", memory, physical), countGauge("GPUs", shares, gpus)}
}

// countNewGPUs leaves out the devices that another worker on the box has too. A stock worker names none, so all of its own count.
func countNewGPUs(w api.WorkerStatus, counted map[string]bool) int {
	count := w.UsableGPUs()
	if w.Report == nil {
		return count
	}
	for _, device := range w.Report.GPUs {
		if device.UUID == "" || device.Fault != "" || isSetAside(w.Standing, device) {
			continue
		}
		if counted[device.UUID] {
			count--
		}
		counted[device.UUID] = true
	}
	return max(0, count)
}

func (d *dashboard) queue(r *http.Request) (any, error) { return d.Miner.SealingQueue(r.Context()) }
