package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// A Step is what a sector must do next.
type Step string

// The steps, in order.
const (
	StepAddPiece        Step = "add-piece"
	StepPreCommit1      Step = "precommit1"
	StepPreCommit2      Step = "precommit2"
	StepCommit1         Step = "commit1"
	StepCommit2         Step = "commit2"
	StepFinalize        Step = "finalize"
	StepReleaseUnsealed Step = "release-unsealed"
	StepMove            Step = "move"
	StepSealed          Step = "sealed"
	// StepRemoved keeps a removed sector's number from being used again.
	StepRemoved Step = "removed"
)

// A Sector is one row of the sectors table.
type Sector struct {
	Number    abi.SectorNumber
	ProofType abi.RegisteredSealProof
	Priority  int
	Step      Step
	// Failures counts the failed attempts since the sector last made progress.
	Failures int
	// Error, unless empty, is why the sector has stopped at Step.
	Error string

	// Pieces cover the whole sector.
	Pieces         []Piece
	Ticket         []byte
	Seed           []byte
	PreCommit1     []byte
	CommD, CommR   string
	Proof          []byte
	InsecureParams bool

	// Homes has, for each file, the paths on which a copy is the current one.
	Homes map[storiface.SectorFileType][]storiface.PathID
	// Visited has every path that has been a home.
	Visited []storiface.PathID
}

// A Piece is a file or, with a Length of zero, a filler.
type Piece struct {
	Name   string `json:",omitempty"`
	Length int64  `json:",omitempty"`
	Offset abi.PaddedPieceSize
	Size   abi.PaddedPieceSize
	CID    cid.Cid
}

const sectorColumns = `number, proof_type, priority, step, failures, error, pieces,
	ticket, seed, precommit1, comm_d, comm_r, proof, insecure_params, homes, visited`

func (s *Sector) fields() []any {
	return []any{
		&s.Number, &s.ProofType, &s.Priority, &s.Step, &s.Failures, &s.Error, jsonColumn{&s.Pieces},
		&s.Ticket, &s.Seed, &s.PreCommit1, &s.CommD, &s.CommR, &s.Proof, &s.InsecureParams,
		jsonColumn{&s.Homes}, jsonColumn{&s.Visited},
	}
}

// An Attempt is one row of the attempts table.
type Attempt struct {
	ID               uuid.UUID
	Sector           abi.SectorNumber
	Task             storiface.TaskType
	Worker           string
	Session, Machine uuid.UUID
	// Call is zero until the worker has answered with one.
	Call           uuid.UUID
	Outcome        api.Outcome
	Error          string
	Started, Ended time.Time
}

const attemptColumns = `id, sector, task, worker, session, machine, call_id, outcome, error, started, ended`

func (a *Attempt) fields() []any {
	return []any{
		&a.ID, &a.Sector, &a.Task, &a.Worker, &a.Session, &a.Machine, &a.Call,
		&a.Outcome, &a.Error, timeColumn{&a.Started}, timeColumn{&a.Ended},
	}
}

// AddSectors stores all of the sectors, or none.
func (s *Store) AddSectors(ctx context.Context, sectors []Sector) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		insert, err := tx.PrepareContext(ctx, `INSERT INTO sectors (`+sectorColumns+`)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for i := range sectors {
			if _, err := insert.ExecContext(ctx, sectors[i].fields()...); err != nil {
				return err
			}
		}
		return nil
	})
}

// Save stores a sector together with an attempt of it, which may be nil.
func (s *Store) Save(ctx context.Context, sector Sector, attempt *Attempt) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			UPDATE sectors SET proof_type = $2, priority = $3, step = $4, failures = $5, error = $6, pieces = $7,
				ticket = $8, seed = $9, precommit1 = $10, comm_d = $11, comm_r = $12, proof = $13, insecure_params = $14,
				homes = $15, visited = $16
			WHERE number = $1`, sector.fields()...)
		if err != nil || attempt == nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO attempts (`+attemptColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
			ON CONFLICT (id) DO UPDATE SET call_id = $7, outcome = $8, error = $9, ended = $11`, attempt.fields()...)
		return err
	})
}

// Sectors returns every sector, removed ones too, by number.
func (s *Store) Sectors(ctx context.Context) ([]Sector, error) {
	return query[Sector](ctx, s, `SELECT `+sectorColumns+` FROM sectors ORDER BY number`)
}

// Attempts returns a sector's, oldest first.
func (s *Store) Attempts(ctx context.Context, sector abi.SectorNumber) ([]Attempt, error) {
	return query[Attempt](ctx, s, `SELECT `+attemptColumns+` FROM attempts WHERE sector = $1 ORDER BY started`, sector)
}

// RunningAttempts returns those that have no outcome yet.
func (s *Store) RunningAttempts(ctx context.Context) ([]Attempt, error) {
	return query[Attempt](ctx, s, `SELECT `+attemptColumns+` FROM attempts WHERE outcome = $1 ORDER BY started`, api.OutcomeRunning)
}
