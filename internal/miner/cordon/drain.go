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
	worker, err := o.resolve(ctx, name)
	if err != nil {
		return api.DrainStatus{}, err
	}
	views, err := o.Workers(ctx)
	if err != nil {
		return api.DrainStatus{}, err
	}
	if !slices.ContainsFunc(views, func(v scheduler.WorkerView) bool { return nameOf(v) == worker && !v.Lost }) {
		return api.DrainStatus{}, fmt.Errorf("%s is not attached, so what it holds is not known", worker)
	}

	// Tasks are read before files: one that ends in between has declared its output by then.
	status := api.DrainStatus{Worker: worker}
	jobs, err := o.Jobs(ctx)
	if err != nil {
		return status, err
	}
	for _, view := range views {
		if nameOf(view) == worker {
			status.Tasks = append(status.Tasks, jobs[view.Session]...)
		}
	}
	onWorker := o.SectorsOn(o.pathsServedAlone(worker, views))
	if status.Unfinished, err = o.Unfinished(ctx, onWorker); err != nil {
		return status, err
	}
	status.Stored = len(onWorker) - len(status.Unfinished)
	status.Safe = o.book.Of(worker).Cordoned && len(status.Tasks) == 0 && len(status.Unfinished) == 0
	return status, nil
}

// pathsServedAlone lists the paths that only this worker serves. Workers that drain
// too do not count, or two on one mount would each be called safe to stop.
func (o operator) pathsServedAlone(worker string, views []scheduler.WorkerView) []storiface.PathID {
	var own []storiface.PathID
	servedByOthers := map[storiface.PathID]bool{}
	for _, view := range views {
		switch {
		case nameOf(view) == worker:
			own = append(own, o.PathsOf(view.Session)...)
		case view.Stats.Enabled && !view.Draining:
			for _, id := range o.PathsOf(view.Session) {
				servedByOthers[id] = true
			}
		}
	}
	return slices.DeleteFunc(own, func(id storiface.PathID) bool { return servedByOthers[id] })
}
