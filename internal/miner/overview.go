package miner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
	"github.com/sealyard/sealyard/storiface"
)

const maxAttemptsPage = 10_000

func (m *miner) overviewAPI() api.Overview {
	filling := sparingly(func(context.Context) (map[storiface.PathID]int64, error) { return m.pipeline.Filling(), nil })
	recorded := sparingly(func(context.Context) (map[storiface.PathID]int, error) { return m.pipeline.RecordedCounts(), nil })
	return api.Overview{
		WorkerRoster: m.roster,
		WorkerForget: func(ctx context.Context, typed string) error {
			name, err := m.cordonCluster().Resolve(ctx, m.standings, typed)
			if err != nil {
				return err
			}
			return m.fleet.Forget(ctx, name)
		},
		WorkerAttempts:    m.workerAttempts,
		SealingQueue:      sparingly(m.queue),
		SealingBottleneck: sparingly(m.bottleneck),
		SealedHistory:     sparingly(func(context.Context) (api.SealedHistory, error) { return m.pipeline.SealedHistory(), nil }),
		StorageHealth: func(ctx context.Context) (api.StorageHealth, error) {
			bytesPerDay, err := filling(ctx)
			if err != nil {
				return api.StorageHealth{}, err
			}
			roster, err := m.fleet.Roster(ctx)
			if err != nil {
				return api.StorageHealth{}, err
			}
			paths := m.pathStatuses(roster)
			err = countSectorsOutOfReach(ctx, paths, recorded)
			return storageHealth(paths, bytesPerDay, m.identity.Actor, m.identity.SectorSize), err
		},
	}
}

// roster adds what the fleet does not know of its workers: their standings, and the health of their paths.
func (m *miner) roster(ctx context.Context) ([]api.WorkerStatus, error) {
	roster, err := m.fleet.Roster(ctx)
	for i := range roster {
		w := &roster[i]
		w.Standing = m.standings.Of(w.Name)
		if !w.Enabled {
			continue
		}
		for _, id := range w.Paths {
			if stat, err := m.index.Stat(id); err != nil {
				w.Troubles = append(w.Troubles, err.Error())
			} else if stat.Unwritable != "" {
				w.Troubles = append(w.Troubles, fmt.Sprintf("path %s takes no new files: %s", id, stat.Unwritable))
			}
		}
	}
	return roster, err
}

func (m *miner) workerAttempts(ctx context.Context, typed string, skip, limit int) ([]api.SectorAttempt, error) {
	if skip < 0 || limit < 1 || limit > maxAttemptsPage {
		return nil, fmt.Errorf("cannot skip %d attempts and list %d: the limit is from 1 to %d", skip, limit, maxAttemptsPage)
	}
	// A worker that is forgotten, or has another name by now, is known only to its attempts.
	name, unknown := m.cordonCluster().Resolve(ctx, m.standings, typed)
	stored, err := m.db.EndedAttempts(ctx, cmp.Or(name, typed), skip, limit)
	if len(stored) == 0 && skip == 0 {
		err = cmp.Or(err, unknown)
	}
	attempts := make([]api.SectorAttempt, len(stored))
	for i, a := range stored {
		attempts[i] = api.SectorAttempt{Sector: a.Sector, Attempt: pipeline.StoredAttempt(a)}
	}
	return attempts, err
}

func (m *miner) queue(ctx context.Context) ([]api.QueueGroup, error) {
	backlog, err := m.fleet.Backlog(ctx)
	groups := make([]api.QueueGroup, len(backlog))
	for i, b := range backlog {
		groups[i] = api.QueueGroup{
			Task: b.Type, Rule: string(b.Rule), Reason: b.Summary, NeverFits: b.NeverFits, Count: b.Count, Since: b.Since, Sectors: b.Sectors,
		}
	}
	slices.SortStableFunc(groups, func(a, b api.QueueGroup) int { return cmp.Compare(b.Count, a.Count) })
	return append(groups, m.pipeline.WaitsWithoutTask()...), err
}

func (m *miner) bottleneck(ctx context.Context) (api.Bottleneck, error) {
	profiles, err := m.workerProfiles(ctx)
	if err != nil {
		return api.Bottleneck{}, err
	}
	return m.config.FindBottleneck(m.identity.SectorSize, profiles), nil
}
