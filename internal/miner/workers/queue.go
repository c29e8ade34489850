package workers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// ruleOnWorker is that of a task which the scheduler has started, and which its worker holds back.
	ruleOnWorker scheduler.Rule = "queued on its worker"
	// sectorsNamed is how many a group of the scheduler's names too.
	sectorsNamed = 10
)

// Backlog is the scheduler's, with the tasks that wait in their workers' own queues, as for a GPU that another worker on the box has.
func (f *Fleet) Backlog(ctx context.Context) ([]scheduler.Backlog, error) {
	groups, err := f.Scheduler.Backlog(ctx)
	isQueued := func(call storiface.LiveCall) bool { return call.Waiting != "" }
	if err != nil || !slices.ContainsFunc(f.allLinks(), func(l *link) bool { return slices.ContainsFunc(l.latest.Load().Calls, isQueued) }) {
		return groups, err
	}
	views, err := f.Views(ctx)
	for _, view := range views {
		if view.Stats.Report == nil || !view.Stats.Enabled {
			continue
		}
		for _, call := range view.Stats.Report.Calls {
			// A task that is fetching makes a call of another type.
			at := slices.IndexFunc(view.Tasks, func(t scheduler.TaskView) bool {
				return t.Task.Sector.ID == call.ID.Sector && t.Task.Type == call.Task && t.RunWait == storiface.RunWaitRunning
			})
			if isQueued(call) && at >= 0 {
				groups = addQueued(groups, view.Stats.Info.Hostname, call, view.Tasks[at].Since)
			}
		}
	}
	return groups, err
}

func addQueued(groups []scheduler.Backlog, worker string, call storiface.LiveCall, since time.Time) []scheduler.Backlog {
	at := slices.IndexFunc(groups, func(g scheduler.Backlog) bool { return g.Type == call.Task && g.Rule == ruleOnWorker })
	if at < 0 {
		summary := fmt.Sprintf("%s is queued on %s: %s", call.Task.Short(), worker, call.Waiting)
		at, groups = len(groups), append(groups, scheduler.Backlog{Type: call.Task, Rule: ruleOnWorker, Summary: summary, Since: since})
	}
	g := &groups[at]
	if g.Count++; g.Count <= sectorsNamed {
		g.Sectors = append(g.Sectors, call.ID.Sector.Number)
	}
	if since.Before(g.Since) {
		g.Since = since
	}
	return groups
}
