package simtest

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// tables are what a backup of the database holds.
type tables struct {
	records  map[abi.SectorNumber]sector.Record
	attempts []sector.Attempt
	foreign  map[storiface.PathID]abi.SectorNumber
}

// A database outlives the miner.
type database struct {
	tables
	// lost has the numbers that `database accept` has retired.
	lost map[abi.SectorNumber]bool
	// crashIn, unless zero, counts down to the write at which the miner crashes.
	crashIn int
	// fullUntil is when it takes writes again.
	fullUntil time.Duration
}

// staged is a sector's directory in the miner's repo.
type staged struct {
	hasUpload, rotten bool
	vanilla           map[uuid.UUID][]byte
}

func newDatabase() database {
	return database{
		tables: tables{records: map[abi.SectorNumber]sector.Record{}, foreign: map[storiface.PathID]abi.SectorNumber{}},
		lost:   map[abi.SectorNumber]bool{},
	}
}

func (t *tables) numbers() []abi.SectorNumber { return slices.Sorted(maps.Keys(t.records)) }

func (t *tables) backUp() *tables {
	return &tables{maps.Clone(t.records), slices.Clone(t.attempts), maps.Clone(t.foreign)}
}

func (t *tables) load() (stored sector.Stored) {
	for _, number := range t.numbers() {
		stored.Records = append(stored.Records, t.records[number])
	}
	stored.Running = t.running(func(sector.Attempt) bool { return true })
	for _, id := range slices.Sorted(maps.Keys(t.foreign)) {
		stored.Foreign = append(stored.Foreign, sector.ForeignNumber{Path: id, Highest: t.foreign[id]})
	}
	return stored
}

func (t *tables) running(match func(sector.Attempt) bool) (found []sector.Attempt) {
	for _, attempt := range t.attempts {
		if attempt.Outcome == sector.OutcomeRunning && match(attempt) {
			found = append(found, attempt)
		}
	}
	return found
}

// commit may crash the miner, just before the write or just after it.
func (w *world) commit(write func()) error {
	if w.elapsed < w.db.fullUntil {
		return errors.New("the disk is full")
	}
	crashes := w.db.crashIn == 1
	w.db.crashIn = max(0, w.db.crashIn-1)
	if !crashes || w.oneIn(2) {
		write()
	}
	if crashes {
		w.restartMiner(w.upTo(2 * workerTimeout))
		return errMinerDown
	}
	return nil
}

func (w *world) save(batch *sector.Batch) {
	for _, record := range batch.Records {
		w.logf("  stored: %d at %s on %v, %d checkpoints %s", record.Number, record.Step, record.Locations, len(record.Checkpoints), record.Error)
		before := w.db.records[record.Number]
		w.db.records[record.Number] = *record
		w.checkRecord(&before, record)
	}
	for _, attempt := range batch.Attempts {
		w.logf("    %s of %d on %s (%.4s) %s %s", attempt.Task.Short(), attempt.Sector, attempt.Worker, attempt.Call, attempt.Outcome, attempt.Error)
		at := slices.IndexFunc(w.db.attempts, func(other sector.Attempt) bool { return other.ID == attempt.ID })
		if at < 0 {
			at, w.db.attempts = len(w.db.attempts), append(w.db.attempts, sector.Attempt{})
		}
		w.checkAttempt(w.db.attempts[at], attempt)
		w.db.attempts[at] = attempt
	}
	for _, record := range batch.Records {
		if running := w.db.running(func(a sector.Attempt) bool { return a.Sector == record.Number }); len(running) > 1 {
			w.breakf("sector %d has %d running attempts", record.Number, len(running))
		}
	}
	for _, row := range batch.Foreign {
		w.db.foreign[row.Path] = row.Highest
	}
}

// putBack replaces the database of a miner that is down with a backup, and does what `database accept` does.
func (w *world) putBack(backup *tables) {
	w.logf("an old database is put back and accepted")
	for _, number := range w.db.numbers() {
		t := w.truth(number)
		t.wentBack, t.uploadKept = true, t.uploadKept || (w.staging[number] != nil && w.staging[number].hasUpload)
		if _, known := backup.records[number]; !known {
			w.db.lost[number] = true
		}
	}
	w.db.tables = *backup.backUp()
	for number, record := range w.db.records {
		if record.InFlow() && record.Error == "" {
			record.Error = sector.GoneBackCause
		}
		record.UsedPaths, record.DirtyPaths = nil, nil
		w.db.records[number] = record
	}
}
