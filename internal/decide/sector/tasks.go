package sector

import (
	"cmp"
	"errors"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
)

// TaskBegun says that the scheduler has given a task to a worker: to fetch its files, or with Run to run it.
// It is answered with EndStep.
type TaskBegun struct {
	Sector        abi.SectorNumber
	Task, Session uuid.UUID
	Run           bool
}

// TaskFinished says that the scheduler no longer waits for a task. It can overtake the task's TaskBegun.
type TaskFinished struct {
	Sector abi.SectorNumber
	Task   uuid.UUID
	Err    error
}

// A task is the scheduler's account of a job. It outlives the job for as long as
// a call that was given up is using the worker's resources.
type task struct {
	id      uuid.UUID
	session uuid.UUID
	// begun is set from a TaskBegun until its EndStep, and toRun says which kind that was.
	begun, toRun bool
	finished     bool
	// outcome is for its EndStep, once it has no job.
	outcome error
	// awaited holds the next job back until the scheduler has freed this task's resources, so that it can have them.
	awaited bool
}

func (s *state) addTask(id uuid.UUID) *task {
	t := &task{id: id}
	s.tasks = append(s.tasks, t)
	return t
}

func (s *state) findTask(id uuid.UUID) *task {
	if i := slices.IndexFunc(s.tasks, func(t *task) bool { return t.id == id }); i >= 0 {
		return s.tasks[i]
	}
	return nil
}

func (e TaskBegun) apply(m *Machine) {
	s := m.sectors[e.Sector]
	t := s.findTask(e.Task)
	if t == nil {
		m.emit(EndStep{e.Task, errSuperseded})
		return
	}
	t.session, t.begun, t.toRun = e.Session, true, e.Run
	s.touch()
}

func (e TaskFinished) apply(m *Machine) {
	s := m.sectors[e.Sector]
	t := s.findTask(e.Task)
	if t == nil {
		return
	}
	t.finished = true
	s.touch()
	switch {
	case errors.Is(e.Err, placement.ErrWorkerLost):
		WorkerLost{t.session}.apply(m)
	case errors.Is(e.Err, placement.ErrWorkerGone) && t.begun:
		m.dropWorker(t.session)
	}
	switch j := s.job; {
	case j == nil || j.task != t:
	case j.call != nil && j.call.phase == ended: // the job has its outcome
	case j.call != nil && (s.isDelivering(j.call) || (errors.Is(e.Err, placement.ErrWorkerGone) && j.isResumable() && j.stopping == nil)):
		j.detach()
	default:
		j.fail(cmp.Or(e.Err, errInterrupted))
	}
}

// leaveTask takes a task from its job. It keeps its resources until its call has ended.
func (s *state) leaveTask(t *task, outcome error) {
	if t == nil {
		return
	}
	t.outcome = outcome
	switch {
	case t.finished:
	case t.begun && !s.hasCallOn(t):
		t.awaited = true
	default:
		t.outcome = cmp.Or(outcome, errSuperseded)
		s.emit(Cancel{t.id, t.outcome})
	}
}

func (s *state) hasCallOn(t *task) bool {
	return slices.ContainsFunc(s.calls, func(c *call) bool { return c.task == t })
}

// releaseTasks frees the resources of the tasks that neither a job nor a call needs any more.
func (s *state) releaseTasks() {
	for _, t := range slices.Clone(s.tasks) {
		if (s.job != nil && s.job.task == t) || s.hasCallOn(t) {
			continue
		}
		s.endStep(t, t.outcome)
		if t.finished {
			s.tasks = without(s.tasks, t)
		}
	}
}

func (s *state) endStep(t *task, err error) {
	if t.begun {
		t.begun = false
		s.emit(EndStep{t.id, err})
	}
}

func (s *state) awaitsScheduler() bool {
	return slices.ContainsFunc(s.tasks, func(t *task) bool { return t.awaited && !t.finished })
}
