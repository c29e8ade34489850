package db

import (
	"context"
	"database/sql"

	"github.com/filecoin-project/go-bitfield"
)

// A Revision says whose database this is, and how far it has come.
type Revision struct {
	// Miner names the miner for good, even if its database is replaced.
	Miner string
	// Number only grows. A copy of the database has every write that returned before its Number was stored.
	Number int64
	// Lost has the numbers of sectors that the database has lost. They stay used.
	Lost bitfield.BitField
}

func (r *Revision) fields() []any { return []any{&r.Miner, &r.Number, jsonColumn{&r.Lost}} }

// SetRevision replaces the revision. Calls must take turns.
func (s *Store) SetRevision(ctx context.Context, revision Revision) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO revision (only_row, miner, revision, lost_numbers) VALUES (1, $1, $2, $3)
			ON CONFLICT (only_row) DO UPDATE SET miner = $1, revision = $2, lost_numbers = $3`, revision.fields()...)
		if _, isFile := s.db.engine.(sqliteEngine); isFile && err == nil {
			err = raiseStamp(ctx, tx)
		}
		return err
	})
}

// FailUnfinished stops each sector that has work to do, as a failure with this cause would. No pipeline may be running.
func (s *Store) FailUnfinished(ctx context.Context, cause string) error {
	_, err := s.db.ExecContext(ctx, `UPDATE sectors SET error = $1 WHERE error = '' AND `+isUnfinished, cause)
	return err
}

// ForgetVisited makes each file that a sector's record does not list as current count as
// someone else's, and not as a leftover to delete. No pipeline may be running.
func (s *Store) ForgetVisited(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `UPDATE sectors SET visited = 'null', outdated = 'null'`)
	return err
}
