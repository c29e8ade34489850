package cordon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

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
	held, err := o.heldAlone(ctx, worker, views)
	for _, sector := range held {
		switch state, ours := o.StateOf(ctx, sector); {
		case !ours || state == api.StateSealed:
			status.Stored++
		default:
			status.Unfinished = append(status.Unfinished, api.HeldSector{Number: sector.Number, State: state})
		}
	}
	status.Safe = o.book.Of(worker).Cordoned && len(status.Tasks) == 0 && len(status.Unfinished) == 0
	return status, err
}

// heldAlone lists the sectors with a file on a path that only this worker serves.
// Workers that drain too do not count, or two on one mount would each be called safe to stop.
func (o operator) heldAlone(ctx context.Context, worker string, views []scheduler.WorkerView) ([]abi.SectorID, error) {
	own, others := map[storiface.PathID]bool{}, map[storiface.PathID]bool{}
	for _, view := range views {
		for _, id := range o.PathsOf(view.Session) {
			own[id] = own[id] || nameOf(view) == worker
			others[id] = others[id] || nameOf(view) != worker && view.Stats.Enabled && !view.Draining
		}
	}
	files, err := o.Files(ctx)
	held := map[abi.SectorID]bool{}
	for id, declared := range files {
		for _, file := range declared {
			if own[id] && !others[id] {
				held[file.SectorID] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(held), func(a, b abi.SectorID) int { return cmp.Compare(a.Number, b.Number) }), err
}
