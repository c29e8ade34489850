package db

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// RecentAttempts returns the newest of these workers' attempts that run now, or ended after since.
func (s *Store) RecentAttempts(ctx context.Context, workers []string, since time.Time, limit int) ([]sector.Attempt, error) {
	if len(workers) == 0 {
		return nil, nil
	}
	args := []any{since.UnixNano(), limit}
	var places []string
	for _, worker := range workers {
		args = append(args, worker)
		places = append(places, fmt.Sprintf("$%d", len(args)))
	}
	return queryWith(ctx, s, attemptFields, `SELECT `+attemptColumns+` FROM attempts
		WHERE (ended = 0 OR ended > $1) AND worker IN (`+strings.Join(places, ", ")+`) ORDER BY started DESC LIMIT $2`, args...)
}

type hourRow struct{ hoursAgo, count int }

func (r *hourRow) fields() []any { return []any{&r.hoursAgo, &r.count} }

// DoneByHour counts the sectors for which a task was done in each of the last hours, oldest first.
func (s *Store) DoneByHour(ctx context.Context, task storiface.TaskType, hours int) ([]int, error) {
	now := time.Now()
	rows, err := query[hourRow](ctx, s, `SELECT ($1 - ended) / $2, COUNT(DISTINCT sector) FROM attempts
		WHERE ended > $3 AND ended <= $1 AND task = $4 AND outcome = $5 GROUP BY 1`,
		now.UnixNano(), int64(time.Hour), now.Add(-time.Duration(hours)*time.Hour).UnixNano(), task, sector.OutcomeDone)
	counts := make([]int, hours)
	for _, row := range rows {
		counts[hours-1-row.hoursAgo] = row.count
	}
	return counts, err
}
