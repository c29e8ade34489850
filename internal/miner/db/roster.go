package db

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/huandu/go-sqlbuilder"

	"github.com/sealyard/sealyard/storiface"
)

// A Worker is one entry of the roster, as of its last contact.
type Worker struct {
	// ID stays the same when the worker restarts.
	ID, Machine   uuid.UUID
	Name, Address string
	Stock         bool
	NativePasses  int
	Tasks         []storiface.TaskType
	Paths         []storiface.PathID
	// RunTimes has the latest successful runs of each task, oldest first.
	RunTimes    map[storiface.TaskType][]time.Duration
	LastContact time.Time
}

var workerTable = newTable("workers", func(w *Worker) []column {
	return []column{
		{"id", &w.ID},
		{"machine", &w.Machine},
		{"name", &w.Name},
		{"address", &w.Address},
		{"stock", &w.Stock},
		{"native_passes", &w.NativePasses},
		{"tasks", jsonColumn{&w.Tasks}},
		{"paths", jsonColumn{&w.Paths}},
		{"run_times", jsonColumn{&w.RunTimes}},
		{"last_contact", timeColumn{&w.LastContact}},
	}
})

// SaveWorkers stores these workers, and leaves the rows of all others alone.
func (s *Store) SaveWorkers(ctx context.Context, workers []Worker) error {
	return workerTable.save(ctx, s, workerTable.upsert(), workers...)
}

// Workers returns the whole roster.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	return workerTable.load(ctx, s, workerTable.all())
}

// ForgetWorkers deletes some workers from the roster. Their attempts stay.
func (s *Store) ForgetWorkers(ctx context.Context, ids []uuid.UUID) error {
	deletion := dialect.NewDeleteBuilder().DeleteFrom(workerTable.name)
	statement, args := deletion.Where(deletion.In("id", sqlbuilder.Flatten(uuid.UUIDs(ids).Strings())...)).Build()
	_, err := s.db.ExecContext(ctx, statement, args...)
	return err
}
