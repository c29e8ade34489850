package workers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const largestPiece = abi.PaddedPieceSize(64 << 30)

// DataCid streams data through a worker, and returns its piece commitment. The
// stream cannot be replayed, so there is one attempt.
func (f *Fleet) DataCid(ctx context.Context, size abi.UnpaddedPieceSize, data io.Reader) (abi.PieceInfo, error) {
	if size.Validate() != nil || size > largestPiece.Unpadded() {
		return abi.PieceInfo{}, fmt.Errorf("%d is not a piece size: those are 127 bytes times a power of two, up to 64 GiB", size)
	}
	views, err := f.Scheduler.Workers(ctx)
	if err != nil {
		return abi.PieceInfo{}, err
	}
	// Someone is waiting at a terminal, and would see no reason.
	if !slices.ContainsFunc(views, func(v scheduler.WorkerView) bool {
		return v.Stats.Enabled && slices.Contains(v.Stats.Tasks, storiface.TTDataCid)
	}) {
		return abi.PieceInfo{}, fmt.Errorf("no attached worker has %s enabled", storiface.TTDataCid.Short())
	}

	job := &dataCidJob{fleet: f, id: uuid.New(), size: size, data: data, finished: make(chan error, 1)}
	f.Scheduler.Submit(scheduler.Task{ID: job.id, Type: storiface.TTDataCid}, job)
	select {
	case err := <-job.finished:
		if err != nil {
			return abi.PieceInfo{}, err
		}
		return job.piece, nil
	case <-ctx.Done():
		f.Scheduler.Cancel(job.id, ctx.Err())
		return abi.PieceInfo{}, ctx.Err()
	}
}

type dataCidJob struct {
	fleet    *Fleet
	id       uuid.UUID
	size     abi.UnpaddedPieceSize
	data     io.Reader
	piece    abi.PieceInfo
	finished chan error
}

func (j *dataCidJob) Prepare(context.Context, uuid.UUID) error { return nil }

func (j *dataCidJob) Run(ctx context.Context, session uuid.UUID) error {
	f := j.fleet
	l, err := f.link(session)
	if err != nil {
		return err
	}
	call := f.dataCids.expect(j.id)
	defer f.dataCids.forget(j.id)
	// Not the task's context: a start that is given up halfway leaves a call that nobody knows.
	id, _, err := f.Start(f.lifetime, session, uuid.Nil, func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
		return w.DataCid(ctx, j.size, j.data)
	})
	if err != nil {
		return err
	}
	call.id = id
	close(call.started)

	for stopped := ctx.Done(); ; stopped = nil {
		select {
		case result := <-call.result:
			if result.Failure != nil {
				return cmp.Or(context.Cause(ctx), error(result.Failure))
			}
			j.piece = result.Piece
			return context.Cause(ctx)
		case <-l.closed:
			return scheduler.ErrWorkerGone
		case <-stopped:
			_ = f.CancelCall(f.lifetime, session, id) // a worker that does not hear it ends the call with its stream
		}
	}
}

func (j *dataCidJob) Finished(err error) { j.finished <- err }

// dataCids has the calls of DataCid, by task. They belong to no sector, so the sector machine does not follow them.
type dataCids struct{ calls sync.Map }

type dataCidCall struct {
	// id is set once started is closed. over is closed once nobody waits for the call.
	id            storiface.CallID
	started, over chan struct{}
	result        chan journal.Result
}

func (d *dataCids) expect(task uuid.UUID) *dataCidCall {
	call := &dataCidCall{started: make(chan struct{}), over: make(chan struct{}), result: make(chan journal.Result, 1)}
	d.calls.Store(task, call)
	return call
}

func (d *dataCids) forget(task uuid.UUID) {
	call, _ := d.calls.LoadAndDelete(task)
	close(call.(*dataCidCall).over)
}

func (d *dataCids) callOf(task uuid.UUID) (id storiface.CallID) {
	if call, ok := d.calls.Load(task); ok {
		select {
		case <-call.(*dataCidCall).started:
			return call.(*dataCidCall).id
		default:
		}
	}
	return id
}

// find waits for the starts that are on their way, since a result can overtake the reply that gives its call's ID.
func (d *dataCids) find(ctx context.Context, id storiface.CallID) (task uuid.UUID, _ *dataCidCall) {
	for task, value := range d.calls.Range {
		call := value.(*dataCidCall)
		select {
		case <-call.started:
			if call.id == id {
				return task.(uuid.UUID), call
			}
		case <-call.over:
		case <-ctx.Done():
		}
	}
	return uuid.Nil, nil
}

// DataCidTask returns the task that waits for a call of DataCid, or zeros.
func (f *Fleet) DataCidTask(ctx context.Context, id storiface.CallID) uuid.UUID {
	task, _ := f.dataCids.find(ctx, id)
	return task
}

// DeliverDataCid takes the result of such a call. One that nobody waits for is dropped.
func (f *Fleet) DeliverDataCid(ctx context.Context, id storiface.CallID, result journal.Result) error {
	if _, call := f.dataCids.find(ctx, id); call != nil {
		select {
		case call.result <- result:
		default: // repeated
		}
	}
	return ctx.Err()
}
