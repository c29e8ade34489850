package db

import (
	"context"
	"time"

	"github.com/huandu/go-sqlbuilder"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

// RecentAttempts returns these workers' attempts that run now, or ended after since. Those that
// did not succeed come first, and then the newest, so that the limit cuts off old successes.
func (s *Store) RecentAttempts(ctx context.Context, workers []string, since time.Time, limit int) ([]sector.Attempt, error) {
	if len(workers) == 0 {
		return nil, nil
	}
	q := attemptTable.all()
	// Naming the workers in both halves lets each half use the index.
	q.Where(q.Or(
		q.And(q.In("worker", sqlbuilder.List(workers)), "ended = 0"),
		q.And(q.In("worker", sqlbuilder.List(workers)), q.GreaterThan("ended", since.UnixNano())),
	))
	return attemptTable.load(ctx, s, q.OrderByAsc("outcome = 'done'").OrderByDesc("started").Limit(limit))
}

// EndedAttempts returns a worker's attempts that have ended, newest first, after skipping some.
func (s *Store) EndedAttempts(ctx context.Context, worker string, skip, limit int) ([]sector.Attempt, error) {
	q := attemptTable.all()
	q.Where(q.Equal("worker", worker), "ended > 0")
	return attemptTable.load(ctx, s, q.OrderByDesc("ended").OrderByAsc("id").Limit(limit).Offset(skip))
}
