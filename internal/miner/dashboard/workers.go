package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

const (
	workersPerPage  = 24
	attemptsPerPage = 50
	// A card has at most so many paths, sectors that keep it from stopping, and last attempts of a worker that is gone.
	pathsOnCard, sectorsOnCard, attemptsOnCard = 6, 40, 3
)

// A card is a worker with all that is shown of it.
type card struct {
	api.WorkerStatus
	Gauges []gauge
	// MorePaths counts those that have no gauge.
	MorePaths int
	GPUs      []gpu
	Jobs      []storiface.WorkerJob
	// Queued counts the tasks in its windows.
	Queued int
	// Drain is set for a worker that is cordoned and attached. MoreHeld counts the sectors that are left out of it.
	Drain    *api.DrainStatus
	MoreHeld int
	// Latest is set for a worker that is gone.
	Latest []api.SectorAttempt
}

type gpu struct {
	storiface.GPU
	Calls []storiface.LiveCall
}

// byUrgency puts the workers in trouble first, then the slow ones, and then the cordoned ones. Otherwise they stay in the roster's order.
func byUrgency(roster []api.WorkerStatus) []api.WorkerStatus {
	var troubled, slow, cordoned, others []api.WorkerStatus
	for _, w := range roster {
		switch {
		case w.InTrouble():
			troubled = append(troubled, w)
		case w.IsSlow():
			slow = append(slow, w)
		case w.Standing.Cordoned:
			cordoned = append(cordoned, w)
		default:
			others = append(others, w)
		}
	}
	return slices.Concat(troubled, slow, cordoned, others)
}

// A listing is one page of the workers that a filter matches.
type listing struct {
	Filter  string
	Workers []api.WorkerStatus
	Pager   pager
}

func (d *dashboard) list(r *http.Request) (listing, error) {
	l := listing{Filter: r.URL.Query().Get("name")}
	roster, err := d.Miner.WorkerRoster(r.Context())
	text := strings.ToLower(strings.TrimSpace(l.Filter))
	roster = slices.DeleteFunc(byUrgency(roster), func(w api.WorkerStatus) bool { return !strings.Contains(strings.ToLower(w.Name), text) })
	l.Workers, l.Pager = pageOf(roster, workersPerPage, r.URL.Query(), "page")
	return l, err
}

type workerList struct {
	listing
	Cards []card
}

func (d *dashboard) workers(r *http.Request) (_ any, err error) {
	var page workerList
	if page.listing, err = d.list(r); err != nil {
		return nil, err
	}
	if page.Cards, err = d.cardsOf(r.Context(), page.Workers); err != nil {
		return nil, err
	}
	for i := range page.Cards {
		if c := &page.Cards[i]; c.IsGone() {
			c.Latest, _ = d.Miner.WorkerAttempts(r.Context(), c.Name, 0, attemptsOnCard) // it may just have been forgotten
		}
	}
	return page, nil
}

type workerPage struct {
	Name     string
	Cards    []card
	Attempts []api.SectorAttempt
	Pager    pager
}

// worker shows the workers of one name, and their history.
func (d *dashboard) worker(r *http.Request) (any, error) {
	query := r.URL.Query()
	page, number := workerPage{Name: query.Get("name")}, pageNumber(query, "page")
	roster, err := d.Miner.WorkerRoster(r.Context())
	if err != nil {
		return nil, err
	}
	attempts, err := d.Miner.WorkerAttempts(r.Context(), page.Name, number*attemptsPerPage, attemptsPerPage+1)
	if err != nil {
		return nil, requestError{err}
	}
	page.Attempts = attempts[:min(len(attempts), attemptsPerPage)]
	page.Pager = numberedPager(query, "page", number, len(attempts) > attemptsPerPage)
	named := slices.DeleteFunc(slices.Clone(roster), func(w api.WorkerStatus) bool { return w.Name != page.Name })
	page.Cards, err = d.cardsOf(r.Context(), named[:min(len(named), workersPerPage)])
	return page, err
}

func (d *dashboard) cardsOf(ctx context.Context, workers []api.WorkerStatus) ([]card, error) {
	var jobs map[uuid.UUID][]storiface.WorkerJob
	var storage api.StorageHealth
	if err := together(into(ctx, &jobs, d.Miner.WorkerJobs), into(ctx, &storage, d.Miner.StorageHealth)); err != nil {
		return nil, err
	}
	cards := make([]card, len(workers))
	for i, w := range workers {
		c := card{WorkerStatus: w}
		c.Jobs = slices.DeleteFunc(slices.Clone(jobs[w.Session]), func(j storiface.WorkerJob) bool { return j.RunWait >= storiface.RunWaitAssigned })
		c.Queued = len(jobs[w.Session]) - len(c.Jobs)
		// The last readings of a worker that does not answer would pass for present ones.
		if w.Enabled {
			c.addGauges(storage.Paths)
			c.addGPUs()
		}
		cards[i] = c
	}
	return cards, d.addDrains(ctx, cards)
}

func (d *dashboard) addDrains(ctx context.Context, cards []card) error {
	var cordoned []string
	for _, c := range cards {
		if c.Standing.Cordoned {
			cordoned = append(cordoned, c.Name)
		}
	}
	if cordoned == nil {
		return nil
	}
	drains, err := d.Miner.WorkerDrainStatuses(ctx, cordoned)
	for _, drain := range drains {
		more := max(0, len(drain.Unfinished)-sectorsOnCard)
		drain.Unfinished = drain.Unfinished[:len(drain.Unfinished)-more]
		for i := range cards {
			if c := &cards[i]; c.Name == drain.Worker && !c.IsGone() {
				c.Drain, c.MoreHeld = &drain, more
			}
		}
	}
	return err
}

func (c *card) addGauges(pathsByID []api.PathStatus) {
	box := c.Info.Resources
	c.Gauges = []gauge{countGauge("Threads", float64(c.CpuUse), float64(box.CPUs)), bytesGauge("Memory", c.MemUsedMin, box.MemPhysical)}
	if len(box.GPUs) > 0 {
		c.Gauges = append(c.Gauges, countGauge("GPUs", c.GpuUsed, float64(c.UsableGPUs())))
	}
	c.MorePaths = max(0, len(c.Paths)-pathsOnCard)
	for _, id := range c.Paths[:len(c.Paths)-c.MorePaths] {
		if at, found := slices.BinarySearchFunc(pathsByID, id, func(p api.PathStatus, id storiface.PathID) int { return cmp.Compare(p.ID, id) }); found {
			c.Gauges = append(c.Gauges, pathGauge(pathsByID[at]))
		}
	}
}

// addGPUs lists a worker's devices. Of a stock worker's, only the models are known.
func (c *card) addGPUs() {
	if c.Report == nil {
		for _, model := range c.Info.Resources.GPUs {
			c.GPUs = append(c.GPUs, gpu{GPU: storiface.GPU{Model: model}})
		}
		return
	}
	for _, device := range c.Report.GPUs {
		shown := gpu{device, slices.DeleteFunc(slices.Clone(c.Report.Calls), func(call storiface.LiveCall) bool { return !slices.Contains(call.GPUs, device.UUID) })}
		if isSetAside(c.Standing, device) {
			shown.Fault = cmp.Or(shown.Fault, "set aside")
		}
		c.GPUs = append(c.GPUs, shown)
	}
}

func isSetAside(standing api.Standing, device storiface.GPU) bool {
	return slices.ContainsFunc(standing.SetAside, func(aside api.SetAside) bool { return aside.GPU != "" && aside.GPU == device.UUID })
}

// Takes lists the worker's tasks in the order of the task table.
func (c card) Takes() []storiface.TaskType {
	return slices.DeleteFunc(storiface.TaskTypes(), func(task storiface.TaskType) bool { return !slices.Contains(c.Tasks, task) })
}

// InsecureParams reports whether any of its proofs would be made with development parameters.
func (c card) InsecureParams() bool {
	return c.Report != nil && slices.ContainsFunc(c.Tasks, func(task storiface.TaskType) bool {
		status := c.Report.ParamsOf(task)
		return status.Insecure && status.Problem == ""
	})
}
