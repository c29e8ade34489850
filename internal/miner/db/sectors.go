package db

import (
	"context"
	"database/sql"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// A Sector is one row of the sectors table.
type Sector struct {
	Number    abi.SectorNumber
	ProofType abi.RegisteredSealProof
	Priority  int
	Step      Step
	// Failures counts the failed attempts since the sector last made progress.
	Failures int
	// Rewinds counts how often its present flow went back for a missing or damaged file.
	Rewinds int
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
	// Outdated has those of them that may still hold copies from earlier steps.
	Outdated []storiface.PathID
	// Checkpoints are sorted with the furthest first.
	Checkpoints []Checkpoint
	// Unstopped are the calls that were given up, and may still be running.
	Unstopped []StockCall

	// Stored are the files in long-term storage, and Checksums what they held when they got there.
	Stored    storiface.SectorFileType
	Checksums map[storiface.SectorFileType]string
	// Resting has the stored files' homes from before the present flow made copies of them.
	Resting map[storiface.SectorFileType][]storiface.PathID
	// Update is set from the start of a snap update, and Download while files are being downloaded.
	Update   *Update
	Download map[storiface.SectorFileType]storiface.SectorLocation

	// Chain is set for a sector that a lotus-miner is to take over.
	Chain *Chain

	Custody Custody
}

// A StockCall is one on a stock worker. Call is zero if its start got no reply.
type StockCall struct{ Session, Call uuid.UUID }

// An Update is what a snap update puts into a sector.
type Update struct {
	Pieces         []Piece
	CommD, CommR   string
	Proof          []byte
	InsecureParams bool
}

// A Checkpoint is how far a sector had come on a worker that was given up.
type Checkpoint struct {
	Step Step
	// Attempt, unless nil, was running the step.
	Attempt *Attempt
	// Homes has the files that were given up with the worker.
	Homes map[storiface.SectorFileType][]storiface.PathID

	Ticket         []byte
	PreCommit1     []byte
	CommR          string
	Proof          []byte
	InsecureParams bool
	Update         *Update
	Made           map[storiface.SectorFileType]string `json:",omitempty"`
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
	ticket, seed, precommit1, comm_d, comm_r, proof, insecure_params, homes, visited,
	rewinds, stored, checksums, snap, download, checkpoints, outdated, unstopped, resting, chain, custody`

func (s *Sector) fields() []any {
	return []any{
		&s.Number, &s.ProofType, &s.Priority, &s.Step, &s.Failures, &s.Error, jsonColumn{&s.Pieces},
		&s.Ticket, &s.Seed, &s.PreCommit1, &s.CommD, &s.CommR, &s.Proof, &s.InsecureParams,
		jsonColumn{&s.Homes}, jsonColumn{&s.Visited}, &s.Rewinds, &s.Stored, jsonColumn{&s.Checksums},
		jsonColumn{&s.Update}, jsonColumn{&s.Download}, jsonColumn{&s.Checkpoints}, jsonColumn{&s.Outdated},
		jsonColumn{&s.Unstopped}, jsonColumn{&s.Resting}, jsonColumn{&s.Chain}, jsonColumn{&s.Custody},
	}
}

// AddSectors stores all of the sectors, or none.
func (s *Store) AddSectors(ctx context.Context, sectors []Sector) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		insert, err := tx.PrepareContext(ctx, `INSERT INTO sectors (`+sectorColumns+`)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27)`)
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

// Save stores a sector together with attempts of it. Those that are nil are skipped.
func (s *Store) Save(ctx context.Context, sector Sector, attempts ...*Attempt) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			UPDATE sectors SET proof_type = $2, priority = $3, step = $4, failures = $5, error = $6, pieces = $7,
				ticket = $8, seed = $9, precommit1 = $10, comm_d = $11, comm_r = $12, proof = $13, insecure_params = $14,
				homes = $15, visited = $16, rewinds = $17, stored = $18, checksums = $19, snap = $20,
				download = $21, checkpoints = $22, outdated = $23, unstopped = $24, resting = $25, chain = $26, custody = $27
			WHERE number = $1`, sector.fields()...)
		for _, attempt := range attempts {
			if err == nil && attempt != nil {
				_, err = tx.ExecContext(ctx, saveAttempt, attempt.fields()...)
			}
		}
		return err
	})
}

// Sectors returns every sector, removed ones too, by number.
func (s *Store) Sectors(ctx context.Context) ([]Sector, error) {
	return query[Sector](ctx, s, `SELECT `+sectorColumns+` FROM sectors ORDER BY number`)
}
