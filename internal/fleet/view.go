package fleet

import (
	"context"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// Stats returns each worker's load.
func (f *Fleet) Stats(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) {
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
	for id, p := range f.pending {
		callOf[p.task] = id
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

// LivePaths maps each path of a worker that has not been given up to all of that worker's paths.
func (f *Fleet) LivePaths(ctx context.Context) (map[storiface.PathID][]storiface.PathID, error) {
	views, err := f.Scheduler.Workers(ctx)
	live := map[storiface.PathID][]storiface.PathID{}
	for _, view := range views {
		if worker, err := f.Identify(view.Session); err == nil && !view.Lost {
			for _, id := range worker.Paths {
				live[id] = worker.Paths
			}
		}
	}
	return live, err
}

// Why says what a task waits for, in the scheduler or on its worker. The summary is empty while it runs.
func (f *Fleet) Why(ctx context.Context, task uuid.UUID) (api.Wait, error) {
	wait, err := f.Scheduler.Why(ctx, task)
	answer := api.Wait{Summary: wait.Summary, Workers: []api.WorkerRefusal{}}
	for _, w := range wait.Workers {
		r := w.Refusal
		answer.Workers = append(answer.Workers, api.WorkerRefusal{Worker: w.Worker, Rule: string(r.Rule), Need: r.Need, Free: r.Free, Reason: r.String()})
	}
	if answer.Summary == "" {
		answer.Summary = f.heldUp(task)
	}
	return answer, err
}

// heldUp explains a task that the scheduler does not count as waiting.
func (f *Fleet) heldUp(task uuid.UUID) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if o := f.orphans[task]; o != nil {
		return o.Task.Type.Short() + " was running when the miner stopped, and its worker has not attached again yet"
	}
	for _, l := range f.links {
		for _, live := range l.latest.Load().Calls {
			if p := f.pending[live.ID]; live.Waiting != "" && p != nil && p.task == task {
				return live.Task.Short() + " is queued on " + l.info.Hostname + ": " + live.Waiting
			}
		}
	}
	return ""
}
