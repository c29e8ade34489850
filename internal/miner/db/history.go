package db

import (
	"context"
	"fmt"
	"time"

	"github.com/huandu/go-sqlbuilder"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// RecentAttempts returns the newest of these workers' attempts that run now, or ended after since.
func (s *Store) RecentAttempts(ctx context.Context, workers []string, since time.Time, limit int) ([]sector.Attempt, error) {
	if len(workers) == 0 {
		return nil, nil
	}
	q := attemptTable.all()
	q.Where(q.Or("ended = 0", q.GreaterThan("ended", since.UnixNano())), q.In("worker", sqlbuilder.List(workers)))
	return attemptTable.load(ctx, s, q.OrderByDesc("started").Limit(limit))
}

type hourCount struct{ hoursAgo, sectors int }

var hourTable = newTable("attempts", func(h *hourCount) []column {
	return []column{
		{"hours_ago", &h.hoursAgo},
		{"sectors", &h.sectors},
	}
})

// DoneByHour counts the sectors for which a task was done in each of the last hours, oldest first.
func (s *Store) DoneByHour(ctx context.Context, task storiface.TaskType, hours int) ([]int, error) {
	now := time.Now()
	q := hourTable.all()
	q.Select(q.As(fmt.Sprintf("(%s - ended) / %d", q.Var(now.UnixNano()), time.Hour), "hours_ago"), q.As("COUNT(DISTINCT sector)", "sectors"))
	q.Where(q.GreaterThan("ended", now.Add(-time.Duration(hours)*time.Hour).UnixNano()), q.LessEqualThan("ended", now.UnixNano()))
	q.Where(q.Equal("task", task), q.Equal("outcome", sector.OutcomeDone))
	rows, err := hourTable.load(ctx, s, q.GroupBy("hours_ago"))
	counts := make([]int, hours)
	for _, row := range rows {
		counts[hours-1-row.hoursAgo] = row.sectors
	}
	return counts, err
}
