package miner

import (
	"context"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/metrics"
	"github.com/sealyard/sealyard/internal/miner/dashboard"
	"github.com/sealyard/sealyard/storiface"
)

// An observer is the metrics and the dashboard.
type observer struct{ metrics *metrics.Miner }

func newObserver() observer { return observer{metrics.NewMiner()} }

func (o observer) attemptEnded(attempt sector.Attempt, waited time.Duration) {
	o.metrics.AttemptEnded(attempt.Task, api.Outcome(attempt.Outcome), waited, attempt.Ended.Sub(attempt.Started))
}

func (o observer) serve(server *api.Server, m *miner, table *api.Miner, verify api.Verifier) {
	server.Handle(metrics.Route, o.metrics.Handler(metrics.Cluster{
		Census: m.pipeline.Census, Backlog: m.scheduler.Backlog, Workers: m.fleet.Loads,
		Standings: m.standings.List, Paths: m.pathStats, Traffic: m.local.Traffic,
	}), api.RoleRead)
	// A browser shows a cookie instead of a token, so the dashboard keeps its own door.
	server.Handle(dashboard.Root, dashboard.Handler(dashboard.Cluster{
		Miner: table, History: m.db, Census: m.pipeline.Census, InState: m.pipeline.InState,
		Backlog: m.scheduler.Backlog, PathsOf: m.pathsOf,
	}, m.identity.Secret, verify), api.RoleAnyone)
}

// pathStats leaves out the paths that are silent or failing.
func (m *miner) pathStats(ctx context.Context) map[storiface.PathID]storiface.FsStat {
	views, _ := m.scheduler.Workers(ctx) // fails only when the miner stops
	stats := map[storiface.PathID]storiface.FsStat{}
	for _, view := range views {
		for _, id := range view.Paths {
			if stat, err := m.index.Stat(id); err == nil {
				stats[id] = stat
			}
		}
	}
	return stats
}
