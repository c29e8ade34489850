package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/internal/mailbox"
)

// A lost worker is checked this many times less often. It is never forgotten,
// because a stock worker would not register again.
const lostSlowdown = 6

// A driver is the goroutine of one worker.
type driver struct {
	scheduler *Scheduler
	session   uuid.UUID
	worker    Worker
	effects   *mailbox.Box[placement.Effect]
	checks    chan struct{}

	// healthy is the outcome of the latest check, which the core may not have seen yet.
	healthy  bool
	interval time.Duration

	// callSlot is full while one of a check's calls is in progress. The call may outlive the check.
	callSlot chan struct{}
	calls    sync.WaitGroup
	// stops holds the context.CancelCauseFunc of each task's present step.
	stops sync.Map
}

func newDriver(s *Scheduler, session uuid.UUID, worker Worker) *driver {
	return &driver{
		scheduler: s, session: session, worker: worker,
		effects: mailbox.New[placement.Effect](), checks: make(chan struct{}, 1), callSlot: make(chan struct{}, 1),
		healthy: true, interval: s.heartbeat,
	}
}

func (d *driver) checkSoon() {
	select {
	case d.checks <- struct{}{}:
	default:
	}
}

func (d *driver) run(ctx context.Context) {
	defer d.calls.Wait()
	defer d.worker.Close()
	beat := time.NewTimer(d.interval)
	defer beat.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.effects.Ready():
			for _, effect := range d.effects.Take() {
				if effect.Action == placement.DoDrop {
					return
				}
				d.carryOut(ctx, effect)
			}
			continue
		case <-beat.C:
		case <-d.checks:
		}
		began := time.Now()
		d.check(ctx)
		beat.Reset(d.interval - time.Since(began))
	}
}

func (d *driver) send(event func(*placement.Core)) {
	d.scheduler.events.Put(func() { event(d.scheduler.core) })
}

var errOtherSession = errors.New("another session answered")

func (d *driver) check(ctx context.Context) {
	description, err := d.askWorker(ctx)
	d.healthy = err == nil
	if !errors.Is(err, ErrSilent) {
		d.interval = d.scheduler.heartbeat
	}
	switch {
	case err == nil:
		d.send(func(c *placement.Core) { c.CheckPassed(d.session, description) })
	case errors.Is(err, errOtherSession):
		d.send(func(c *placement.Core) { c.DropWorker(d.session) })
	default:
		d.send(func(c *placement.Core) { c.CheckFailed(d.session, err) })
	}
}

func (d *driver) askWorker(ctx context.Context) (Description, error) {
	limit := d.scheduler.heartbeat / 2
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	switch session, err := callWithDeadline(ctx, d, d.worker.Session); {
	case err != nil && (ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)):
		return Description{}, fmt.Errorf("%w within %s", ErrSilent, limit)
	case err != nil:
		return Description{}, err
	case session != d.session:
		return Description{}, errOtherSession
	}
	description, err := callWithDeadline(ctx, d, d.worker.Describe)
	if err != nil {
		// The cause is not wrapped: this worker is alive, and must not count as silent.
		return Description{}, errors.New("did not describe itself: " + err.Error())
	}
	return description, nil
}

// callWithDeadline returns by ctx's deadline even if the call does not, as a call over a
// websocket may not. No other call is made until the late call has returned.
func callWithDeadline[T any](ctx context.Context, d *driver, call func(context.Context) (T, error)) (T, error) {
	var none, answer T
	select {
	case d.callSlot <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	done := make(chan error, 1)
	d.calls.Go(func() {
		var err error
		answer, err = call(ctx)
		<-d.callSlot
		done <- err
	})
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (d *driver) carryOut(ctx context.Context, effect placement.Effect) {
	switch effect.Action {
	case placement.DoPrepare:
		d.beginIfHealthy(ctx, effect.Task, effect.Job.(Job).Prepare)
	case placement.DoRun:
		d.beginIfHealthy(ctx, effect.Task, effect.Job.(Job).Run)
	case placement.DoAdopt:
		d.begin(ctx, effect.Task, effect.Job.(Job).Run)
	case placement.DoStop:
		if stop, ok := d.stops.Load(effect.Task); ok {
			stop.(context.CancelCauseFunc)(effect.Err)
		}
	case placement.DoCheckSlowly:
		if !d.healthy {
			d.interval = lostSlowdown * d.scheduler.heartbeat
		}
	}
}

// A step is a Job's Prepare or Run.
type step func(context.Context, uuid.UUID) error

// beginIfHealthy hands back a step that was decided before a check failed.
func (d *driver) beginIfHealthy(ctx context.Context, task uuid.UUID, work step) {
	if d.healthy {
		d.begin(ctx, task, work)
	} else {
		d.send(func(c *placement.Core) { c.StepNotBegun(task) })
	}
}

func (d *driver) begin(ctx context.Context, task uuid.UUID, work step) {
	ctx, stop := context.WithCancelCause(ctx)
	d.stops.Store(task, stop)
	d.calls.Go(func() {
		err := work(ctx, d.session)
		d.stops.Delete(task)
		stop(nil)
		d.send(func(c *placement.Core) { c.StepEnded(task, err) })
	})
}
