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

var revisionTable = newTable("revision", func(r *Revision) []column {
	return []column{
		{"only_row", new(1)},
		{"miner", &r.Miner},
		{"revision", &r.Number},
		{"lost_numbers", jsonColumn{&r.Lost}},
	}
})

// SetRevision replaces the revision. Calls must take turns.
func (s *Store) SetRevision(ctx context.Context, revision Revision) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		err := revisionTable.write(ctx, tx, revisionTable.upsert(), revision)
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
