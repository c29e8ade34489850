package workers

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// startTimeout leaves time to send C2 its input over a slow link.
	startTimeout  = 2 * time.Minute
	cancelTimeout = 5 * time.Second
)

// A Starter calls one of a worker's asynchronous methods.
type Starter = func(context.Context, *api.Worker) (storiface.CallID, error)

// Start sends the start of a call once. A key, unless it is zero, becomes the call's ID.
// mayHaveStarted comes with the error of a start that was sent and got no reply.
func (f *Fleet) Start(ctx context.Context, session, key uuid.UUID, start Starter) (id storiface.CallID, mayHaveStarted bool, err error) {
	l, err := f.link(session)
	if err != nil {
		return id, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := l.checkSameProcess(ctx); err != nil {
		return id, false, markUnanswered(err)
	}
	worker := l.work
	if key != uuid.Nil {
		worker = worker.Keyed(key)
	}
	id, err = start(ctx, worker)
	if unanswered(err) && key == uuid.Nil {
		f.Scheduler.CheckWorker(session)
	}
	return id, unanswered(err), markUnanswered(err)
}

// unanswered reports whether a request may have been carried out in spite of its error.
func unanswered(err error) bool {
	return errors.Is(err, api.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

func markUnanswered(err error) error {
	if unanswered(err) {
		return sector.Mark(err, sector.ErrNoAnswer)
	}
	return err
}

// CancelCall asks a worker once to stop a call. A stock worker cannot.
func (f *Fleet) CancelCall(ctx context.Context, session uuid.UUID, id storiface.CallID) error {
	l, err := f.link(session)
	if err != nil {
		return err
	}
	if l.stock.Load() {
		return api.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, cancelTimeout)
	defer cancel()
	return l.control.CallCancel(ctx, id)
}
