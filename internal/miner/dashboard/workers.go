package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

const workersPerPage = 24

type worker struct {
	storiface.WorkerStats
	Session  uuid.UUID
	Standing api.Standing
	// The rest is filled in only for those on the page.
	Gauges []gauge
	GPUs   []gpu
	Jobs   []storiface.WorkerJob
	Queued int
}

type gpu struct {
	storiface.GPU
	Calls []storiface.LiveCall
}

func (w worker) Name() string { return w.Info.Hostname }

// Troubled workers are listed first.
func (w worker) Troubled() bool {
	return !w.Enabled || len(w.Standing.SetAside) > 0 || slices.ContainsFunc(w.devices(), func(g storiface.GPU) bool { return g.Fault != "" })
}

// devices lists a worker's GPUs. Of a stock worker's, only the models are known.
func (w worker) devices() (all []storiface.GPU) {
	if w.Report != nil {
		return w.Report.GPUs
	}
	for _, model := range w.Info.Resources.GPUs {
		all = append(all, storiface.GPU{Model: model})
	}
	return all
}

// fleet returns the workers whose names have the text in them.
func (d *dashboard) workersNamed(ctx context.Context, text string) ([]worker, error) {
	stats, err := d.Miner.WorkerLoads(ctx)
	if err != nil {
		return nil, err
	}
	standings, err := d.Miner.WorkerStandings(ctx)
	byName := map[string]api.Standing{}
	for _, standing := range standings {
		byName[standing.Worker] = standing
	}
	var fleet []worker
	for session, s := range stats {
		if strings.Contains(strings.ToLower(s.Info.Hostname), strings.ToLower(strings.TrimSpace(text))) {
			fleet = append(fleet, worker{WorkerStats: s, Session: session, Standing: byName[s.Info.Hostname]})
		}
	}
	rank := map[bool]int{true: 0, false: 1}
	slices.SortFunc(fleet, func(a, b worker) int {
		return cmp.Or(rank[a.Troubled()]-rank[b.Troubled()], cmp.Compare(a.Name(), b.Name()), bytes.Compare(a.Session[:], b.Session[:]))
	})
	return fleet, err
}

// A listing is one page of the workers that a filter matches.
type listing struct {
	Filter             string
	Workers            []worker
	First, Last, Total int
	Previous, Next     string
}

func (d *dashboard) list(r *http.Request) (listing, error) {
	query := r.URL.Query()
	fleet, err := d.workersNamed(r.Context(), query.Get("name"))
	page, _ := strconv.Atoi(query.Get("page")) // anything else is the first
	page = max(0, min(page, (len(fleet)-1)/workersPerPage))
	start, end := page*workersPerPage, min(len(fleet), (page+1)*workersPerPage)
	l := listing{Filter: query.Get("name"), Workers: fleet[start:end], First: start + 1, Last: end, Total: len(fleet)}
	if start > 0 {
		l.Previous = with(query, "page", strconv.Itoa(page-1))
	}
	if end < len(fleet) {
		l.Next = with(query, "page", strconv.Itoa(page+1))
	}
	return l, err
}

// with returns the link to this page with one parameter changed.
func with(query url.Values, name, value string) string {
	query.Set(name, value)
	return "?" + query.Encode()
}

func (d *dashboard) workers(r *http.Request) (any, error) {
	l, err := d.list(r)
	if err != nil {
		return nil, err
	}
	jobs, err := d.Miner.WorkerJobs(r.Context())
	for i := range l.Workers {
		w := &l.Workers[i]
		box := w.Info.Resources
		w.Gauges = append([]gauge{
			countGauge("Threads", float64(w.CpuUse), float64(box.CPUs)),
			bytesGauge("Memory", w.MemUsedMin, box.MemPhysical),
		}, d.disks(r.Context(), w.Session)...)
		w.GPUs = gpusOf(*w)
		w.Jobs = slices.DeleteFunc(slices.Clone(jobs[w.Session]), func(j storiface.WorkerJob) bool { return j.RunWait >= storiface.RunWaitAssigned })
		w.Queued = len(jobs[w.Session]) - len(w.Jobs)
	}
	return l, err
}

func (d *dashboard) disks(ctx context.Context, session uuid.UUID) (disks []gauge) {
	for _, id := range d.PathsOf(session) {
		label := "Scratch"
		if info, err := d.Miner.StorageInfo(ctx, id); err == nil && info.CanStore {
			label = "Store"
		}
		stat, err := d.Miner.StorageStat(ctx, id)
		if err != nil {
			disks = append(disks, gauge{Label: label, Text: err.Error()})
			continue
		}
		total := cmp.Or(min(stat.Max, stat.Capacity), stat.Capacity)
		disks = append(disks, bytesGauge(label, max(0, total-stat.Available), total))
	}
	return disks
}

func gpusOf(w worker) (all []gpu) {
	for _, device := range w.devices() {
		shown := gpu{GPU: device}
		if w.Report != nil {
			shown.Calls = slices.DeleteFunc(slices.Clone(w.Report.Calls), func(c storiface.LiveCall) bool { return !slices.Contains(c.GPUs, device.UUID) })
		}
		if slices.ContainsFunc(w.Standing.SetAside, func(aside api.SetAside) bool { return aside.GPU != "" && aside.GPU == device.UUID }) {
			shown.Fault = cmp.Or(shown.Fault, "set aside")
		}
		all = append(all, shown)
	}
	return all
}
