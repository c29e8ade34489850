package db

import (
	"context"
	"database/sql"

	"github.com/sealyard/sealyard/api"
)

type standingRow api.Standing

const standingColumns = `worker, cordoned, draining, set_aside`

func (r *standingRow) fields() []any {
	return []any{&r.Worker, &r.Cordoned, &r.Draining, jsonColumn{&r.SetAside}}
}

// SaveStanding replaces a worker's standing.
func (s *Store) SaveStanding(ctx context.Context, standing api.Standing) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO standings (`+standingColumns+`) VALUES ($1, $2, $3, $4)
			ON CONFLICT (worker) DO UPDATE SET cordoned = $2, draining = $3, set_aside = $4`,
			(*standingRow)(&standing).fields()...)
		return err
	})
}

// Standings returns those of all workers that have ever been restricted.
func (s *Store) Standings(ctx context.Context) ([]api.Standing, error) {
	rows, err := query[standingRow](ctx, s, `SELECT `+standingColumns+` FROM standings`)
	standings := make([]api.Standing, len(rows))
	for i, row := range rows {
		standings[i] = api.Standing(row)
	}
	return standings, err
}
