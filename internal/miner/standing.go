package miner

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/cordon"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

func (m *miner) openStandings(ctx context.Context, database *db.Store) (*cordon.Book, error) {
	return cordon.Open(ctx, database, func(worker string) {
		views, _ := m.scheduler.Workers(ctx) // fails only when the miner stops
		for _, view := range views {
			if view.Stats.Info.Hostname == worker {
				m.scheduler.CheckWorker(view.Session)
			}
		}
	})
}

func (m *miner) standingsAPI(book *cordon.Book) api.Standings {
	return book.API(cordon.Cluster{
		Workers: m.scheduler.Workers, Jobs: m.fleet.Jobs, Machines: m.fleet.Machines, Files: m.index.API().StorageList,
		PathsOf: m.pathsOf,
		StateOf: func(ctx context.Context, id abi.SectorID) (api.SectorState, bool) {
			sector, err := m.pipeline.Info(ctx, id.Number)
			return sector.State, err == nil && id.Miner == m.identity.Actor
		},
	})
}

func (m *miner) pathsOf(session uuid.UUID) []storiface.PathID {
	worker, _ := m.fleet.Identify(session) // one that has just gone has none
	return worker.Paths
}
