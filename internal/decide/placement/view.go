package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// A WorkerView is a worker's load.
type WorkerView struct {
	Session uuid.UUID
	Stats   storiface.WorkerStats
	Tasks   []TaskView
	// OpenWindows is how many windows it offers: none while it is disabled.
	OpenWindows int
	// Lost is set while it has been silent past the worker timeout.
	Lost bool
	// These are as in its latest Description.
	Cordoned, Draining bool
	Machine            uuid.UUID
	Paths              []storiface.PathID
	Unready            map[storiface.TaskType]string
}

// A TaskView is a task that a worker has been given.
type TaskView struct {
	Task Task
	// RunWait is as in storiface.WorkerJob.
	RunWait int
	Since   time.Time
}

// Workers returns every worker's load, sorted by name.
func (c *Core) Workers() []WorkerView {
	views := make([]WorkerView, 0, len(c.workers))
	for _, w := range c.workers {
		view := WorkerView{
			Session: w.session, Stats: w.stats(), Lost: w.lost,
			Cordoned: w.Cordoned, Draining: w.Draining, Machine: w.Machine, Paths: w.Paths, Unready: w.Unready,
		}
		for _, e := range slices.Concat(slices.SortedFunc(slices.Values(w.running), compareEntries), w.preparing, w.inWindows) {
			view.Tasks = append(view.Tasks, TaskView{Task: e.Task, RunWait: e.runWait(), Since: c.epoch.Add(e.since)})
		}
		if w.enabled() {
			view.OpenWindows = windowCount
		}
		views = append(views, view)
	}
	return views
}

func (e *entry) runWait() int {
	switch e.state {
	case running:
		return storiface.RunWaitRunning
	case assigned:
		return storiface.RunWaitAssigned + e.window
	}
	return storiface.RunWaitPrepared
}

func (w *worker) stats() storiface.WorkerStats {
	stats := storiface.WorkerStats{
		Info:       w.Info,
		Tasks:      w.Tasks,
		Enabled:    w.enabled(),
		MemUsedMin: w.active.minMemory,
		MemUsedMax: w.active.maxMemory,
		GpuUsed:    w.active.gpuShare.Devices(),
		CpuUse:     w.active.threads,
		TaskCounts: map[string]int{},
	}
	for _, o := range w.offers {
		if count := w.active.count(o.kind); count > 0 {
			stats.TaskCounts[fmt.Sprintf("%d:%s", o.kind.proof, o.kind.task)] = count
		}
	}
	if w.lost {
		stats.Problem = ErrWorkerLost.Error()
	} else if !w.enabled() {
		stats.Problem = w.problem.Error()
	}
	return stats
}

// A Queue is a copy of the tasks that are in no window. Sorting it takes longer
// than copying it, and so is left to whoever asked.
type Queue struct{ tasks []queued }

type queued struct {
	queueKey queueKey
	task     Task
}

// Waiting returns the tasks that no worker has been given.
func (c *Core) Waiting() Queue {
	tasks := make([]queued, 0, len(c.tasks))
	for _, cl := range c.classes {
		for _, e := range cl.lanes[unassigned].items {
			tasks = append(tasks, queued{e.queueKey(), e.Task})
		}
	}
	return Queue{tasks}
}

// Sorted lists the tasks in queue order.
func (q Queue) Sorted() (tasks []Task) {
	slices.SortFunc(q.tasks, func(a, b queued) int { return a.queueKey.compare(b.queueKey) })
	for _, t := range q.tasks {
		tasks = append(tasks, t.task)
	}
	return tasks
}
