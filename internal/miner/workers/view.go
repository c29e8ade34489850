package workers

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// Stats returns each worker's load, with its whole resource table as Lotus gives it.
func (f *Fleet) Stats(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) {
	stats, err := f.Loads(ctx)
	defaults := storiface.DefaultResources()
	for session, worker := range stats {
		if table := &worker.Info.Resources.Resources; len(*table) == 0 {
			*table = defaults
		} else {
			*table = table.Whole()
		}
		stats[session] = worker
	}
	return stats, err
}

// Loads is Stats with compact resource tables.
func (f *Fleet) Loads(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) {
	views, err := f.Scheduler.Workers(ctx)
	stats := map[uuid.UUID]storiface.WorkerStats{}
	for _, view := range views {
		if l, err := f.link(view.Session); err == nil && !l.stock.Load() {
			view.Stats.Report = l.latest.Load()
		}
		stats[view.Session] = view.Stats
	}
	return stats, err
}

// Jobs returns the tasks that each worker has been given.
func (f *Fleet) Jobs(ctx context.Context) (map[uuid.UUID][]storiface.WorkerJob, error) {
	views, err := f.Scheduler.Workers(ctx)
	callOf := map[uuid.UUID]storiface.CallID{}
	f.mu.Lock()
	for task, p := range f.byTask {
		if o := f.orphans[task]; o != nil && o.pending == p {
			task = o.placed
		}
		callOf[task] = p.id
	}
	f.mu.Unlock()

	jobs := map[uuid.UUID][]storiface.WorkerJob{}
	for _, view := range views {
		for _, t := range view.Tasks {
			jobs[view.Session] = append(jobs[view.Session], storiface.WorkerJob{
				ID: callOf[t.Task.ID], Sector: t.Task.Sector.ID, Task: t.Task.Type,
				RunWait: t.RunWait, Start: t.Since, Hostname: view.Stats.Info.Hostname,
			})
		}
	}
	return jobs, err
}

// Diagnose returns the scheduler's queue and open windows.
func (f *Fleet) Diagnose(ctx context.Context) (api.SchedDiag, error) {
	waiting, err := f.Scheduler.Waiting(ctx)
	if err != nil {
		return api.SchedDiag{}, err
	}
	views, err := f.Scheduler.Workers(ctx)
	info := api.SchedInfo{Requests: []api.SchedRequest{}, OpenWindows: []uuid.UUID{}}
	for _, t := range waiting {
		info.Requests = append(info.Requests, api.SchedRequest{Sector: t.Sector.ID, TaskType: t.Type, Priority: t.Priority, SchedID: t.ID})
	}
	for _, view := range views {
		for range view.OpenWindows {
			info.OpenWindows = append(info.OpenWindows, view.Session)
		}
	}
	return api.SchedDiag{SchedInfo: info}, err
}

// Why says what a task waits for, in the scheduler or on its worker. The summary is empty while it runs.
func (f *Fleet) Why(ctx context.Context, task uuid.UUID) (api.Wait, error) {
	wait, err := f.Scheduler.Why(ctx, f.placedAs(task))
	answer := api.Wait{Summary: wait.Summary, NeverFits: wait.NeverFits, ExpectedStart: wait.ExpectedStart, Workers: []api.WorkerRefusal{}}
	for _, w := range wait.Workers {
		answer.Workers = append(answer.Workers, refusalOf(w))
	}
	for _, group := range wait.Groups {
		answer.Groups = append(answer.Groups, api.RefusalGroup{Count: group.Count, Example: refusalOf(group.Example)})
	}
	if answer.Summary == "" {
		answer.Summary = f.heldUp(task)
	}
	return answer, err
}

func refusalOf(w scheduler.WorkerRefusal) api.WorkerRefusal {
	r := w.Refusal
	return api.WorkerRefusal{Worker: w.Worker, Rule: string(r.Rule), Need: r.Need, Free: r.Free, Reason: r.String()}
}

// Reasons is the short form of Why, for many tasks at once.
func (f *Fleet) Reasons(ctx context.Context, tasks []uuid.UUID) ([]scheduler.Reason, error) {
	reasons, err := f.Scheduler.Reasons(ctx, tasks)
	for i := range reasons {
		if reasons[i].Summary == "" {
			reasons[i].Summary = f.heldUp(tasks[i])
		}
	}
	return reasons, err
}

// heldUp explains a task that the scheduler does not count as waiting.
func (f *Fleet) heldUp(task uuid.UUID) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.byTask[task]
	switch o := f.orphans[task]; {
	case p == nil:
	case p.link == nil && o != nil:
		left := max(0, f.WorkerTimeout-time.Since(o.since)).Round(time.Second)
		return fmt.Sprintf("%s was running on a worker that has not attached again yet, and is given up in %s", o.Task.Type.Short(), left)
	case p.link == nil:
	case p.unconfirmed:
		return "its start on " + p.link.info.Hostname + " got no reply, so it is repeated once that worker is idle"
	default:
		if live, _ := p.link.liveCall(p.id); live.Waiting != "" {
			return live.Task.Short() + " is queued on " + p.link.info.Hostname + ": " + live.Waiting
		}
	}
	return ""
}
