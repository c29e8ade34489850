package post

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/scheduler"
)

const (
	checkInterval = time.Second
	// absenceLimit is how long a partition waits while no worker is enabled,
	// which outlasts a missed heartbeat or a restart.
	absenceLimit = 30 * time.Second
)

// A partition is the sectors of one SNARK.
type partition struct {
	*post
	index   int
	sectors sectors
	ask     func(context.Context, *partition, *api.Worker) ([]byte, error)
	// snark is set once it has been verified.
	snark []byte
}

// A race is the attempts at one partition. Each worker gets at most one. The
// next starts when the last has failed, or else beside it when its worker is
// silent or slow, since that may still finish first.
type race struct {
	*partition
	live     []*attempt
	tried    []uuid.UUID
	failures []error
	// noWorkerSince is zero while some worker is in reach of the waiting attempt.
	noWorkerSince time.Time

	started chan start
	ended   chan end
	over    chan struct{}
}

func (part *partition) prove(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r := &race{partition: part, started: make(chan start), ended: make(chan end), over: make(chan struct{})}
	defer r.cancelAttempts()
	r.submitAttempt()
	checks := time.NewTicker(checkInterval)
	defer checks.Stop()
	for {
		if err := r.submitIfDue(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-checks.C:
		case s := <-r.started:
			s.attempt.session, s.attempt.worker, s.attempt.began = s.session, s.worker, time.Now()
			r.tried = append(r.tried, s.session)
		case e := <-r.ended:
			if done, err := r.noteEnd(e); done {
				return err
			}
		}
	}
}

func (r *race) submitAttempt() {
	a := &attempt{race: r, id: uuid.New()}
	r.live, r.noWorkerSince = append(r.live, a), time.Time{}
	r.Scheduler.Submit(scheduler.Task{ID: a.id, Type: r.task, Sector: r.sector, Exclude: slices.Clone(r.tried)}, a)
}

// noteEnd records an attempt's end, and says whether that ends the race.
func (r *race) noteEnd(e end) (done bool, err error) {
	a := e.attempt
	r.live = slices.DeleteFunc(r.live, func(other *attempt) bool { return other == a })
	switch {
	case e.err == nil:
		r.note(a, api.OutcomeDone, "")
		r.snark = a.snark
		return true, nil
	case errors.Is(e.err, errRegroup):
		r.note(a, api.OutcomeAborted, e.err.Error())
		return true, e.err
	case a.began.IsZero(): // its worker left before it began
		return false, nil
	}
	r.note(a, api.OutcomeFailed, e.err.Error())
	r.failures = append(r.failures, fmt.Errorf("%s: %w", a.worker, e.err))
	return false, nil
}

// submitIfDue starts another attempt if one is due. It fails once no worker is left that could take one.
func (r *race) submitIfDue(ctx context.Context) error {
	if len(r.live) == 0 {
		r.submitAttempt()
	}
	last := r.live[len(r.live)-1]
	if last.began.IsZero() {
		if len(r.live) > 1 {
			return nil
		}
		return r.checkWait(ctx, last)
	}
	workers, err := r.Scheduler.Workers(ctx)
	if err != nil {
		return err
	}
	answers := slices.ContainsFunc(workers, func(w scheduler.WorkerView) bool { return w.Session == last.session && w.Stats.Enabled })
	if !answers || time.Since(last.began) >= r.patience {
		r.submitAttempt()
	}
	return nil
}

// checkWait fails if no worker could ever take the attempt, or none has been in reach for absenceLimit.
func (r *race) checkWait(ctx context.Context, a *attempt) error {
	wait, err := r.Scheduler.Why(ctx, a.id)
	if err != nil {
		return err
	}
	refusedBy := func(rules ...scheduler.Rule) bool {
		return wait.Summary != "" && !slices.ContainsFunc(wait.Workers, func(w scheduler.WorkerRefusal) bool {
			return !slices.Contains(rules, w.Refusal.Rule)
		})
	}
	switch {
	case wait.NeverFits || refusedBy(scheduler.RuleTask, scheduler.RuleCordoned):
	case !refusedBy(scheduler.RuleTask, scheduler.RuleCordoned, scheduler.RuleDisabled):
		r.noWorkerSince = time.Time{}
		return nil
	case r.noWorkerSince.IsZero():
		r.noWorkerSince = time.Now()
		return nil
	case time.Since(r.noWorkerSince) < absenceLimit:
		return nil
	}
	if len(r.failures) > 0 {
		return fmt.Errorf("no worker is left to try: %w", errors.Join(r.failures...))
	}
	return fmt.Errorf("no worker can take it: %s", wait.Summary)
}

func (r *race) cancelAttempts() {
	close(r.over)
	for _, a := range r.live {
		r.Scheduler.Cancel(a.id, context.Canceled)
		if !a.began.IsZero() {
			r.note(a, api.OutcomeAborted, "")
		}
	}
}

func (r *race) note(a *attempt, outcome api.Outcome, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts = append(r.attempts, api.PoStAttempt{Partition: r.index, Worker: a.worker, Outcome: outcome, Error: reason, Took: time.Since(a.began)})
}
