package miner

import (
	"cmp"
	"context"
	"math"
	"slices"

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
		Workers: m.scheduler.Workers, Jobs: m.fleet.Jobs, Machines: m.fleet.Machines,
		PathsOf: m.pathsOf, SectorsOn: m.index.SectorsOn, Unfinished: m.unfinishedAmong,
	})
}

// unfinishedAmong looks a sector up only if it is ours and not sealed. A drain
// asks twice a second, and a box can hold 100,000 that are sealed or foreign.
func (m *miner) unfinishedAmong(ctx context.Context, sectors []abi.SectorID) (unfinished []api.HeldSector, err error) {
	sealed := m.pipeline.InState(api.StateSealed, 0, math.MaxInt)
	for _, id := range sectors {
		if _, isSealed := slices.BinarySearch(sealed, id.Number); isSealed || !m.hasSector(id) {
			continue
		}
		page, err := m.pipeline.List(ctx, id.Number, 1)
		if err != nil {
			return nil, err
		}
		// It may have been sealed or removed meanwhile.
		if len(page) == 1 && page[0].Number == id.Number && page[0].State != api.StateSealed {
			unfinished = append(unfinished, api.HeldSector{Number: id.Number, State: page[0].State})
		}
	}
	slices.SortFunc(unfinished, func(a, b api.HeldSector) int { return cmp.Compare(a.Number, b.Number) })
	return unfinished, nil
}

func (m *miner) hasSector(id abi.SectorID) bool {
	return id.Miner == m.identity.Actor && slices.Contains(m.pipeline.InState("", id.Number, 1), id.Number)
}

func (m *miner) pathsOf(session uuid.UUID) []storiface.PathID {
	worker, _ := m.fleet.Identify(session) // one that has just gone has none
	return worker.Paths
}
