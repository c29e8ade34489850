package db

import (
	"context"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A MoveState is how far a move has come.
type MoveState string

// The states. A move is waiting also while it is being made.
const (
	MoveWaiting  MoveState = "waiting"
	MoveDone     MoveState = "done"
	MoveFailed   MoveState = "failed"
	MoveCanceled MoveState = "canceled"
)

// A Move takes some of a sector's stored files to another path.
type Move struct {
	ID, Job  int64
	Added    time.Time
	Sector   abi.SectorNumber
	Files    storiface.SectorFileType
	From, To storiface.PathID
	// Rate, unless zero, is the most bytes a second.
	Rate  int64
	State MoveState
	// Reason says why it has failed.
	Reason string
}

var moveTable = newTable("moves", func(m *Move) []column {
	return []column{
		{"id", &m.ID},
		{"job", &m.Job},
		{"added", timeColumn{&m.Added}},
		{"sector", &m.Sector},
		{"files", &m.Files},
		{"from_path", &m.From},
		{"to_path", &m.To},
		{"rate", &m.Rate},
		{"state", &m.State},
		{"reason", &m.Reason},
	}
})

// Moves returns them all, in the order in which they were added.
func (s *Store) Moves(ctx context.Context) ([]Move, error) {
	return moveTable.load(ctx, s, moveTable.all().OrderByAsc("id"))
}

// SaveMoves stores all of some new or changed moves, or none.
func (s *Store) SaveMoves(ctx context.Context, moves ...Move) error {
	return moveTable.save(ctx, s, moveTable.upsert("state", "reason"), moves...)
}

// ForgetMoves deletes those of a job.
func (s *Store) ForgetMoves(ctx context.Context, job int64) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM moves WHERE job = $1`, job)
	return err
}
