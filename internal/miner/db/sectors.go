package db

import (
	"context"
	"database/sql"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

var sectorTable = newTable("sectors", func(r *sector.Record) []column {
	return []column{
		{"number", &r.Number},
		{"proof_type", &r.ProofType},
		{"priority", &r.Priority},
		{"step", &r.Step},
		{"failures", &r.Failures},
		{"error", &r.Error},
		{"pieces", jsonColumn{&r.Pieces}},
		{"ticket", &r.Ticket},
		{"seed", &r.Seed},
		{"precommit1", &r.PreCommit1},
		{"comm_d", &r.CommD},
		{"comm_r", &r.CommR},
		{"proof", &r.Proof},
		{"insecure_params", &r.InsecureParams},
		{"homes", jsonColumn{&r.Locations}},
		{"visited", jsonColumn{&r.UsedPaths}},
		{"rewinds", &r.Rewinds},
		{"stored", &r.Stored},
		{"checksums", jsonColumn{&r.Checksums}},
		{"snap", jsonColumn{&r.Update}},
		{"download", jsonColumn{&r.Download}},
		{"checkpoints", jsonColumn{&r.Checkpoints}},
		{"outdated", jsonColumn{&r.DirtyPaths}},
		{"unstopped", jsonColumn{&r.GivenUp}},
		{"resting", jsonColumn{&r.StoredAt}},
		{"chain", jsonColumn{&r.Chain}},
		{"custody", jsonColumn{&r.Custody}},
	}
})

var updateSector = sectorTable.update()

// AddSectors stores all of the sectors, or none.
func (s *Store) AddSectors(ctx context.Context, sectors []sector.Record) error {
	return sectorTable.save(ctx, s, sectorTable.insert, sectors...)
}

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
		update := sectorTable.writer(ctx, tx, updateSector)
		for _, record := range batch.Records {
			if err := update(record); err != nil {
				return err
			}
		}
		if err := attemptTable.write(ctx, tx, saveAttempt, batch.Attempts...); err != nil {
			return err
		}
		return foreignNumberTable.write(ctx, tx, saveForeignNumber, batch.Foreign...)
	})
}

// Sectors returns every sector, removed ones too, by number.
func (s *Store) Sectors(ctx context.Context) ([]sector.Record, error) {
	records, err := sectorTable.load(ctx, s, sectorTable.all().OrderByAsc("number"))
	sharePaths(records)
	return records, err
}
