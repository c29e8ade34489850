package db

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const benchSectors = 1000

func openBenchStore(b *testing.B) (*Store, []sector.Record) {
	s, err := Open(b.Context(), filepath.Join(b.TempDir(), "miner.db"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = s.Close() })
	records := make([]sector.Record, benchSectors)
	for i := range records {
		records[i] = sector.Record{
			Number: abi.SectorNumber(i), Step: sector.StepPreCommit1, Ticket: make([]byte, 32),
			Locations: sector.Locations{storiface.FTUnsealed: {"path"}}, UsedPaths: []storiface.PathID{"path"},
		}
	}
	if err := s.AddSectors(b.Context(), records); err != nil {
		b.Fatal(err)
	}
	return s, records
}

// BenchmarkSaveStarts stores the start of a task for each of 1,000 sectors, in one transaction.
func BenchmarkSaveStarts(b *testing.B) {
	s, records := openBenchStore(b)
	for b.Loop() {
		var batch sector.Batch
		for i := range records {
			batch.Records = append(batch.Records, &records[i])
			batch.Attempts = append(batch.Attempts, sector.Attempt{ID: uuid.New(), Sector: records[i].Number, Outcome: sector.OutcomeRunning, Started: time.Now()})
		}
		if err := s.SaveBatch(b.Context(), batch); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkLoadSectors reads 1,000 sectors.
func BenchmarkLoadSectors(b *testing.B) {
	s, _ := openBenchStore(b)
	for b.Loop() {
		if records, err := s.Sectors(b.Context()); err != nil || len(records) != benchSectors {
			b.Fatal(len(records), err)
		}
	}
}
