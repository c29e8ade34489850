package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

var (
	sectors      = gauge("sectors", "Sectors in each state.", "state")
	queueDepth   = gauge("queue_tasks", "Waiting tasks, by the rule that most workers refuse them for.", "task", "reason")
	queueWait    = gauge("queue_longest_wait_seconds", "How long the oldest of them has waited.", "task", "reason")
	neverFit     = gauge("queue_unplaceable_tasks", "Waiting tasks that no known worker could run.", "task")
	workerUp     = gauge("worker_enabled", "1 while the worker answers and takes tasks.", "worker")
	cordoned     = gauge("worker_cordoned", "1 while it is cordoned or draining.", "worker")
	setAside     = gauge("worker_set_aside", "How many of its tasks and GPUs are set aside.", "worker")
	reserved     = gauge("worker_reserved", "What running tasks have reserved: threads, memory_bytes or gpus.", "worker", "resource")
	capacity     = gauge("worker_capacity", "What the worker has of the same.", "worker", "resource")
	pathHealthy  = gauge("path_healthy", "1 unless the path is failing, or has stopped reporting.", "path")
	pathWritable = gauge("path_writable", "1 unless a healthy path refuses new files.", "path")
	pathFree     = gauge("path_available_bytes", "Space that new work may use.", "path")
	damaged      = gauge("sectors_damaged", "Stored sectors whose latest full check has found a file damaged or missing.")
	latestBackup = gauge("backup_timestamp_seconds", "When the latest automatic backup was written, or 0 before the first.")
	pathCapacity = gauge("path_capacity_bytes", "The size of the path's file system.", "path")
)

// A Cluster is where the miner's readings come from.
type Cluster struct {
	Census    func() map[api.SectorState]int
	Backlog   func(context.Context) ([]scheduler.Backlog, error)
	Workers   func(context.Context) (map[uuid.UUID]storiface.WorkerStats, error)
	Standings func() []api.Standing
	// Paths has nil for one that is failing or silent.
	Paths   func() map[storiface.PathID]*storiface.FsStat
	Traffic Traffic
	// The rest are optional.
	Pieces  func() api.PieceSummary
	Damaged func() int
	// LatestBackup is the zero time if there is none.
	LatestBackup func() time.Time
}

// Miner has the miner's metrics.
type Miner struct {
	took, waited *prometheus.HistogramVec
}

// NewMiner returns metrics that have counted nothing yet.
func NewMiner() *Miner {
	return &Miner{
		took:   histogram("attempt_duration_seconds", "Attempts that have ended.", "task", "outcome"),
		waited: histogram("attempt_wait_seconds", "The time from a task's submission to its attempt.", "task"),
	}
}

// AttemptEnded counts an attempt.
func (m *Miner) AttemptEnded(task storiface.TaskType, outcome api.Outcome, waited, took time.Duration) {
	m.took.WithLabelValues(task.Short(), string(outcome)).Observe(took.Seconds())
	m.waited.WithLabelValues(task.Short()).Observe(waited.Seconds())
}

// Handler serves Route.
func (m *Miner) Handler(cluster Cluster) http.Handler { return serve(cluster.read, m.took, m.waited) }

func (c Cluster) read(ctx context.Context, s *scrape) error {
	s.addTraffic(c.Traffic)
	if c.Pieces != nil {
		s.addPieces(c.Pieces())
	}
	if c.Damaged != nil {
		s.add(damaged, float64(c.Damaged()))
	}
	if c.LatestBackup != nil {
		s.add(latestBackup, float64(max(0, c.LatestBackup().Unix())))
	}
	census := c.Census()
	for _, state := range api.SectorStates() {
		s.add(sectors, float64(census[state]), string(state))
	}
	for id, stat := range c.Paths() {
		s.addPath(string(id), stat)
	}
	for _, standing := range c.Standings() {
		s.add(cordoned, oneIf(standing.Cordoned), standing.Worker)
		s.add(setAside, float64(len(standing.SetAside)), standing.Worker)
	}

	queue, err := c.Backlog(ctx)
	if err != nil {
		return err
	}
	for _, b := range queue {
		s.add(queueDepth, float64(b.Count), b.Type.Short(), string(b.Rule))
		s.max(queueWait, time.Since(b.Since).Seconds(), b.Type.Short(), string(b.Rule))
		s.add(neverFit, oneIf(b.NeverFits)*float64(b.Count), b.Type.Short())
	}
	workers, err := c.Workers(ctx)
	for _, worker := range workers {
		s.addWorker(worker)
	}
	return err
}

// addPath gives a lost path no room, and leaves out the figures that are not known.
func (s *scrape) addPath(id string, stat *storiface.FsStat) {
	s.add(pathHealthy, oneIf(stat != nil), id)
	if stat == nil {
		s.add(pathFree, 0, id)
		return
	}
	s.add(pathWritable, oneIf(stat.Unwritable == ""), id)
	s.add(pathFree, float64(stat.Available), id)
	s.add(pathCapacity, float64(stat.Capacity), id)
}

func (s *scrape) addWorker(worker storiface.WorkerStats) {
	name, box := worker.Info.Hostname, worker.Info.Resources
	s.max(workerUp, oneIf(worker.Enabled), name)
	for resource, amounts := range map[string][2]float64{
		"threads":      {float64(worker.CpuUse), float64(box.CPUs)},
		"memory_bytes": {float64(worker.MemUsedMin), float64(box.MemPhysical)},
		"gpus":         {worker.GpuUsed, float64(worker.UsableGPUs())},
	} {
		s.add(reserved, amounts[0], name, resource)
		s.add(capacity, amounts[1], name, resource)
	}
	if worker.Report != nil {
		s.addGPUs(name, *worker.Report)
	}
}
