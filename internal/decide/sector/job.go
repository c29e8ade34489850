package sector

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

// A job is one try at one step of one sector. It makes at most one attempt, which has its ID.
type job struct {
	procedure
	id   uuid.UUID
	step *step
	// input is the record from which the job's call takes its arguments.
	input         *Record
	reads, writes storiface.SectorFileType
	submitted     time.Time
	// movesInputs lets a task that works in place go to a worker that lacks its files.
	movesInputs bool

	// task is nil for a step that the miner does itself, and while the job is detached.
	task    *task
	attempt *Attempt
	// running is set once the attempt is stored as running, which one that only fetches is not.
	running bool
	call    *call
	// added has the pieces that AddPiece has written, with their CIDs.
	added []Piece
	// putOff counts how often the miner could not deal with the result.
	putOff int

	// resumed is set once the job has been detached. That last happened at detachedAt.
	resumed    bool
	detachedAt time.Time
	// stopping is why the job was told to stop. A result no longer counts then.
	stopping error
	// waiting, unless empty, says what the job waits for outside the scheduler.
	waiting string

	search search
	lotus  lotusPoll
}

func (s *state) newJob(id uuid.UUID) *job {
	r, step := s.record, s.record.step()
	s.job = &job{
		procedure: s.newProcedure(ForStep), id: id, step: step, input: r,
		reads: step.readsOf(r), writes: step.writesOf(r), submitted: s.m.now,
		search: search{inquiry: inquiry{sector: s}}, lotus: lotusPoll{procedure: s.newProcedure(ForStep)},
	}
	s.job.movesInputs = s.job.mustMoveInputs()
	s.changed = true
	return s.job
}

func (j *job) inputs() storiface.SectorFileType { return j.step.inputs(j.input) }

// files gives all that the job's task may put on its worker.
func (j *job) files() storiface.SectorFileType {
	return j.reads | j.writes | j.step.task.Files().Borrows
}

// isResumable reports whether the job has a call that a restarted miner would wait for.
func (j *job) isResumable() bool { return j.running && !j.step.streams() }

func (j *job) describeTask(id uuid.UUID) placement.Task {
	s := j.sector
	return placement.Task{
		ID: id, Type: j.step.task, Sector: storiface.SectorRef{ID: s.id(), ProofType: j.input.ProofType}, Priority: j.input.Priority,
		Reads: j.reads, Writes: j.writes, InPlace: j.step.task.Files().InPlace && !j.movesInputs, Store: j.step.stores(),
		Avoid: s.workerToAvoid(j.step.task), Ticketed: j.racesTicket(),
	}
}

// startJob begins the sector's next step, unless it has a job or must wait.
func (s *state) startJob() {
	r := s.record
	if s.job != nil || !r.InFlow() || r.Error != "" || r.waitsForSeed() || s.awaitsScheduler() || !s.reached(s.retries.notBefore) {
		return
	}
	if s.gateReason() != "" {
		return
	}
	if j := s.newJob(s.m.newID()); j.step.task != "" {
		j.task = s.addTask(j.id)
		s.emit(Submit{j.describeTask(j.id)})
	}
}

// missingLoan holds a task back while a stored file that it borrows is out of reach. The scheduler knows only of those that it reads.
func (s *state) missingLoan(step *step) (reason string) {
	for _, file := range (step.task.Files().Borrows &^ s.available()).Each() {
		for _, id := range s.record.Locations[file] {
			s.watch(id)
		}
		reason = fmt.Sprintf("%s needs its stored %s file, and no path in reach holds that", step.name(), file)
	}
	return reason
}

// resume picks up an attempt that was running when the miner stopped.
func (s *state) resume(attempt Attempt) {
	step := s.record.step()
	streamed := attempt.Task == storiface.TTAddPiece
	if step != nil && step.task == attempt.Task && !streamed && s.record.Error == "" && s.job == nil && (attempt.Stock || attempt.Call != uuid.Nil) {
		s.takeOver(attempt)
		return
	}
	outcome, cause := OutcomeLost, errInterrupted
	if step != nil && s.record.Error == abortReason(step) {
		outcome, cause = OutcomeAborted, ErrAborted
	}
	if attempt.Stock && !streamed {
		s.recallStockCall(StockCall{attempt.Session, attempt.Call})
	}
	attempt.Outcome, attempt.Error, attempt.Ended = outcome, Describe(cause), s.m.now
	s.commit(*s.record, &attempt)
}

// takeOver gives the sector a job whose attempt is running already.
func (s *state) takeOver(attempt Attempt) {
	j := s.newJob(attempt.ID)
	j.attempt, j.running, j.call = &attempt, true, s.callOf(&attempt)
	// A stock call that was given up has turned out to be running.
	if j.call.id != uuid.Nil {
		s.abandon(j.call.quiet)
		j.call.phase, j.call.quiet = running, nil
	}
	j.detach()
}

// detach has a running attempt go on without the scheduler, until a worker that has its call is attached.
func (j *job) detach() {
	s, c := j.sector, j.call
	if c.phase == starting {
		s.abandon(c.start)
		c.phase = running
	}
	c.task = nil
	s.leaveTask(j.task, placement.ErrWorkerGone)
	j.task, j.resumed, j.detachedAt = nil, true, s.m.now
	j.reset()
}

func (s *state) runJob() {
	j := s.job
	if j == nil {
		return
	}
	if !j.waits() {
		j.waiting = ""
	}
	if err := j.work(); s.job == j && !isPending(err) {
		j.fail(err)
	}
}

// work returns errPending or a failure. A job that succeeds has left its sector by then.
func (j *job) work() error {
	if j.stopping == nil && !j.running {
		j.stopping = j.checkInputs()
	}
	if j.stopping == nil && j.task != nil && !j.task.begun && j.attempt == nil {
		if err := j.leaveUnwritablePaths(); err != nil {
			return err
		}
	}
	if j.stopping == nil && j.input.Chain != nil {
		if err := j.followChain(); !isPending(err) {
			return err
		}
	}
	switch c := j.call; {
	case j.stopping != nil && (c == nil || c.phase == ended || j.task == nil):
		return j.stopping
	case j.stopping != nil, j.step.awaits != nil:
		return errPending
	case j.step.check != nil:
		return j.runCheck()
	case j.isResumable() && c != nil && c.phase == ended:
		return c.err
	case j.task == nil:
		return j.reattach()
	case !j.task.begun || j.resumed:
		return errPending
	}
	return j.runOnWorker()
}

// reattach has a detached attempt counted again once its worker is there, and gives it up after the worker timeout.
func (j *job) reattach() error {
	s, c := j.sector, j.call
	w := s.processOf(c)
	switch {
	case s.isDelivering(c):
		return errPending
	case w == nil || w.lost:
		if s.reached(j.detachedAt.Add(s.m.config.WorkerTimeout)) {
			return placement.ErrWorkerLost
		}
		return errPending
	}
	if _, live := w.liveCall(c.id); !live && !w.Stock {
		return errVanished // its start may still be on the way, and giving it up bars that
	}
	j.task = s.addTask(s.m.newID())
	j.task.session, c.task = w.Session, j.task
	s.m.adopt(w, j.describeTask(j.task.id))
	return errPending
}

// runCheck does a step that has no worker and no attempt.
func (j *job) runCheck() error {
	s := j.sector
	if j.waits() {
		return errPending
	}
	if j.reads&^s.available() != noFiles {
		j.forget()
		j.waiting = "its files are to be checksummed, and no path in reach holds them"
		return errPending
	}
	j.waiting = "its files are being checksummed"
	next := *s.record
	err := j.step.check(j, &next)
	switch {
	case j.waits():
		return errPending
	case err == nil:
		j.succeed(next)
	}
	return err
}

// conclude ends a job whose step has no result to check.
func (j *job) conclude() error {
	next := *j.sector.record
	if j.step.keep != nil {
		if err := j.step.keep(j, nil, &next); err != nil {
			return err
		}
	}
	j.succeed(next)
	return nil
}

func abortReason(s *step) string { return fmt.Sprintf("%s was %s", s.name(), ErrAborted) }
