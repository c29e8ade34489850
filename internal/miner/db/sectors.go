package db

import (
	"context"
	"database/sql"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

const sectorColumns = `number, proof_type, priority, step, failures, error, pieces,
	ticket, seed, precommit1, comm_d, comm_r, proof, insecure_params, homes, visited,
	rewinds, stored, checksums, snap, download, checkpoints, outdated, unstopped, resting, chain, custody`

func sectorFields(s *sector.Record) []any {
	return []any{
		&s.Number, &s.ProofType, &s.Priority, &s.Step, &s.Failures, &s.Error, jsonColumn{&s.Pieces},
		&s.Ticket, &s.Seed, &s.PreCommit1, &s.CommD, &s.CommR, &s.Proof, &s.InsecureParams,
		jsonColumn{&s.Locations}, jsonColumn{&s.UsedPaths}, &s.Rewinds, &s.Stored, jsonColumn{&s.Checksums},
		jsonColumn{&s.Update}, jsonColumn{&s.Download}, jsonColumn{&s.Checkpoints}, jsonColumn{&s.DirtyPaths},
		jsonColumn{&s.GivenUp}, jsonColumn{&s.StoredAt}, jsonColumn{&s.Chain}, jsonColumn{&s.Custody},
	}
}

// AddSectors stores all of the sectors, or none.
func (s *Store) AddSectors(ctx context.Context, sectors []sector.Record) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		insert, err := tx.PrepareContext(ctx, `INSERT INTO sectors (`+sectorColumns+`)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for i := range sectors {
			if _, err := insert.ExecContext(ctx, sectorFields(&sectors[i])...); err != nil {
				return err
			}
		}
		return nil
	})
}

const updateSector = `
	UPDATE sectors SET proof_type = $2, priority = $3, step = $4, failures = $5, error = $6, pieces = $7,
		ticket = $8, seed = $9, precommit1 = $10, comm_d = $11, comm_r = $12, proof = $13, insecure_params = $14,
		homes = $15, visited = $16, rewinds = $17, stored = $18, checksums = $19, snap = $20,
		download = $21, checkpoints = $22, outdated = $23, unstopped = $24, resting = $25, chain = $26, custody = $27
	WHERE number = $1`

// Save stores a sector together with attempts of it. Those that are nil are skipped.
func (s *Store) Save(ctx context.Context, record sector.Record, attempts ...*sector.Attempt) error {
	batch := sector.Batch{Records: []*sector.Record{&record}}
	for _, attempt := range attempts {
		if attempt != nil {
			batch.Attempts = append(batch.Attempts, *attempt)
		}
	}
	return s.SaveBatch(ctx, batch)
}

// SaveBatch stores all of a batch, or none of it. Storing it twice does no harm.
func (s *Store) SaveBatch(ctx context.Context, batch sector.Batch) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		for _, record := range batch.Records {
			if _, err := tx.ExecContext(ctx, updateSector, sectorFields(record)...); err != nil {
				return err
			}
		}
		for i := range batch.Attempts {
			if _, err := tx.ExecContext(ctx, saveAttempt, attemptFields(&batch.Attempts[i])...); err != nil {
				return err
			}
		}
		for _, number := range batch.Foreign {
			if _, err := tx.ExecContext(ctx, saveForeignNumber, number.Path, number.Highest); err != nil {
				return err
			}
		}
		return nil
	})
}

// Sectors returns every sector, removed ones too, by number.
func (s *Store) Sectors(ctx context.Context) ([]sector.Record, error) {
	return queryWith(ctx, s, sectorFields, `SELECT `+sectorColumns+` FROM sectors ORDER BY number`)
}
