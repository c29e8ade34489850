package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sealyard/sealyard/internal/calls"
	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/gpushare"
	"github.com/sealyard/sealyard/internal/hardware"
	"github.com/sealyard/sealyard/internal/slots"
	"github.com/sealyard/sealyard/storiface"
)

// Multicore SDR pins its threads anew for each layer, so one look is not enough.
const affinityInterval = 10 * time.Second

// runChild waits for the task's GPUs and cores, and runs it on them. The worker
// does this itself, so that it holds under a stock miner too.
func (w *worker) runChild(ctx context.Context, call *calls.Call, request execute.Request) (calls.Result, error) {
	lease, err := w.lease(ctx, call, request)
	if err != nil {
		return calls.Result{}, err
	}
	defer lease.Release()

	name := fmt.Sprintf("%s of sector %d", request.Task.Short(), request.Sector.ID.Number)
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	child := execute.Child{
		Command: w.config.Executors[request.Task],
		Dir:     call.Scratch,
		Env:     w.childEnv(lease),
		Start:   lease.Start,
		Started: func(group int) {
			log.Infow("task started", "task", request.Task.Short(), "sector", request.Sector.ID.Number, "pid", group)
			watcher.Go(func() { stop(w.watchChild(ctx, name, lease, group)) })
		},
	}
	result, err := child.Run(ctx, request)
	for _, warning := range result.Warnings {
		w.box.noteIncident(name + ": " + warning)
	}
	if err != nil && lease.Err() != nil {
		err = temporary(lease.Err())
	}
	return calls.Result{Piece: result.Piece, Cids: result.Cids, Output: result.Output}, err
}

// temporary marks a failure that is no fault of the sector's.
func temporary(err error) error {
	return &storiface.CallError{Code: storiface.ErrTempUnknown, Message: err.Error()}
}

func (w *worker) lease(ctx context.Context, call *calls.Call, request execute.Request) (*slots.Lease, error) {
	need := w.overrides.Table.Need(request.Task, request.Sector.ProofType)
	want := slots.Request{
		GPUShare:  gpushare.Of(need.GPUUtilization),
		GPUMemory: need.GPUMemory,
		Waiting: func(reason string) {
			call.Update(func(status *storiface.LiveCall) { status.Waiting = reason })
			w.miner.nudge()
		},
	}
	if request.Task == storiface.TTPreCommit1 && !w.config.IgnoreResources {
		host, _ := w.box.state()
		want.Cores = int(need.Threads(uint64(host.CPUs), false))
	}

	lease, err := w.box.slots.Acquire(ctx, want)
	if errors.Is(err, slots.ErrCannotFit) {
		err = temporary(err)
	}
	if err != nil {
		return nil, err
	}
	call.Update(func(status *storiface.LiveCall) {
		if status.Waiting != "" || len(lease.GPUs) > 0 {
			w.miner.nudge()
		}
		status.Waiting, status.CPUs = "", lease.CPUs
		for _, gpu := range lease.GPUs {
			status.GPUs = append(status.GPUs, gpu.UUID)
		}
	})
	return lease, nil
}

func (w *worker) childEnv(lease *slots.Lease) []string {
	env := lease.Env()
	if w.config.NoGPU {
		env = append(env, "BELLMAN_NO_GPU=1")
	}
	for _, builder := range []string{"FIL_PROOFS_USE_GPU_TREE_BUILDER", "FIL_PROOFS_USE_GPU_COLUMN_BUILDER"} {
		if _, chosen := os.LookupEnv(builder); !chosen && len(lease.GPUs) > 0 {
			env = append(env, builder+"=1")
		}
	}
	return env
}

// watchChild returns when the child has ended, or with an error when it must.
func (w *worker) watchChild(ctx context.Context, name string, lease *slots.Lease, group int) error {
	var looks <-chan time.Time
	if len(lease.CPUs) > 0 {
		looks = time.Tick(affinityInterval)
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-lease.Lost():
			return lease.Err()
		case <-looks:
			threads, _ := hardware.GroupAffinity(group) // the child may just have ended
			if cpu, strayed := strayCPU(threads, lease.CPUs); strayed {
				w.box.noteIncident(fmt.Sprintf("%s was given CPUs %v, but has a thread on CPU %d", name, lease.CPUs, cpu))
				looks = nil
			}
		}
	}
}

func strayCPU(threads map[int][]int, granted []int) (int, bool) {
	for _, cpus := range threads {
		for _, cpu := range cpus {
			if !slices.Contains(granted, cpu) {
				return cpu, true
			}
		}
	}
	return 0, false
}
