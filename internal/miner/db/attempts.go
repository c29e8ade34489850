package db

import (
	"context"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// An Attempt is one row of the attempts table.
type Attempt struct {
	ID               uuid.UUID
	Sector           abi.SectorNumber
	Task             storiface.TaskType
	Worker           string
	Session, Machine uuid.UUID
	// Repo and Machine are what a worker of ours keeps when it restarts.
	Repo  string
	Stock bool
	// Call is ID where the worker takes that as a key, and otherwise zero until it has answered.
	Call           uuid.UUID
	Outcome        api.Outcome
	Error, Warning string
	Started, Ended time.Time
}

const attemptColumns = `id, sector, task, worker, session, machine, call_id, outcome, error, started, ended, repo, stock, warning`

func (a *Attempt) fields() []any {
	return []any{
		&a.ID, &a.Sector, &a.Task, &a.Worker, &a.Session, &a.Machine, &a.Call,
		&a.Outcome, &a.Error, timeColumn{&a.Started}, timeColumn{&a.Ended}, &a.Repo, &a.Stock, &a.Warning,
	}
}

const saveAttempt = `
	INSERT INTO attempts (` + attemptColumns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
	ON CONFLICT (id) DO UPDATE SET call_id = $7, outcome = $8, error = $9, ended = $11, warning = $14`

// Attempts returns those of the sectors from first to last, by sector and then oldest first.
func (s *Store) Attempts(ctx context.Context, first, last abi.SectorNumber) ([]Attempt, error) {
	return query[Attempt](ctx, s, `SELECT `+attemptColumns+` FROM attempts WHERE sector BETWEEN $1 AND $2 ORDER BY sector, started`, first, last)
}

// RunningAttempts returns those that have no outcome yet.
func (s *Store) RunningAttempts(ctx context.Context) ([]Attempt, error) {
	return query[Attempt](ctx, s, `SELECT `+attemptColumns+` FROM attempts WHERE outcome = 'running' ORDER BY started`)
}
