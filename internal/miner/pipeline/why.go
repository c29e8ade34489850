package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// Why says what a sector waits for, or what it is doing instead.
func (p *Pipeline) Why(ctx context.Context, number abi.SectorNumber) (api.Wait, error) {
	view, err := p.views.get(number)
	if err != nil {
		return api.Wait{}, err
	}
	wait := api.Wait{Summary: view.Wait().Describe(time.Now()), Workers: []api.WorkerRefusal{}}
	if task := view.Wait().Task; task != uuid.Nil {
		err = p.askScheduler(ctx, task, &wait)
		wait.Summary = cmp.Or(wait.Summary, p.queuedOnWorker(view.Activity))
	}
	switch a := view.Activity; {
	case wait.Summary != "":
	case a != nil && a.AbortedIn != "":
		wait.Summary = abortPending
	case view.Error != "":
		wait.Summary = "it has failed: " + view.Error
	case a != nil && a.Attempt != nil:
		wait.Summary = fmt.Sprintf("%s is running on %s", a.Attempt.Task.Short(), a.Attempt.Worker)
	case view.InFlow():
		wait.Summary = "its task is being given to a worker"
	default:
		wait.Summary = "it waits for nothing: it is in " + string(view.State())
	}
	wait.Summary += chainAside(view)
	return wait, err
}

func (p *Pipeline) askScheduler(ctx context.Context, task uuid.UUID, into *api.Wait) error {
	wait, err := p.Scheduler.Why(ctx, task)
	into.Summary, into.NeverFits, into.ExpectedStart = wait.Summary, wait.NeverFits, wait.ExpectedStart
	for _, w := range wait.Workers {
		into.Workers = append(into.Workers, refusalOf(w))
	}
	for _, group := range wait.Groups {
		into.Groups = append(into.Groups, api.RefusalGroup{Count: group.Count, Example: refusalOf(group.Example)})
	}
	return err
}

func refusalOf(w scheduler.WorkerRefusal) api.WorkerRefusal {
	r := w.Refusal
	return api.WorkerRefusal{Worker: w.Worker, Rule: string(r.Rule), Need: r.Need, Free: r.Free, Reason: r.String()}
}

// queuedOnWorker explains a task that the scheduler counts as running, if its worker does not.
func (p *Pipeline) queuedOnWorker(activity *sector.Activity) string {
	if live := p.liveCall(activity); live.Waiting != "" {
		return live.Task.Short() + " is queued on " + activity.Attempt.Worker + ": " + live.Waiting
	}
	return ""
}

// chainAside is what to add to the reason of a sector that does not await lotus-miner.
func chainAside(view *sector.View) string {
	switch {
	case view.Chain == nil || view.Error != "" || view.AwaitsLotus():
	case !view.InFlow():
		return "; " + lotus.Status{State: lotus.State(view.Chain.FinalState)}.Doing()
	case view.Activity.LotusDoing != "":
		return "; " + view.Activity.LotusDoing
	case view.Chain.Redone != "":
		return "; it is sealed again because " + view.Chain.Redone
	}
	return ""
}

// CallOf gives the ID of the call that a task of the scheduler's is making, or zeros, and whether that call is being aborted.
func (p *Pipeline) CallOf(task scheduler.Task) (id storiface.CallID, aborting bool) {
	if slot := p.views.slot(task.Sector.ID.Number); slot != nil {
		if activity := slot.Load().Activity; activity != nil {
			for _, call := range activity.Calls {
				if call.Task == task.ID {
					return storiface.CallID{Sector: task.Sector.ID, ID: call.ID}, activity.Aborting
				}
			}
		}
	}
	return storiface.CallID{}, false
}

// sectorsNamed is how many a group of the scheduler's names too.
const sectorsNamed = 10

// WaitsWithoutTask groups by state the sectors that wait for something other than a worker, such as a ticket or a lock.
func (p *Pipeline) WaitsWithoutTask() (groups []api.QueueGroup) {
	for view := range p.Views(0) {
		wait := view.Wait()
		if wait.Reason == "" {
			continue
		}
		state := api.SectorState(shownState(view))
		at := slices.IndexFunc(groups, func(g api.QueueGroup) bool { return g.State == state })
		if at < 0 {
			at, groups = len(groups), append(groups, api.QueueGroup{State: state, Reason: wait.Describe(time.Now())})
		}
		if groups[at].Count++; groups[at].Count <= sectorsNamed {
			groups[at].Sectors = append(groups[at].Sectors, view.Number)
		}
	}
	slices.SortStableFunc(groups, func(a, b api.QueueGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}
