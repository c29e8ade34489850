package workers

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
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
	result, err := j.fleet.Do(ctx, session, Call{
		Task: j.id,
		Start: func(ctx context.Context, w *api.Worker) (storiface.CallID, error) {
			return w.DataCid(ctx, j.size, j.data)
		},
	})
	j.piece = result.Piece
	return err
}

func (j *dataCidJob) Finished(err error) { j.finished <- err }
