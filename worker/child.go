package worker

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

// findParams points a task that makes a SNARK at its Groth parameters.
func findParams(request *child.Request) error {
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

// temporary marks a failure that is no fault of the sector's.
func temporary(err error) error {
	return &storiface.CallError{Code: storiface.ErrTempUnknown, Message: err.Error()}
}

func (w *worker) childFor(dir string, request child.Request, lease *slots.Lease) child.Child {
	executor := child.Child{
		Command: w.config.Executors[request.Task],
		Dir:     dir,
		Env:     w.childEnv(request.Task, lease),
		Limit:   timeLimit(w.config.TaskTimeouts, request),
		Claim:   lease.ClaimFile(),
		Shared:  lease.GPULocks(),
		Start:   lease.Start,
	}
	if w.yields(request.Task) && len(lease.GPUs) > 0 {
		executor.YieldTo = slots.LotusPriorityLock()
	}
	return executor
}

func (w *worker) childEnv(task storiface.TaskType, lease *slots.Lease) []string {
	env := lease.Env()
	if w.config.NoGPU {
		env = append(env, noGPUVariable+"=1")
	}
	for _, builder := range []string{treeBuilderVariable, columnBuilderVariable} {
		switch _, chosen := os.LookupEnv(builder); {
		case len(lease.GPUs) > 0 && !chosen:
			env = append(env, builder+"=1")
		case len(lease.GPUs) == 0 && chosen && w.runsOnLibrary(task):
			// Without a card these builders hash on one thread, and the CPU's own on all.
			env = append(env, builder+"=0")
		}
	}
	return env
}

// runInScratch is runAttached for a task that has no place in the journal.
func (o *overseer) runInScratch(ctx context.Context) (child.Result, error) {
	dir, remove, err := o.scratch.NewDir()
	if err != nil {
		return child.Result{}, err
	}
	defer remove()
	o.watch = child.Watch{Dir: dir}
	return o.runAttached(ctx)
}

// runAttached runs a child that ends with this process.
func (o *overseer) runAttached(ctx context.Context) (child.Result, error) {
	running, stop := context.WithCancel(ctx)
	var follower sync.WaitGroup
	executor := o.childFor(o.watch.Dir, o.request, o.lease)
	executor.Started = func(group int) {
		follower.Go(func() {
			o.follow(running, func() int { return group }, nil)
			stop()
		})
	}
	result, err := executor.Run(running, o.request)
	stop()
	follower.Wait()
	return o.assignBlame(ctx, result, err)
}
