package db

import (
	"context"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

const attemptColumns = `id, sector, task, worker, session, machine, call_id, outcome, error, started, ended, repo, stock, warning`

func attemptFields(a *sector.Attempt) []any {
	return []any{
		&a.ID, &a.Sector, &a.Task, &a.Worker, &a.Session, &a.Machine, &a.Call,
		&a.Outcome, &a.Error, timeColumn{&a.Started}, timeColumn{&a.Ended}, &a.Repo, &a.Stock, &a.Warning,
	}
}

const saveAttempt = `
	INSERT INTO attempts (` + attemptColumns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
	ON CONFLICT (id) DO UPDATE SET call_id = $7, outcome = $8, error = $9, ended = $11, warning = $14`

// Attempts returns those of the sectors from first to last, by sector and then oldest first.
func (s *Store) Attempts(ctx context.Context, first, last abi.SectorNumber) ([]sector.Attempt, error) {
	return queryWith(ctx, s, attemptFields, `SELECT `+attemptColumns+` FROM attempts WHERE sector BETWEEN $1 AND $2 ORDER BY sector, started`, first, last)
}

// RunningAttempts returns those that have no outcome yet.
func (s *Store) RunningAttempts(ctx context.Context) ([]sector.Attempt, error) {
	return queryWith(ctx, s, attemptFields, `SELECT `+attemptColumns+` FROM attempts WHERE outcome = 'running' ORDER BY started`)
}
