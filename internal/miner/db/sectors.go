package db

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

// archivedColumns are those that an archived record lacks.
var archivedColumns = []string{"proof", "precommit1"}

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
		{"sealed_at", timeColumn{&r.SealedAt}},
	}
})

var archivedTable = newTable("sectors", func(r *sector.Record) []column {
	return slices.DeleteFunc(sectorTable.columns(r), func(c column) bool { return slices.Contains(archivedColumns, c.name) })
})

var updateSector, updateArchived = sectorTable.update(), archivedTable.update()

// AddSectors stores all of the sectors, or none.
func (s *Store) AddSectors(ctx context.Context, sectors []sector.Record) error {
	return sectorTable.save(ctx, s, sectorTable.insert, sectors...)
}

// SaveBatch stores all of a batch, or none of it. Storing it twice does no harm.
func (s *Store) SaveBatch(ctx context.Context, batch sector.Batch) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		whole, archived := sectorTable.writer(ctx, tx, updateSector), archivedTable.writer(ctx, tx, updateArchived)
		for _, record := range batch.Records {
			update := whole
			if record.Archived {
				update = archived
			}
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

// Sectors returns every sector by number. Those that are sealed or removed are archived.
func (s *Store) Sectors(ctx context.Context) ([]sector.Record, error) {
	columns := slices.Clone(sectorTable.names)
	for _, name := range archivedColumns {
		columns[slices.Index(columns, name)] = fmt.Sprintf("CASE WHEN %s THEN %s END", isUnfinished, name)
	}
	records, err := sectorTable.load(ctx, s, sectorTable.all().Select(columns...).OrderByAsc("number"))
	for i := range records {
		records[i].Archived = records[i].Step == sector.StepSealed || records[i].Step == sector.StepRemoved
	}
	sharePaths(records)
	return records, err
}

var proofTable = newTable("sectors", func(r *sector.Record) []column {
	return []column{{"number", &r.Number}, {"proof", &r.Proof}}
})

// Proofs returns the proofs of sealing of the sectors from first to last, which archived records lack.
func (s *Store) Proofs(ctx context.Context, first, last abi.SectorNumber) (map[abi.SectorNumber][]byte, error) {
	query := proofTable.all()
	records, err := proofTable.load(ctx, s, query.Where(query.Between("number", first, last)))
	proofs := make(map[abi.SectorNumber][]byte, len(records))
	for _, record := range records {
		proofs[record.Number] = record.Proof
	}
	return proofs, err
}
