package sector

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/google/uuid"
)

// A View is what readers see of a sector. It is never changed, and its record is stored.
type View struct {
	*Record
	// Revision grows with each view.
	Revision uint64
	// Activity is nil for a sector that rests or has failed, and has no call left.
	Activity *Activity
}

// Wait says what the sector waits for.
func (v *View) Wait() Wait {
	if v.Activity == nil {
		return Wait{}
	}
	return v.Activity.Wait
}

// Activity is what a sector is doing.
type Activity struct {
	Wait Wait
	// Attempt, unless nil, is the job's. It is Running once its task has started.
	Attempt *Attempt
	Running bool
	// AbortedIn is the state of a sector whose task was aborted, and has not stopped yet.
	AbortedIn State
	// Aborting is set while the attempt waits for its worker to stop it, after an abort or a removal.
	Aborting bool
	Calls    []CallView

	// Lotus is its state at lotus-miner. LotusDoing explains that, and Stuck is not empty if the operator must act.
	Lotus, LotusDoing, Stuck string
}

// A CallView is a call that has not ended.
type CallView struct {
	// Task is the scheduler's ID of the task that holds its resources, if one does.
	ID, Task, Session uuid.UUID
	Counts            bool
}

// A Wait is what a sector waits for. It is blank for one that rests or has failed.
type Wait struct {
	// Task, unless zero, is the scheduler's. That knows best what the task waits for, or else it is running.
	Task   uuid.UUID
	Reason string
	// Until, unless zero, is when the sector stops waiting.
	Until time.Time
}

// Describe gives the reason as of some time.
func (w Wait) Describe(now time.Time) string {
	if w.Until.IsZero() {
		return w.Reason
	}
	return fmt.Sprintf("%s, and is given up in %s", w.Reason, max(0, w.Until.Sub(now)).Round(time.Second))
}

func (s *state) wait() Wait {
	r, j := s.record, s.job
	switch {
	case r.Error != "" || !r.InFlow():
		return Wait{}
	case j == nil:
		return Wait{Reason: s.reasonBetweenJobs()}
	case j.stopping != nil:
		return Wait{Reason: j.step.name() + " is being stopped: " + headline(j.stopping)}
	case j.waiting != "":
		return Wait{Reason: j.waiting}
	case j.call != nil && s.isDelivering(j.call):
		return Wait{Reason: "the result of " + j.step.name() + " is being checked"}
	case j.task == nil && j.call != nil:
		reason := j.step.name() + " was running on a worker that has not attached again yet"
		return Wait{Reason: reason, Until: j.detachedAt.Add(s.m.config.WorkerTimeout)}
	case j.task == nil:
		return Wait{}
	case j.call != nil && j.call.phase == unconfirmed:
		return Wait{Reason: "its start on " + j.attempt.Worker + " got no reply, so it is repeated once that worker is idle"}
	}
	return Wait{Task: j.task.id}
}

func (s *state) reasonBetweenJobs() string {
	paused := s.m.now.Before(s.retries.notBefore)
	switch {
	case s.record.waitsForSeed():
		return fmt.Sprintf("it needs its seed: `miner sectors seed %d HEX`", s.record.Number)
	case paused && s.retries.pausedBy != nil:
		return "it pauses after a failure: " + headline(s.retries.pausedBy)
	case paused:
		return "it pauses before the next attempt"
	case s.awaitsScheduler():
		return "its last task is being taken off its worker"
	}
	return s.gateReason()
}

// shownID stands in for the ID of a call that has none yet, so that an operator can abort it.
func (c *call) shownID() uuid.UUID {
	if c.id == uuid.Nil && c.task != nil {
		return c.task.id
	}
	return c.id
}

func (s *state) activity() *Activity {
	r, j := s.record, s.job
	if (!r.InFlow() || r.Error != "") && j == nil && s.calls == nil {
		return nil
	}
	a := &Activity{Wait: s.wait()}
	if j != nil && j.attempt != nil {
		a.Attempt, a.Running = new(*j.attempt), j.running
		a.Aborting = errors.Is(j.stopping, ErrAborted)
		if j.running && r.Error == abortReason(j.step) {
			a.AbortedIn = j.step.state
		}
	}
	for _, c := range s.calls {
		shown := CallView{ID: c.shownID(), Session: c.origin.session, Counts: s.counts(c)}
		if c.task != nil {
			shown.Task = c.task.id
		}
		a.Calls = append(a.Calls, shown)
	}
	if s.lotus != nil && r.InFlow() {
		a.Lotus, a.Stuck = s.lotus.status.State, s.lotus.stuck
		if s.lotus.status.Stage != Absent {
			a.LotusDoing = s.lotus.doing()
		}
	}
	return a
}

// show gives readers a new view, if anything in it has changed.
func (s *state) show() {
	view := View{Record: s.record, Revision: 1, Activity: s.activity()}
	if last := s.latest; last != nil {
		if last.Record == view.Record && reflect.DeepEqual(last.Activity, view.Activity) {
			return
		}
		view.Revision = last.Revision + 1
	}
	s.latest = new(view)
	s.emit(Show{s.latest})
}

// AwaitsLotus reports whether the sector's step is one that lotus-miner must end.
func (r *Record) AwaitsLotus() bool { return r.InFlow() && r.step().awaits != nil }
