package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
)

// A lost worker is checked this many times less often. It is never forgotten,
// because a stock worker would not register again.
const lostSlowdown = 6

// An order is an effect for one worker, with the job that it concerns.
type order struct {
	effect
	job Job
}

// A driver is the goroutine of one worker.
type driver struct {
	scheduler *Scheduler
	session   uuid.UUID
	worker    Worker
	orders    *mailbox[order]
	checks    chan struct{}

	// healthy is the outcome of the latest check, which the core may not have seen yet.
	healthy  bool
	interval time.Duration

	steps sync.WaitGroup
	// stops holds the context.CancelCauseFunc of each task's present step.
	stops sync.Map
}

func newDriver(s *Scheduler, session uuid.UUID, worker Worker) *driver {
	return &driver{
		scheduler: s, session: session, worker: worker,
		orders: newMailbox[order](), checks: make(chan struct{}, 1),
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
	defer d.steps.Wait()
	defer d.worker.Close()
	beat := time.NewTimer(d.interval)
	defer beat.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.orders.ready:
			for _, o := range d.orders.take() {
				if o.action == doDrop {
					return
				}
				d.carryOut(ctx, o)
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

func (d *driver) tell(event func(*core)) {
	d.scheduler.events.put(func() { event(d.scheduler.core) })
}

func (d *driver) check(ctx context.Context) {
	limit := d.scheduler.heartbeat / 2
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	d.healthy = false
	var description Description
	session, err := d.worker.Session(ctx)
	if err == nil && session != d.session {
		d.tell(func(c *core) { c.dropWorker(d.session) })
		return
	}
	if err == nil {
		description, err = d.worker.Describe(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w within %s", ErrSilent, limit)
	}
	if !errors.Is(err, ErrSilent) {
		d.interval = d.scheduler.heartbeat
	}
	if err != nil {
		d.tell(func(c *core) { c.checkFailed(d.session, err) })
		return
	}
	d.healthy = true
	d.tell(func(c *core) { c.checkPassed(d.session, description) })
}

func (d *driver) carryOut(ctx context.Context, o order) {
	switch o.action {
	case doPrepare:
		d.begin(ctx, o.task, o.job.Prepare)
	case doRun:
		d.begin(ctx, o.task, o.job.Run)
	case doStop:
		if stop, ok := d.stops.Load(o.task); ok {
			stop.(context.CancelCauseFunc)(o.err)
		}
	case doCheckSlowly:
		if !d.healthy {
			d.interval = lostSlowdown * d.scheduler.heartbeat
		}
	}
}

func (d *driver) begin(ctx context.Context, task uuid.UUID, step func(context.Context, uuid.UUID) error) {
	if !d.healthy {
		d.tell(func(c *core) { c.stepNotBegun(task) })
		return
	}
	ctx, stop := context.WithCancelCause(ctx)
	d.stops.Store(task, stop)
	d.steps.Go(func() {
		err := step(ctx, d.session)
		d.stops.Delete(task)
		stop(nil)
		d.tell(func(c *core) { c.stepEnded(task, err) })
	})
}
