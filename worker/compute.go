package worker

import (
	"context"
	"errors"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/storiface"
)

// compute takes memory, the GPUs and cores, and runs the child.
func (a *attempt) compute(ctx context.Context, freesSpace bool) (result child.Result, err error) {
	a.request.Passes = a.passesFor(a.request)
	want, err := a.wants(a.request)
	if err != nil {
		return result, err
	}
	if a.admission == nil { // A task that runs again has kept it.
		if a.admission, err = a.admit(ctx, a.request.Task, a.request.Sector, a.showWaiting); err != nil {
			return result, err
		}
	}
	a.lease, err = a.acquire(ctx, want, a.showWaiting)
	if errors.Is(err, slots.ErrCannotFit) {
		err = temporary(err)
	}
	if err != nil {
		return result, err
	}
	if len(a.lease.CPUs) > 0 {
		a.request.Cores = child.Cores{Own: a.lease.CPUs, Box: a.box.slots.CPUs()}
	}
	if a.restarts == 0 {
		a.call.Begin()
	}
	a.showLease()
	log.Infow("task started", "task", a.request.Task.Short(), "sector", a.request.Sector.ID.Number, "call", a.call.ID().ID)

	err = a.call.Checkpoint(a.checkpoint())
	switch {
	case err == nil && a.request.Data != nil: // its stream ends with this process anyway
		return a.overseer().runAttached(ctx)
	case err == nil:
		a.child, err = a.childFor(a.call.Scratch, a.request, a.lease).Detach(a.request)
		if err == nil {
			return a.follow(ctx)
		}
	}
	if freesSpace && journal.IsNoSpace(err) {
		return a.overseer().runInScratch(ctx)
	}
	return result, err
}

func (a *attempt) overseer() *overseer {
	return &overseer{worker: a.worker, request: a.request, lease: a.lease, show: a.call.Update, watch: child.Watch{Dir: a.call.Scratch}}
}

func (a *attempt) showWaiting(reason string) {
	a.call.Update(func(status *storiface.LiveCall) { status.Waiting = reason })
}

func (a *attempt) showLease() {
	held := a.lease.Held()
	a.call.Update(func(status *storiface.LiveCall) { status.GPUs, status.CPUs = held.GPUs, held.CPUs })
	if len(held.GPUs) > 0 {
		a.miner.nudge()
	}
}

// follow waits for the detached child, and ends it or leaves it if ctx ends first.
func (a *attempt) follow(ctx context.Context) (child.Result, error) {
	defer a.child.Close()
	defer a.box.disown(a.child)
	overseer := a.overseer()
	overseer.follow(ctx, a.child.Group, a.child.Done())
	if a.leavesTasks(ctx) && child.Running(a.call.Scratch) {
		return child.Result{}, journal.ErrLeftRunning
	}
	if err := a.child.Abort(); err != nil { // nothing happens to one that has ended
		return child.Result{}, err
	}
	result, err := a.child.Result(a.request)
	if err != nil && a.worthRestarting(ctx) {
		return a.runAgain(ctx, err)
	}
	return overseer.assignBlame(ctx, result, err)
}
