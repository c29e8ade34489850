package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/peer/rig"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const dispatchProof = abi.RegisteredSealProof_StackedDrg32GiBV1_1

// dispatchOurs starts the clock before the scheduler has read its queue.
func dispatchOurs(t *testing.T, r *race) time.Time {
	s := scheduler.New(scheduler.Config{})
	job := ourJob{r, map[uuid.UUID]int{}}
	for n := range r.workers() {
		w := ourWorker{r, n, uuid.New(), scheduler.Description{
			Info: storiface.WorkerInfo{Hostname: fmt.Sprint(n), Resources: storiface.WorkerResources{CPUs: fakeThreads, MemPhysical: fakeMemory, GPUs: []string{"GPU"}}},
			GPUs: []storiface.GPU{{UUID: fmt.Sprint("GPU-", n)}}, Machine: uuid.New(), Tasks: []storiface.TaskType{storiface.TTCommit2},
		}}
		job.workers[w.session] = n
		rig.Must(t, s.AddWorker(w.session, w, w.description))
	}
	for n := range abi.SectorNumber(r.queued()) {
		sector := storiface.SectorRef{ID: abi.SectorID{Miner: rig.Actor, Number: n}, ProofType: dispatchProof}
		s.Submit(scheduler.Task{ID: uuid.New(), Type: storiface.TTCommit2, Sector: sector}, job)
	}
	r.started.Store(true)
	began := time.Now()
	r.helpers.Go(func() { s.Run(r.ctx) })
	return began
}

type ourWorker struct {
	*race
	number      int
	session     uuid.UUID
	description scheduler.Description
}

func (w ourWorker) Session(ctx context.Context) (uuid.UUID, error) {
	return w.session, w.answer(ctx, w.number)
}

func (w ourWorker) Describe(ctx context.Context) (scheduler.Description, error) {
	return w.description, w.answer(ctx, w.number)
}

func (ourWorker) Close() {}

type ourJob struct {
	*race
	workers map[uuid.UUID]int
}

func (ourJob) Prepare(context.Context, uuid.UUID) error { return nil }

func (j ourJob) Run(ctx context.Context, session uuid.UUID) error {
	if err := j.answer(ctx, j.workers[session]); err != nil {
		return err
	}
	j.work()
	return nil
}

func (ourJob) Finished(error) {}
