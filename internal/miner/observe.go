package miner

import (
	"strings"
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
	var latestBackup func() time.Time
	if m.backups.Keep > 0 {
		latestBackup = m.backups.Latest
	}
	server.Handle(metrics.Route, o.metrics.Handler(metrics.Cluster{
		Census: m.pipeline.Census, Backlog: m.fleet.Backlog, Workers: m.fleet.Loads,
		Standings: m.standings.List, Paths: m.pathStats, Traffic: m.local.Traffic, Pieces: m.catalog.Summary,
		Damaged: func() int { return len(m.scrubber.Findings()) }, LatestBackup: latestBackup,
	}), api.RoleRead)
	// A browser shows a cookie instead of a token, so the dashboard keeps its own door.
	server.Handle(dashboard.Root, dashboard.Handler(dashboard.Cluster{
		Miner: table, Actor: m.identity.Actor, Store: m.db, Sectors: m.pipeline, PiecesBefore: m.catalog.PageBefore,
	}, m.identity.Secret, verify), api.RoleAnyone)
	server.Redirect("/", dashboard.Root)
	server.Redirect(strings.TrimSuffix(dashboard.Root, "/"), dashboard.Root)
}

// pathStats has nil for a path that is lost.
func (m *miner) pathStats() map[storiface.PathID]*storiface.FsStat {
	stats := m.index.Stats()
	for _, id := range m.lostPaths() {
		if _, listed := stats[id]; !listed {
			stats[id] = nil
		}
	}
	return stats
}
