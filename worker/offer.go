package worker

import (
	"context"
	"fmt"
	"maps"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

// Our miner reads in the worker's report which tasks would fail here. A stock miner
// sends whatever is listed, so the worker lists only the tasks that it can run.

// offeredTasks answers TaskTypes.
func (w *worker) offeredTasks() map[storiface.TaskType]struct{} {
	tasks := w.taskSet()
	for task := range w.withheld() {
		delete(tasks, task)
	}
	return tasks
}

// withheld has the reason for each task that a stock miner is not offered.
func (w *worker) withheld() map[storiface.TaskType]string {
	if !w.miner.stock.Load() {
		return nil
	}
	reasons, problems := w.unready(), w.box.paramsProblems.latest()
	for task := range w.taskSet() {
		switch circuit, proves := params.CircuitOf(task); {
		case proves && problems == nil:
			reasons[task] = "the directory of its parameters has not answered yet"
		case proves && problems[circuit] != "":
			reasons[task] = problems[circuit]
		}
	}
	return reasons
}

// checkPoSt fails for a stock miner's PoSt worker that cannot prove. That miner reads a PoSt
// worker's tasks only as it attaches, and proves nothing itself while the worker answers Session.
func (w *worker) checkPoSt() error {
	for task, reason := range w.withheld() {
		if task.IsPoSt() {
			return fmt.Errorf("lotus-miner is not offered %s, which cannot run here yet: %s", task.Short(), reason)
		}
	}
	return nil
}

// offerAnew has a stock miner go through its queue if the offer has changed since that miner last heard of it.
// It would otherwise leave a waiting task until some other task came or ended.
func (w *worker) offerAnew(ctx context.Context, current *attachment) {
	offered := w.offeredTasks()
	if !w.miner.stock.Load() || maps.Equal(offered, current.offered) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if _, err := w.miner.control.SealingSchedDiag(ctx, true); err != nil {
		log.Debugw("lotus-miner was not told that the tasks have changed", "error", err)
	}
	current.offered = offered
}

// findParamsProblems has an empty entry for each circuit whose parameters are there.
func findParamsProblems(size abi.SectorSize) map[params.Circuit]string {
	problems := map[params.Circuit]string{}
	for _, circuit := range params.Circuits() {
		problems[circuit] = circuit.Find(size, params.Proving).Problem
	}
	return problems
}
