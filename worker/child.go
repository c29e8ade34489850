package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sealyard/sealyard/internal/execute"
	"github.com/sealyard/sealyard/internal/gpushare"
	"github.com/sealyard/sealyard/internal/hardware"
	"github.com/sealyard/sealyard/internal/params"
	"github.com/sealyard/sealyard/internal/slots"
	"github.com/sealyard/sealyard/storiface"
)

// Multicore SDR pins its threads anew for each layer, so one look is not enough.
const affinityInterval = 10 * time.Second

// findParams points a task that makes a SNARK at its Groth parameters.
func findParams(request *execute.Request) error {
	circuit, proves := params.CircuitOf(request.Task)
	if !proves {
		return nil
	}
	size, err := request.Sector.ProofType.SectorSize()
	if err != nil {
		return err
	}
	set := circuit.Find(size, params.Proving)
	if set.Problem != "" {
		return errors.New(set.Problem)
	}
	request.ParamsDir = set.Dir
	return nil
}

// acquire waits for a task's GPUs and cores. The worker hands them out itself,
// so that it holds under a stock miner too.
func (w *worker) acquire(ctx context.Context, request execute.Request, waiting func(reason string)) (*slots.Lease, error) {
	need := w.overrides.Table.Need(request.Task, request.Sector.ProofType)
	_, proves := params.CircuitOf(request.Task)
	waited := false
	want := slots.Request{
		GPUShare:  gpushare.Of(need.GPUUtilization),
		GPUMemory: need.GPUMemory,
		Urgent:    isPoSt(request.Task),
		Yields:    proves && !isPoSt(request.Task),
		Waiting: func(reason string) {
			waited = true
			waiting(reason)
			w.miner.nudge()
		},
	}
	if runsSDR(request.Task) && !w.config.IgnoreResources {
		host, _ := w.box.state()
		want.Cores = int(need.Threads(uint64(host.CPUs), false))
	}

	lease, err := w.box.slots.Acquire(ctx, want)
	if errors.Is(err, slots.ErrCannotFit) {
		err = temporary(err)
	}
	if waited {
		waiting("")
		w.miner.nudge()
	}
	return lease, err
}

func runsSDR(task storiface.TaskType) bool {
	return task == storiface.TTPreCommit1 || task == storiface.TTUnseal
}

// temporary marks a failure that is no fault of the sector's.
func temporary(err error) error {
	return &storiface.CallError{Code: storiface.ErrTempUnknown, Message: err.Error()}
}

func (w *worker) childFor(dir string, request execute.Request, lease *slots.Lease) execute.Child {
	return execute.Child{
		Command: w.config.Executors[request.Task],
		Dir:     dir,
		Env:     w.childEnv(lease),
		Limit:   timeLimit(w.config.TaskTimeouts, request),
		Claim:   lease.ClaimFile(),
		Shared:  lease.GPULocks(),
		Start:   lease.Start,
	}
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

// runInScratch is runAttached for a task that has no place in the journal.
func (w *worker) runInScratch(ctx context.Context, request execute.Request, lease *slots.Lease) (execute.Result, error) {
	dir, remove, err := w.scratch.NewDir()
	if err != nil {
		return execute.Result{}, err
	}
	defer remove()
	return w.runAttached(ctx, dir, request, lease)
}

// runAttached runs a child that ends with this process.
func (w *worker) runAttached(ctx context.Context, dir string, request execute.Request, lease *slots.Lease) (execute.Result, error) {
	ctx, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	child := w.childFor(dir, request, lease)
	child.Started = func(group int) {
		watcher.Go(func() {
			w.watchChild(ctx, request, lease, func() int { return group }, nil)
			stop()
		})
	}
	result, err := child.Run(ctx, request)
	return w.judge(request, lease, result, err)
}

// judge shows a child's warnings, and does not hold a lost GPU against the sector.
func (w *worker) judge(request execute.Request, lease *slots.Lease, result execute.Result, err error) (execute.Result, error) {
	for _, warning := range result.Warnings {
		w.box.noteIncident(describe(request) + ": " + warning)
	}
	if err != nil && lease.Err() != nil {
		err = temporary(lease.Err())
	}
	return result, err
}

func describe(request execute.Request) string {
	if isPoSt(request.Task) {
		return request.Task.Short()
	}
	return fmt.Sprintf("%s of sector %d", request.Task.Short(), request.Sector.ID.Number)
}

// watchChild returns when the child is done, or must end because ctx has or a GPU is lost.
func (w *worker) watchChild(ctx context.Context, request execute.Request, lease *slots.Lease, group func() int, done <-chan struct{}) {
	var looks <-chan time.Time
	if len(lease.CPUs) > 0 {
		looks = time.Tick(affinityInterval)
	}
	for {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-lease.Lost():
			return
		case <-looks:
			if group() == 0 {
				continue
			}
			threads, _ := hardware.GroupAffinity(group()) // the child may just have ended
			if cpu, strayed := strayCPU(threads, lease.CPUs); strayed {
				w.box.noteIncident(fmt.Sprintf("%s was given CPUs %v, but has a thread on CPU %d", describe(request), lease.CPUs, cpu))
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
