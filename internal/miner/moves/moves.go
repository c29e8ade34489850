// Package moves takes stored files from one long-term path to another, at the operator's word.
//
// A move has two halves, each of which can be repeated. The host of the new path copies the files, and the
// sector's machine then reads them and lets the old ones go. Each path gives one sector at a time, beside the
// scheduler, so that a week of moves takes no slot from sealing. The database has what is left to do.
package moves

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/decide/spread"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

const (
	// keptJobs is how many finished jobs are remembered.
	keptJobs      = 10
	shownFailures = 100
)

// Config is what a Mover works with.
type Config struct {
	Actor      abi.ActorID
	SectorSize abi.SectorSize
	Sectors    Sectors
	Index      Index
	Store      Store
	// HostOf returns a worker of ours that has some paths.
	HostOf func(storiface.PathID) (*api.Worker, error)
	// RetryInterval is the pause once all of a path's moves have had to wait.
	RetryInterval time.Duration
}

// Sectors is the pipeline.
type Sectors interface {
	View(abi.SectorNumber) (*sector.View, error)
	Views(from abi.SectorNumber) iter.Seq[*sector.View]
	InReach(storiface.PathID) bool
	Identify(context.Context, abi.SectorNumber) error
	Relocate(context.Context, abi.SectorNumber, sector.Relocate) error
}

// Index says which paths there are, and what they are listed with.
type Index interface {
	API() api.Index
	Stats() map[storiface.PathID]*storiface.FsStat
	SectorsOn([]storiface.PathID) []abi.SectorID
	Holders(abi.SectorID) map[storiface.PathID]storiface.SectorFileType
}

// Store keeps the moves.
type Store interface {
	Moves(context.Context) ([]db.Move, error)
	SaveMoves(context.Context, ...db.Move) error
	ForgetMoves(ctx context.Context, job int64) error
}

// A Mover is safe for concurrent use.
type Mover struct {
	Config
	lifetime context.Context
	running  sync.WaitGroup
	// editing orders the operator's requests, each of which builds on the moves before it.
	editing sync.Mutex

	mu sync.Mutex
	// moves are by ID.
	moves []*move
	lanes map[storiface.PathID]*lane
}

// A move's State, Reason and the fields after it are under its mover's mu.
type move struct {
	db.Move
	// doing is empty unless it is being made.
	doing string
	stop  context.CancelFunc
	// failingSince is when its tries began to end in errors of no known kind.
	failingSince time.Time
}

// Start goes on with the stored moves, until ctx ends.
func Start(ctx context.Context, config Config) (*Mover, error) {
	stored, err := config.Store.Moves(ctx)
	m := &Mover{Config: config, lifetime: ctx, lanes: map[storiface.PathID]*lane{}}
	m.add(stored)
	return m, err
}

// AwaitStop returns once the context of Start has ended, and all work with it.
func (m *Mover) AwaitStop() { m.running.Wait() }

func (m *Mover) add(rows []db.Move) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, row := range rows {
		added := &move{Move: row}
		m.moves = append(m.moves, added)
		if row.State == db.MoveWaiting {
			m.enqueue(added)
		}
	}
}

// waiting gives the moves that are left.
func (m *Mover) waiting() (rows []db.Move) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, move := range m.moves {
		if move.State == db.MoveWaiting {
			rows = append(rows, move.Move)
		}
	}
	return rows
}

// begin stores some moves as a new job, and forgets the oldest that have ended.
func (m *Mover) begin(planned []spread.Move, rate float64) (job int64, _ error) {
	var last db.Move
	m.mu.Lock()
	if len(m.moves) > 0 {
		last = m.moves[len(m.moves)-1].Move
	}
	m.mu.Unlock()
	rows := make([]db.Move, len(planned))
	for i, p := range planned {
		rows[i] = db.Move{
			ID: last.ID + 1 + int64(i), Job: last.Job + 1, Added: time.Now(),
			Sector: p.Sector.Number, Files: p.Files, From: p.From, To: p.To, Rate: int64(rate), State: db.MoveWaiting,
		}
	}
	// A caller who hangs up now must not leave moves that are stored and do not run.
	if err := m.Store.SaveMoves(m.lifetime, rows...); err != nil {
		return 0, err
	}
	m.add(rows)
	m.forgetOldJobs()
	return last.Job + 1, nil
}

func (m *Mover) forgetOldJobs() {
	ended := slices.DeleteFunc(m.jobs(), func(job api.MoveJob) bool { return job.Waiting > 0 })
	for _, job := range ended[:max(0, len(ended)-keptJobs)] {
		if m.Store.ForgetMoves(m.lifetime, job.ID) != nil {
			return // the next job tries again
		}
		m.mu.Lock()
		m.moves = slices.DeleteFunc(m.moves, func(move *move) bool { return move.Job == job.ID })
		m.mu.Unlock()
	}
}

// Cancel drops the moves that a job has left. One whose copy has been read already may still be completed.
func (m *Mover) Cancel(_ context.Context, job int64) (int, error) {
	m.editing.Lock()
	defer m.editing.Unlock()
	if !slices.ContainsFunc(m.jobs(), func(j api.MoveJob) bool { return j.ID == job }) {
		return 0, fmt.Errorf("there is no job %d: `miner storage moves` lists them", job)
	}
	rows := slices.DeleteFunc(m.waiting(), func(row db.Move) bool { return row.Job != job })
	for i := range rows {
		rows[i].State, rows[i].Reason = db.MoveCanceled, ""
	}
	if err := m.Store.SaveMoves(m.lifetime, rows...); err != nil {
		return 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, move := range m.moves {
		if move.Job == job && move.State == db.MoveWaiting {
			move.State, move.Reason = db.MoveCanceled, ""
			if move.stop != nil {
				move.stop()
			}
		}
	}
	return len(rows), nil
}

// List returns the jobs, the oldest first.
func (m *Mover) List(context.Context) ([]api.MoveJob, error) { return m.jobs(), nil }

func (m *Mover) jobs() []api.MoveJob {
	m.mu.Lock()
	defer m.mu.Unlock()
	jobs := []api.MoveJob{}
	for _, move := range m.moves {
		if len(jobs) == 0 || jobs[len(jobs)-1].ID != move.Job {
			jobs = append(jobs, api.MoveJob{ID: move.Job, Started: move.Added})
		}
		m.count(&jobs[len(jobs)-1], move)
	}
	return jobs
}

func (m *Mover) count(job *api.MoveJob, move *move) {
	bytes := spread.Bytes(move.Files, m.SectorSize)
	switch move.State {
	case db.MoveDone:
		job.Done, job.BytesDone = job.Done+1, job.BytesDone+bytes
	case db.MoveCanceled:
		job.Canceled++
	case db.MoveFailed:
		if job.Failed++; job.Failed <= shownFailures {
			job.Failures = append(job.Failures, m.show(move.Move, move.Reason))
		}
	case db.MoveWaiting:
		job.Waiting, job.BytesWaiting = job.Waiting+1, job.BytesWaiting+bytes
		pathIsShown := func(shown api.Move) bool { return shown.From == move.From }
		if move.doing != "" || (move.Reason != "" && !slices.ContainsFunc(job.Active, pathIsShown)) {
			job.Active = append(job.Active, m.show(move.Move, cmp.Or(move.doing, move.Reason)))
		}
	}
}

func (m *Mover) show(row db.Move, reason string) api.Move {
	shown := api.Move{Sector: row.Sector, From: row.From, To: row.To, Bytes: spread.Bytes(row.Files, m.SectorSize), Reason: reason}
	for _, file := range row.Files.Each() {
		shown.Files = append(shown.Files, file.String())
	}
	return shown
}
