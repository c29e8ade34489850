package worker

import (
	"context"
	"errors"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/storiface"
)

// wants is what a task asks for itself. The worker hands out GPUs and cores, so
// that this holds under a stock miner too.
func (w *worker) wants(request child.Request) (slots.Request, error) {
	task := request.Task
	need := w.overrides.Table.Need(task, request.Sector.ProofType)
	if reason := w.lacksCard(task); reason != "" && need.GPUUtilization > 0 {
		return slots.Request{}, temporary(errors.New(reason))
	}
	if task.Traits().RunsSDR && w.runsOnLibrary(task) {
		w.box.parentCache.wanted.Store(&request.Sector.ProofType)
		w.box.parentCache.look(w.miner.size())
		if problem := w.box.parentCache.problem(); problem != "" {
			w.miner.nudge()
			return slots.Request{}, temporary(errors.New(problem))
		}
	}
	_, barred := w.cardsFor(task)
	want := slots.Request{
		GPUShare:   gpushare.Of(w.gpuUtilization(task)(need.GPUUtilization)),
		GPUMemory:  need.GPUMemory,
		Urgent:     task.IsPoSt(),
		Foremost:   task == storiface.TTWinningPoSt,
		Yields:     w.yields(task),
		Barred:     barred,
		Distrusted: w.box.suspects.fellBack(),
	}
	if !task.IsPoSt() { // which must not wait for a better card
		want.Avoided = w.box.suspects.failedOn(work{request.Sector.ID, task})
	}
	if task.Traits().RunsSDR && !w.config.IgnoreResources {
		host, _ := w.box.state()
		// Threads that spin would be far slower crowded onto fewer cores than not pinned at all.
		if cores := int(need.Threads(uint64(host.CPUs), false)); cores >= w.labellingThreads(request) {
			want.Cores = cores
		}
	}
	return want, nil
}

// yields reports whether a task lets go of its GPU for a PoSt.
func (w *worker) yields(task storiface.TaskType) bool {
	return task.MakesSNARK() && !task.IsPoSt() && !w.runsOnSupraSeal(task)
}

// acquire waits for a task's GPUs and cores, and tells waiting why.
func (w *worker) acquire(ctx context.Context, want slots.Request, waiting func(reason string)) (*slots.Lease, error) {
	waited := false
	want.Waiting = func(reason string) {
		waited = true
		waiting(reason)
		w.miner.nudge()
	}
	lease, err := w.box.slots.Acquire(ctx, want)
	if waited {
		waiting("")
		w.miner.nudge()
	}
	return lease, err
}
