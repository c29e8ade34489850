package worker

import (
	"context"
	"errors"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/storiface"
)

// counted is what the box's budget counts a task for.
func (w *worker) counted(task storiface.TaskType, proof abi.RegisteredSealProof) storiface.Resources {
	need := w.overrides.Table.Need(task, proof)
	if w.config.IgnoreResources || task.Traits().Transfer {
		return storiface.Resources{MaxConcurrent: need.MaxConcurrent}
	}
	return need
}

// admit waits until the box has memory and a turn for a task, and tells waiting why.
// It comes before the lease, so that no GPU idles meanwhile.
func (w *worker) admit(ctx context.Context, task storiface.TaskType, sector storiface.SectorRef, waiting func(reason string)) (*slots.Admission, error) {
	admission, err := w.box.budget.Admit(ctx, task, w.counted(task, sector.ProofType), func(reason string) {
		log.Infow("task delayed", "task", task.Short(), "sector", sector.ID.Number, "reason", reason)
		waiting(reason)
		w.miner.nudge()
	})
	if errors.Is(err, slots.ErrCannotFit) {
		err = temporary(err)
	}
	return admission, err
}

// admitTransfer counts a fetch that prepares a task as a GET, as both miners do. A download has a limit of its own.
func (w *worker) admitTransfer(ctx context.Context, call *journal.Call, method journal.Method, sector storiface.SectorRef) (release func(), err error) {
	if method == journal.DownloadSectorData {
		return func() {}, nil
	}
	admission, err := w.admit(ctx, storiface.TTFetch, sector, func(reason string) {
		call.Update(func(status *storiface.LiveCall) { status.Waiting = reason })
	})
	if err != nil {
		return nil, err
	}
	return admission.Release, nil
}
