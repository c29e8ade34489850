package db

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

var attemptTable = newTable("attempts", func(a *sector.Attempt) []column {
	return []column{
		{"id", &a.ID},
		{"sector", &a.Sector},
		{"task", &a.Task},
		{"worker", &a.Worker},
		{"session", &a.Session},
		{"machine", &a.Machine},
		{"call_id", &a.Call},
		{"outcome", &a.Outcome},
		{"error", &a.Error},
		{"started", timeColumn{&a.Started}},
		{"ended", timeColumn{&a.Ended}},
		{"repo", &a.Repo},
		{"stock", &a.Stock},
		{"warning", &a.Warning},
	}
})

var saveAttempt = attemptTable.upsert("call_id", "outcome", "error", "ended", "warning")

// Attempts returns those of the sectors from first to last, by sector and then oldest first.
func (s *Store) Attempts(ctx context.Context, first, last abi.SectorNumber) ([]sector.Attempt, error) {
	q := attemptTable.all()
	return attemptTable.load(ctx, s, q.Where(q.Between("sector", first, last)).OrderByAsc("sector").OrderByAsc("started"))
}

// RunningAttempts returns those that have no outcome yet.
func (s *Store) RunningAttempts(ctx context.Context) ([]sector.Attempt, error) {
	// Only a literal matches the partial index.
	return attemptTable.load(ctx, s, attemptTable.all().Where("outcome = 'running'").OrderByAsc("started"))
}
