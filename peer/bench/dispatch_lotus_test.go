package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/peer/lotussim"
	"github.com/sealyard/sealyard/peer/rig"
)

// dispatchLotus fills the queue during the pause with which Lotus's scheduler begins, and leaves that off the clock.
func dispatchLotus(t *testing.T, r *race) time.Time {
	manager, _, err := lotussim.NewManager(r.ctx)
	rig.Must(t, err)
	began := time.Now().Add(sealer.InitWait)
	r.helpers.Go(func() {
		<-r.ctx.Done()
		_ = manager.Close(context.Background()) // waits for the pass in progress
	})
	for n := range r.workers() {
		rig.Must(t, manager.AddWorker(r.ctx, &lotusWorker{race: r, number: n, session: uuid.New(), manager: manager}))
	}
	for n := range abi.SectorNumber(r.queued()) {
		sector := storiface.SectorRef{ID: abi.SectorID{Miner: rig.Actor, Number: n}, ProofType: dispatchProof}
		r.helpers.Go(func() { _, _ = manager.SealCommit2(r.ctx, sector, nil) }) // the workers count what is done
	}
	time.Sleep(time.Until(began) - taskTime)
	r.started.Store(true)
	return began
}

type lotusWorker struct {
	sealer.Worker
	*race
	number  int
	session uuid.UUID
	manager *sealer.Manager
}

func (w *lotusWorker) Session(ctx context.Context) (uuid.UUID, error) {
	return w.session, w.answer(ctx, w.number)
}

func (w *lotusWorker) Info(ctx context.Context) (storiface.WorkerInfo, error) {
	resources := storiface.WorkerResources{CPUs: fakeThreads, MemPhysical: fakeMemory, GPUs: []string{"GPU"}}
	return storiface.WorkerInfo{Hostname: fmt.Sprint(w.number), Resources: resources}, w.answer(ctx, w.number)
}

func (w *lotusWorker) TaskTypes(ctx context.Context) (map[sealtasks.TaskType]struct{}, error) {
	return map[sealtasks.TaskType]struct{}{sealtasks.TTCommit2: {}}, w.answer(ctx, w.number)
}

func (w *lotusWorker) Paths(ctx context.Context) ([]storiface.StoragePath, error) {
	return nil, w.answer(ctx, w.number)
}

func (w *lotusWorker) SealCommit2(ctx context.Context, sector storiface.SectorRef, _ storiface.Commit1Out) (storiface.CallID, error) {
	if err := w.answer(ctx, w.number); err != nil {
		return storiface.UndefCall, err
	}
	call := storiface.CallID{Sector: sector.ID, ID: uuid.New()}
	go func() {
		w.work()
		_ = w.manager.ReturnSealCommit2(w.ctx, call, nil, nil) // fails only for a repeat
	}()
	return call, nil
}

func (*lotusWorker) Close() error { return nil }
