package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

const (
	watchInterval  = time.Second
	healthInterval = 10 * time.Second
	// leaveTimeout bounds the goodbye to a miner that may not be there.
	leaveTimeout = 2 * time.Second
	// earlyCheckTimeout bounds how long a silent miner delays the start.
	earlyCheckTimeout = 3 * time.Second
)

// An attachment is the worker's standing with one miner process.
type attachment struct {
	session    uuid.UUID
	reportedAt time.Time
	// offered are the tasks that the miner has last heard of.
	offered map[storiface.TaskType]struct{}
}

// errOtherWorker means that the miner has dialled our address, and someone else has answered.
var errOtherWorker = errors.New("the miner has reached another worker")

// stayAttached watches the miner's session, and attaches to each new one at
// once, busy or not. A refusal stops only a worker that has never attached:
// after that it may hold hours of work.
func (w *worker) stayAttached(ctx context.Context) error {
	var current attachment
	var waiting waitLog
	for {
		err := w.checkIn(ctx, &current)
		if ctx.Err() != nil {
			return nil
		}
		if refusal := refusalIn(err); refusal != nil && current.session == uuid.Nil {
			return refusal
		}
		if waiting != "" && err == nil {
			w.miner.nudge() // it may have given us up, and be checking only now and then
		}
		waiting.note(err)
		w.attached.Store(err == nil)

		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		case <-w.miner.changed:
			w.tellChanged(ctx)
		}
	}
}

// checkMinerEarly hears a refusal before the worker has created anything. A miner
// that is not there yet passes, and is checked when the worker attaches.
func checkMinerEarly(ctx context.Context, locate func() (api.Endpoint, error)) error {
	endpoint, err := locate()
	if err != nil {
		return nil
	}
	if endpoint.Token == "" {
		return errNoToken
	}
	ctx, cancel := context.WithTimeout(ctx, earlyCheckTimeout)
	defer cancel()
	link := newMinerLink(endpoint, api.Endpoint{})
	defer link.close()
	return refusalIn(link.greet(ctx))
}

// refusalIn returns nil unless trying again cannot cure the error.
func refusalIn(err error) error {
	switch {
	case errors.Is(err, api.ErrUnauthorized):
		return fmt.Errorf("%w; `miner auth api-info --perm worker` prints a MINER_API_INFO", err)
	case errors.Is(err, errWrongMiner), errors.Is(err, errOtherWorker), errors.Is(err, paths.ErrClone):
		return err
	}
	return nil
}

func (w *worker) checkIn(ctx context.Context, current *attachment) error {
	session, err := w.miner.sync(ctx)
	if err != nil {
		return err
	}
	if session != current.session {
		offered := w.offeredTasks()
		if err = w.attach(ctx); err == nil {
			*current = attachment{session: session, reportedAt: time.Now(), offered: offered}
		}
	} else {
		w.offerAnew(ctx, current)
		err = w.checkPoSt()
	}
	if time.Since(current.reportedAt) < healthInterval {
		return err
	}
	current.reportedAt = time.Now()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return cmp.Or(err, w.local.ReportHealth(ctx))
}

func (w *worker) attach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*askTimeout)
	defer cancel()
	if w.currentPhase() == starting {
		// A stock miner takes these calls' results, but would not count the memory that they use.
		if left := len(w.calls.Live()); left > 0 && w.miner.stock.Load() {
			return fmt.Errorf("a lotus-miner gets new work done here once the %d calls from before the restart have ended", left)
		}
		w.enter(serving)
	}
	w.box.refresh() // what it checks depends on the miner's sector size
	if err := w.checkPoSt(); err != nil {
		return err
	}
	if err := w.connect(ctx); err != nil {
		return err
	}
	log.Infow("attached to the miner", "miner", w.miner.endpoint.Host())
	for task, status := range w.paramsStatus() {
		if status.Problem != "" {
			log.Warn(task.Short(), " cannot run here yet: ", status.Problem)
		}
	}
	return nil
}

// connect has the miner dial us. WorkerConnect succeeds whichever worker answers, so we see whether we were asked.
func (w *worker) connect(ctx context.Context) error {
	asks := w.sessionAsks.Load()
	// A stock miner never redials a ws:// URL. Ours opens websockets to any.
	if err := w.miner.control.WorkerConnect(ctx, w.miner.self.URL("/rpc/v0")); err != nil {
		return err
	}
	if w.sessionAsks.Load() == asks {
		return fmt.Errorf("%w at %s, and not this one: set --advertise to the HOST:PORT at which the miner reaches this worker", errOtherWorker, w.miner.self.Host())
	}
	return nil
}

// ready answers the readiness check, which anyone may ask.
func (w *worker) ready(context.Context) error {
	if w.currentPhase() != serving || !w.attached.Load() {
		return errors.New("not attached to a miner")
	}
	return nil
}

// tellChanged is a courtesy: a stock miner lacks the method, and ours asks at its next heartbeat anyway.
func (w *worker) tellChanged(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if err := w.miner.control.WorkerChanged(ctx, w.session); err != nil {
		log.Debugw("news not delivered", "error", err)
	}
}

// leave stops all work but that of detached children, and takes the worker and
// its paths out of the cluster.
func (w *worker) leave() {
	attached := w.currentPhase() == serving
	w.enter(closing)
	w.calls.Stop(leaveTimeout)
	if running, _ := RunningTasks(w.config.Repo); running > 0 {
		log.Infow("tasks go on, and the next run on this repo adopts them; `worker stop --abort-tasks` ends them", "tasks", running)
	}
	if !attached {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := w.local.DetachAll(ctx); err != nil {
		log.Warnw("paths not detached from the miner", "error", err)
	}
	w.tellChanged(ctx)
}

func (w *worker) currentPhase() phase {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.phase
}

func (w *worker) enter(next phase) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.phase = next
}
