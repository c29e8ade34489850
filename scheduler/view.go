package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// WorkerView is a worker's load.
type WorkerView struct {
	Session uuid.UUID
	Stats   storiface.WorkerStats
	Tasks   []TaskView
	// OpenWindows is how many windows it offers: none while it is disabled.
	OpenWindows int
	// Lost is set while it has been silent past the worker timeout.
	Lost bool
	// Cordoned and Draining are as in its latest Description.
	Cordoned, Draining bool
}

// TaskView is a task that a worker has been given.
type TaskView struct {
	Task Task
	// RunWait is as in storiface.WorkerJob.
	RunWait int
	Since   time.Time
}

// A Wait explains why a task is not running.
type Wait struct {
	// Summary is one line for people. It is empty for a task that runs.
	Summary string
	// NeverFits is set if no known worker could run the task, even when idle.
	NeverFits bool
	// ExpectedStart is an estimate from the speeds seen so far, or zero if there is none.
	ExpectedStart time.Time
	// Workers has each worker that refuses the task, and Groups sums them up.
	Workers []WorkerRefusal
	Groups  []RefusalGroup
}

// A Reason is the short form of a Wait.
type Reason struct {
	Summary   string
	NeverFits bool
}

// A RefusalGroup counts the workers that refuse a task by one rule.
type RefusalGroup struct {
	Count int
	// Example is the one that comes closest to taking it.
	Example WorkerRefusal
}

// WorkerRefusal is one worker's part in a Wait.
type WorkerRefusal struct {
	Worker  string
	Refusal Refusal
}

func (c *core) viewWorkers() []WorkerView {
	views := make([]WorkerView, 0, len(c.workers))
	for _, w := range c.workers {
		view := WorkerView{Session: w.session, Stats: w.stats(), Lost: w.lost, Cordoned: w.Cordoned, Draining: w.Draining}
		show := func(l *ledger, runWait int) {
			for _, e := range l.entries() {
				view.Tasks = append(view.Tasks, TaskView{Task: e.Task, RunWait: runWait, Since: e.since})
			}
		}
		show(&w.active, storiface.RunWaitRunning)
		show(&w.preparing, storiface.RunWaitPrepared)
		for i := range w.windows {
			show(&w.windows[i], storiface.RunWaitAssigned+i)
		}
		if w.enabled() {
			view.OpenWindows = windowCount
		}
		views = append(views, view)
	}
	return views
}

func (w *workerState) stats() storiface.WorkerStats {
	stats := storiface.WorkerStats{
		Info:       w.Info,
		Tasks:      w.Tasks,
		Enabled:    w.enabled(),
		MemUsedMin: w.active.minMemory,
		MemUsedMax: w.active.maxMemory,
		GpuUsed:    w.active.gpuShare().Devices(),
		CpuUse:     w.active.threads,
		TaskCounts: map[string]int{},
	}
	for e := range w.active.claims {
		stats.TaskCounts[fmt.Sprintf("%d:%s", e.Sector.ProofType, e.Type)]++
	}
	if w.lost {
		stats.Problem = ErrWorkerLost.Error()
	} else if !w.enabled() {
		stats.Problem = w.problem.Error()
	}
	return stats
}

// viewWaiting lists the tasks that are in no window, in queue order.
func (c *core) viewWaiting() []Task {
	var tasks []Task
	for _, e := range inQueueOrder(maps.Values(c.tasks)) {
		if e.stage == waiting {
			tasks = append(tasks, e.Task)
		}
	}
	return tasks
}

// why answers with the same rules that decide uses.
func (c *core) why(id uuid.UUID) Wait {
	e := c.tasks[id]
	if e == nil || e.stage == running {
		return Wait{}
	}
	if e.stage == preparing {
		return Wait{Summary: fmt.Sprintf("%s is fetching its files to %s", e.Type.Short(), e.worker.Info.Hostname)}
	}

	var wait Wait
	note := func(w *workerState, refusal *Refusal) {
		if refusal != nil {
			wait.Workers = append(wait.Workers, WorkerRefusal{Worker: w.Info.Hostname, Refusal: *refusal})
		}
	}
	if e.stage == prepared {
		note(e.worker, e.worker.runnable(e))
	} else {
		for _, w := range c.workers {
			_, refusal := c.startable(e, w)
			note(w, refusal)
		}
	}
	wait.Summary = summarize(e.Type, wait.Workers)
	wait.NeverFits = !slices.ContainsFunc(c.workers, func(w *workerState) bool {
		return slices.Contains(w.Tasks, e.Type) && new(ledger).admit(&w.Description, e) == nil
	})
	for _, r := range wait.Workers {
		at := slices.IndexFunc(wait.Groups, func(g RefusalGroup) bool { return g.Example.Refusal.Rule == r.Refusal.Rule })
		if at < 0 {
			at, wait.Groups = len(wait.Groups), append(wait.Groups, RefusalGroup{Example: r})
		}
		wait.Groups[at].Count++
	}
	return wait
}

func (c *core) reasons(ids []uuid.UUID) []Reason {
	reasons := make([]Reason, len(ids))
	known := map[*class]Reason{}
	for i, id := range ids {
		e := c.tasks[id]
		if e == nil {
			continue
		}
		reason, ok := known[e.class]
		if !ok || e.class == nil {
			wait := c.why(id)
			reason = Reason{wait.Summary, wait.NeverFits}
			known[e.class] = reason
		}
		reasons[i] = reason
	}
	return reasons
}

// summarize quotes one worker that does this task at all, and counts the rest.
func summarize(task storiface.TaskType, refusals []WorkerRefusal) string {
	var able []WorkerRefusal
	for _, r := range refusals {
		if r.Refusal != notEnabled {
			able = append(able, r)
		}
	}
	if len(able) == 0 {
		return fmt.Sprintf("no attached worker has %s enabled", task.Short())
	}
	// A worker that is only short of room says more than one that cannot take the task.
	quoted := able[max(0, slices.IndexFunc(able, func(r WorkerRefusal) bool {
		return !slices.Contains([]Rule{RuleDisabled, RuleTask, RuleFiles, RulePaths}, r.Refusal.Rule)
	}))]
	summary := fmt.Sprintf("%s waits: %s: %s", task.Short(), quoted.Worker, quoted.Refusal)
	if len(able) > 1 {
		summary += fmt.Sprintf(" (and %d more)", len(able)-1)
	}
	return summary
}
