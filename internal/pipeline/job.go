package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/fleet"
	"github.com/sealyard/sealyard/internal/store"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// A job is one step of one sector, from its submission to its end. It makes at
// most one attempt, which has its ID.
type job struct {
	pipeline *Pipeline
	sector   *sector
	// input is the sector as it was at submission.
	input store.Sector
	step  step
	task  scheduler.Task
	// added are the pieces with their CIDs, once AddPiece has written them all.
	added []store.Piece
	// over is closed once the job has left the sector.
	over chan struct{}

	// The sector's lock guards the rest.
	attempt *store.Attempt
	// cancelled is why the job was told to stop. A result no longer counts then.
	cancelled error
	// settled is set once the outcome is stored, and pause is the wait that it asks for.
	settled bool
	pause   time.Duration
	// putOff counts how often the miner could not deal with the result.
	putOff int
}

// newJob gives a locked sector the job for its step.
func (p *Pipeline) newJob(s *sector, id uuid.UUID) *job {
	s.job = &job{
		pipeline: p, sector: s, input: s.record, step: steps[s.record.Step],
		task: p.taskOf(s.record, id), over: make(chan struct{}),
	}
	s.job.task.Avoid = s.failedOn
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs[id] = s.job
	return s.job
}

var errInterrupted = errors.New("the miner stopped before the attempt was under way")

// resume picks up an attempt that was running when the miner stopped.
func (p *Pipeline) resume(s *sector, attempt store.Attempt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// AddPiece has lost its stream, and a call without an ID cannot be waited for.
	if steps[s.record.Step].start == nil || attempt.Call == uuid.Nil || s.record.Error != "" || s.job != nil {
		attempt.Outcome, attempt.Error, attempt.Ended = api.OutcomeLost, errInterrupted.Error(), time.Now()
		return p.save(s, s.record, &attempt)
	}
	j := p.newJob(s, attempt.ID)
	j.attempt = &attempt
	p.Fleet.Resume(fleet.Orphan{
		Call: storiface.CallID{Sector: j.task.Sector.ID, ID: attempt.Call}, Session: attempt.Session,
		Task: j.task, Store: j.store, Finished: j.Finished,
	})
	return nil
}

// Prepare moves the step's files to the worker.
func (j *job) Prepare(ctx context.Context, session uuid.UUID) error {
	unlock, err := j.lockFiles(ctx, storiface.FTNone, j.task.Reads)
	if err != nil {
		return err
	}
	defer unlock()
	if err := j.assign(session, false); err != nil {
		return err
	}
	kind := storiface.PathSealing
	if j.task.Store {
		kind = storiface.PathStorage
	}
	_, err = j.pipeline.Fleet.Do(ctx, session, fleet.Call{
		Task: j.task.ID, Sector: j.task.Sector.ID,
		Start: func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
			return w.Fetch(ctx, j.task.Sector, j.task.Reads, kind, storiface.AcquireMove)
		},
	})
	if _, failed := errors.AsType[*storiface.CallError](err); failed && outcomeOf(err) == api.OutcomeFailed {
		return fetchError{err}
	}
	return err
}

// Run makes the attempt.
func (j *job) Run(ctx context.Context, session uuid.UUID) error {
	// Only PC1 leaves its input as it found it.
	read, write := storiface.FTNone, j.task.Reads|j.task.Writes
	if j.task.Type == storiface.TTPreCommit1 {
		read, write = j.task.Reads, j.task.Writes
	}
	unlock, err := j.lockFiles(ctx, read, write)
	if err != nil {
		return err
	}
	defer unlock()
	if err := j.assign(session, true); err != nil {
		return err
	}

	if j.step.start == nil {
		return j.addPieces(ctx, session)
	}
	_, err = j.call(ctx, session, j.store, func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
		return j.step.start(ctx, j, w)
	})
	return err
}

// lockFiles holds the lock until unlock is called or the worker is given up.
func (j *job) lockFiles(ctx context.Context, read, write storiface.SectorFileType) (unlock func(), err error) {
	release, err := j.pipeline.Index.Lock(ctx, j.task.Sector.ID, read, write)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	done := make(chan struct{})
	go func() {
		defer release()
		select {
		case <-done:
		case <-j.over:
		}
	}()
	return func() { close(done) }, nil
}

func (j *job) call(ctx context.Context, session uuid.UUID, keep func(calls.Result) error, start func(context.Context, *api.Worker) (storiface.CallID, error)) (calls.Result, error) {
	return j.pipeline.Fleet.Do(ctx, session, fleet.Call{
		Task: j.task.ID, Sector: j.task.Sector.ID, Start: start, Store: keep,
		Started: func(id storiface.CallID) {
			if err := j.record(id.ID); err != nil {
				log.Errorw("call not recorded: a restart would repeat it", "call", id.ID, "error", err)
			}
		},
	})
}

func (j *job) addPieces(ctx context.Context, session uuid.UUID) error {
	pieces := slices.Clone(j.input.Pieces)
	var written []abi.UnpaddedPieceSize
	for i, p := range pieces {
		data, closeData, err := j.pipeline.staging.openPadded(j.input.Number, p)
		if err != nil {
			return err
		}
		result, err := j.call(ctx, session, nil, func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
			return w.AddPiece(ctx, j.task.Sector, written, p.Size.Unpadded(), data)
		})
		closeData()
		if err != nil {
			return err
		}
		if got := result.Piece; got.Size != p.Size || !got.PieceCID.Defined() {
			return fmt.Errorf("asked for a piece of %d bytes, the worker wrote %d", p.Size, got.Size)
		}
		pieces[i].CID = result.Piece.PieceCID
		written = append(written, p.Size.Unpadded())
	}
	j.added = pieces
	return j.store(calls.Result{})
}

// assign begins the attempt on a worker. It is stored only if it runs or fails,
// since a task that has only fetched can still go to another worker.
func (j *job) assign(session uuid.UUID, toRun bool) error {
	worker, err := j.pipeline.Fleet.Identify(session)
	if err != nil {
		return err
	}
	j.sector.mu.Lock()
	defer j.sector.mu.Unlock()
	if j.settled {
		return scheduler.ErrWorkerLost
	}
	j.attempt = &store.Attempt{
		ID: j.task.ID, Sector: j.input.Number, Task: j.task.Type,
		Worker: worker.Name, Session: session, Machine: worker.Machine,
		Outcome: api.OutcomeRunning, Started: time.Now(),
	}
	if !toRun {
		return j.pipeline.settleIn(j.sector, j.task.Reads, worker.Paths, false, nil)
	}
	return j.pipeline.settleIn(j.sector, j.task.Reads|j.task.Writes, worker.Paths, true, j.attempt)
}

// record stores the running attempt's call.
func (j *job) record(call uuid.UUID) error {
	j.sector.mu.Lock()
	defer j.sector.mu.Unlock()
	if j.settled {
		return scheduler.ErrWorkerLost
	}
	j.attempt.Call = call
	return j.pipeline.save(j.sector, j.sector.record, j.attempt)
}
