package workers

import (
	"context"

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

// Views are the scheduler's, with what only the links know.
func (f *Fleet) Views(ctx context.Context) ([]scheduler.WorkerView, error) {
	views, err := f.Scheduler.Workers(ctx)
	for i := range views {
		l, gone := f.link(views[i].Session)
		if gone != nil {
			continue
		}
		stats := &views[i].Stats
		if stats.GPUsOutOfService = int(l.gpusOutOfService.Load()); !l.stock.Load() {
			stats.Report = l.latest.Load()
		}
	}
	return views, err
}

// Loads is Stats with compact resource tables.
func (f *Fleet) Loads(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) {
	views, err := f.Views(ctx)
	stats := map[uuid.UUID]storiface.WorkerStats{}
	for _, view := range views {
		stats[view.Session] = view.Stats
	}
	return stats, err
}

// A CallFinder gives the ID of a task's call, or zeros, and whether that call is being aborted.
type CallFinder func(scheduler.Task) (id storiface.CallID, aborting bool)

// Jobs returns the tasks that each worker has been given.
func (f *Fleet) Jobs(ctx context.Context, callOf CallFinder) (map[uuid.UUID][]storiface.WorkerJob, error) {
	views, err := f.Scheduler.Workers(ctx)
	jobs := map[uuid.UUID][]storiface.WorkerJob{}
	for _, view := range views {
		for _, t := range view.Tasks {
			id, aborting := callOf(t.Task)
			if t.Task.Type == storiface.TTDataCid {
				id = f.dataCids.callOf(t.Task.ID)
			}
			jobs[view.Session] = append(jobs[view.Session], storiface.WorkerJob{
				ID: id, Sector: t.Task.Sector.ID, Task: t.Task.Type,
				RunWait: t.RunWait, Start: t.Since, Hostname: view.Stats.Info.Hostname, AbortPending: aborting, GivenUp: view.Lost,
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

// Reported returns a call as its worker last reported it, which is blank if it did not.
func (f *Fleet) Reported(session, call uuid.UUID) storiface.LiveCall {
	if l, err := f.link(session); err == nil {
		for _, live := range l.latest.Load().Calls {
			if live.ID.ID == call {
				return live
			}
		}
	}
	return storiface.LiveCall{}
}
