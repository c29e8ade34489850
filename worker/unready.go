package worker

import (
	"github.com/sealyard/sealyard/storiface"
)

// unready has the reason for each task that would fail here, so that the miner sends it elsewhere.
func (w *worker) unready() map[storiface.TaskType]string {
	reasons := map[storiface.TaskType]string{}
	for task := range w.taskSet() {
		if reason := w.lacksCard(task); reason != "" && w.asksForGPU(task) {
			reasons[task] = reason
		}
		if reason := w.box.parentCacheProblem(); reason != "" && runsSDR(task) && w.runsOnLibrary(task) {
			reasons[task] = reason
		}
	}
	return reasons
}

// lacksCard is empty unless a task must have a card, and the box has none that it can use.
func (w *worker) lacksCard(task storiface.TaskType) string {
	need := w.needsCard(task)
	if usable, _ := w.cardsFor(task); need == "" || len(usable) > 0 {
		return ""
	}
	if gpus := w.box.gpus.Report().GPUs; len(gpus) > 0 {
		return need + ", and " + w.cannotUse(task, gpus[0])
	}
	return need + ", and this box has no GPU"
}
