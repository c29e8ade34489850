package db

import (
	"context"
	"database/sql"

	"github.com/sealyard/sealyard/scheduler"
)

type speedsRow scheduler.Speeds

const speedsColumns = `machine, link, tasks`

func (r *speedsRow) fields() []any { return []any{&r.Machine, &r.Link, jsonColumn{&r.Tasks}} }

// SaveSpeeds stores what has been learned of these machines, and leaves all others alone.
func (s *Store) SaveSpeeds(ctx context.Context, speeds []scheduler.Speeds) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		for i := range speeds {
			_, err := tx.ExecContext(ctx, `
				INSERT INTO speeds (`+speedsColumns+`) VALUES ($1, $2, $3)
				ON CONFLICT (machine) DO UPDATE SET link = $2, tasks = $3`,
				(*speedsRow)(&speeds[i]).fields()...)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Speeds returns those of the machines that have not been forgotten.
func (s *Store) Speeds(ctx context.Context) ([]scheduler.Speeds, error) {
	rows, err := query[speedsRow](ctx, s, `SELECT `+speedsColumns+` FROM speeds WHERE machine IN (SELECT id FROM machines) ORDER BY machine`)
	speeds := make([]scheduler.Speeds, len(rows))
	for i, row := range rows {
		speeds[i] = scheduler.Speeds(row)
	}
	return speeds, err
}
