package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/workers"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

// A job is one step of one sector, from its submission to its end. It makes at
// most one attempt, which has its ID. With our workers, so has the call.
type job struct {
	pipeline *Pipeline
	sector   *sector
	// input is the sector as it was at submission.
	input     *model.Record
	step      *step
	task      scheduler.Task
	submitted time.Time
	// added are the pieces with their CIDs, once AddPiece has written them all.
	added []model.Piece
	// ticket is the one that PC1 is given, if that comes from the chain.
	ticket []byte
	// stopLocal ends a step that the miner does itself.
	stopLocal context.CancelCauseFunc
	// over is closed once the job has left the sector.
	over chan struct{}

	// The sector's lock guards the rest.
	attempt *model.Attempt
	// running is set once the attempt is stored as running, which a fetch is not.
	running bool
	// heldUp, unless empty, says what the job waits for outside the scheduler.
	heldUp string
	// missingSince is when its files were first found out of reach.
	missingSince time.Time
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
	j := &job{
		pipeline: p, sector: s, input: s.stored.Load(), step: steps[s.record().Step],
		task: p.taskOf(s.record(), id), submitted: time.Now(), over: make(chan struct{}),
	}
	s.job, j.task.Avoid = j, s.failedOn
	if calls := j.input.GivenUp; len(calls) > 0 && s.failedOn == uuid.Nil {
		j.task.Avoid = calls[len(calls)-1].Session
	}
	if j.task.Avoid == uuid.Nil && s.spoiler.task == j.task.Type {
		j.task.Avoid = s.spoiler.session
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs[id] = j
	if j.step.inputs(*j.input) != storiface.FTNone {
		p.dependent[j], p.suspects[j] = true, true
	}
	return j
}

// leave takes the job off its locked sector.
func (j *job) leave() {
	p := j.pipeline
	j.sector.job = nil
	close(j.over)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.jobs, j.task.ID)
	delete(p.dependent, j)
	delete(p.suspects, j)
}

// stop has a job end, for a cause that is already noted. It must not hold the sector's lock.
func (j *job) stop(cause error) {
	if j.stopLocal != nil {
		j.stopLocal(cause)
	} else {
		j.pipeline.Fleet.Cancel(j.task.ID, cause)
	}
}

var errInterrupted = errors.New("the miner stopped before the attempt was under way")

// resume picks up an attempt that was running when the miner stopped.
func (p *Pipeline) resume(s *sector, attempt model.Attempt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	step := steps[s.record().Step]
	if step != nil && step.start != nil && step.task.Type == attempt.Task && s.record().Error == "" && s.job == nil && (attempt.Stock || attempt.Call != uuid.Nil) {
		p.takeOver(s, attempt)
		return nil
	}
	next, outcome, cause := s.record(), model.OutcomeLost, errInterrupted
	if step != nil && next.Error == abortReason(step) {
		outcome, cause = model.OutcomeAborted, errAborted
	}
	if step != nil && !step.streams {
		noteUnstopped(&next, attempt)
	}
	return p.save(s, next, endedAs(attempt, outcome, cause))
}

// takeOver gives a locked sector a job whose attempt is running already.
func (p *Pipeline) takeOver(s *sector, attempt model.Attempt) {
	j := p.newJob(s, attempt.ID)
	j.attempt, j.running = &attempt, true
	j.awaitWorker()
}

// awaitWorker has the running attempt counted again once its worker is attached.
func (j *job) awaitWorker() {
	j.pipeline.Fleet.Resume(workers.Orphan{
		Call: storiface.CallID{Sector: j.task.Sector.ID, ID: j.attempt.Call}, Origin: originOf(*j.attempt),
		Task: j.task, Store: j.store, Finished: j.Finished,
	})
}

func originOf(attempt model.Attempt) workers.Origin {
	return workers.Origin{Session: attempt.Session, Machine: attempt.Machine, Repo: attempt.Repo}
}

// Prepare brings the step's files to the worker. Stored ones are copied, and the others moved.
func (j *job) Prepare(ctx context.Context, session uuid.UUID) error {
	moved := j.step.inputs(*j.input)
	unlock, err := j.lockFiles(ctx, j.task.Reads&^moved, moved)
	if err != nil {
		return err
	}
	defer unlock()
	if err := j.assign(ctx, session, false); err != nil {
		return err
	}
	if err := j.fetch(ctx, session, j.task.Reads&^moved, storiface.AcquireCopy); err != nil {
		return err
	}
	return j.fetch(ctx, session, moved, storiface.AcquireMove)
}

func (j *job) fetch(ctx context.Context, session uuid.UUID, files storiface.SectorFileType, mode storiface.AcquireMode) error {
	if files == storiface.FTNone {
		return nil
	}
	kind := storiface.PathSealing
	if j.task.Store {
		kind = storiface.PathStorage
	}
	_, err := j.pipeline.Fleet.Do(ctx, session, workers.Call{
		Task: j.task.ID, Sector: j.task.Sector.ID, Key: uuid.New(),
		Start: func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
			return w.Fetch(ctx, j.task.Sector, files, kind, mode)
		},
	})
	if _, failed := errors.AsType[*storiface.CallError](err); failed && outcomeOf(err) == model.OutcomeFailed {
		return fetchError{err}
	}
	return err
}

// Run makes the attempt.
func (j *job) Run(ctx context.Context, session uuid.UUID) error {
	if j.step.begin != nil {
		if err := j.step.begin(ctx, j); err != nil {
			return err
		}
	}
	// A task that makes new files leaves its input as it found it.
	write := j.task.Writes
	if write == storiface.FTNone {
		write = j.step.inputs(*j.input)
	}
	unlock, err := j.lockFiles(ctx, (j.task.Reads|j.step.borrows)&^write, write)
	if err != nil {
		return err
	}
	defer unlock()
	if err := j.assign(ctx, session, true); err != nil {
		return err
	}

	if j.step.streams {
		return j.addPieces(ctx, session)
	}
	_, err = j.pipeline.Fleet.Do(ctx, session, workers.Call{
		Task: j.task.ID, Sector: j.task.Sector.ID, Key: j.task.ID, Started: j.noteCall, Store: j.store,
		Start: func(ctx context.Context, w *api.Worker) (storiface.CallID, error) { return j.step.start(ctx, j, w) },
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

// assign begins the attempt on a worker. It is stored only if it runs or fails,
// since a task that has only fetched can still go to another worker.
func (j *job) assign(ctx context.Context, session uuid.UUID, toRun bool) error {
	p, s := j.pipeline, j.sector
	worker, err := p.Fleet.Identify(session)
	if err != nil {
		return err
	}
	s.mu.Lock()
	j.heldUp = j.step.name() + " waits until " + worker.Name + " has ended a call on this sector that was given up"
	p.recallUnstopped(s, session)
	s.mu.Unlock()
	p.Fleet.AwaitGivenUp(ctx, session, j.task.Sector.ID)
	j.awaitExamination(ctx, worker)

	s.mu.Lock()
	defer s.mu.Unlock()
	j.heldUp = ""
	// This worker may have just returned, with files that are about to be overwritten.
	if err := p.reconsider(s, uuid.Nil); err != nil {
		return err
	}
	switch {
	case j.settled:
		return errSuperseded
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	attempt := &model.Attempt{
		ID: j.task.ID, Sector: j.input.Number, Task: j.task.Type,
		Worker: worker.Name, Session: session, Machine: worker.Machine, Repo: worker.Repo, Stock: worker.Stock,
		Outcome: model.OutcomeRunning, Started: time.Now(),
	}
	if j.attempt = attempt; !toRun {
		return p.settleIn(s, worker, j.task.Reads, storiface.FTNone, nil)
	}
	if !worker.Stock && !j.step.streams {
		attempt.Call = attempt.ID
	}
	err = p.settleIn(s, worker, j.task.Reads|j.step.borrows, j.step.inputs(*j.input)|j.task.Writes, attempt)
	j.running = err == nil
	return err
}

// awaitExamination gives the strays on a worker's paths the chance to be deleted first.
func (j *job) awaitExamination(ctx context.Context, worker workers.Identity) {
	s := j.sector
	var examined <-chan struct{}
	s.mu.Lock()
	if slices.ContainsFunc(worker.Paths, func(id storiface.PathID) bool { return s.strays[id] != storiface.FTNone }) {
		j.heldUp = "its stored files are being read, before old copies on " + worker.Name + " are deleted"
		examined = j.pipeline.examineLater(s)
	}
	s.mu.Unlock()
	awaitIfSet(ctx, examined)
}

// noteCall takes an ID that the worker has chosen. A streamed call is never
// resumed, so its ID is stored only with its outcome.
func (j *job) noteCall(id storiface.CallID) {
	s := j.sector
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.settled {
		return
	}
	if j.attempt.Call = id.ID; j.step.streams {
		return
	}
	if err := j.pipeline.save(s, s.record(), j.attempt); err != nil {
		log.Errorw("call not recorded: a restart would repeat it", "sector", id.Sector.Number, "call", id.ID, "error", err)
	}
}
