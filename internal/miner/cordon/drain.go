package cordon

import (
	"context"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

func (o operator) drainStatus(ctx context.Context, name string) (api.DrainStatus, error) {
	worker, err := o.Resolve(ctx, o.book, name)
	if err != nil {
		return api.DrainStatus{}, err
	}
	statuses, err := o.drainStatuses(ctx, []string{worker})
	switch {
	case err != nil:
		return api.DrainStatus{}, err
	case len(statuses) == 0:
		return api.DrainStatus{}, fmt.Errorf("%s is not attached, so what it holds is not known", worker)
	}
	return statuses[0], nil
}

func (o operator) drainStatuses(ctx context.Context, names []string) (statuses []api.DrainStatus, _ error) {
	views, err := o.Workers(ctx)
	if err != nil {
		return nil, err
	}
	// Tasks are read before files: one that ends in between has declared its output by then.
	jobs, err := o.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	byName, servers := map[string][]scheduler.WorkerView{}, o.serversOfPaths(views)
	for _, view := range views {
		byName[nameOf(view)] = append(byName[nameOf(view)], view)
	}
	for _, worker := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.ContainsFunc(byName[worker], func(v scheduler.WorkerView) bool { return !v.Lost }) {
			continue
		}
		status := api.DrainStatus{Worker: worker}
		var own []storiface.PathID
		for _, view := range byName[worker] {
			status.Tasks, own = append(status.Tasks, jobs[view.Session]...), append(own, o.PathsOf(view.Session)...)
		}
		servedAlone := slices.DeleteFunc(own, func(id storiface.PathID) bool {
			return slices.ContainsFunc(servers[id], func(name string) bool { return name != worker })
		})
		onWorker := o.SectorsOn(servedAlone)
		if status.Unfinished, err = o.Unfinished(ctx, onWorker); err != nil {
			return nil, err
		}
		status.Stored = len(onWorker) - len(status.Unfinished)
		status.Safe = o.book.Of(worker).Cordoned && len(status.Tasks) == 0 && len(status.Unfinished) == 0
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// serversOfPaths names the workers that will go on serving each path. Workers that
// drain do not count, or two on one mount would each be called safe to stop.
func (o operator) serversOfPaths(views []scheduler.WorkerView) map[storiface.PathID][]string {
	servers := map[storiface.PathID][]string{}
	for _, view := range views {
		if view.Stats.Enabled && !view.Draining {
			for _, id := range o.PathsOf(view.Session) {
				servers[id] = append(servers[id], nameOf(view))
			}
		}
	}
	return servers
}
