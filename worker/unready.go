package worker

import (
	"sync/atomic"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// unready has the reason for each task that would fail here, so that the miner sends it elsewhere.
func (w *worker) unready() map[storiface.TaskType]string {
	reasons := map[storiface.TaskType]string{}
	for task := range w.taskSet() {
		if reason := w.lacksCard(task); reason != "" && w.asksForGPU(task) {
			reasons[task] = reason
		}
		if reason := w.box.parentCache.problem(); reason != "" && task.Traits().RunsSDR && w.runsOnLibrary(task) {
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

// A parentCacheCheck follows whether the parent cache that PC1 needs is there, or can be made.
type parentCacheCheck struct {
	// passes is zero unless the native engine is chosen, which needs its plan there too.
	passes int
	// wanted is the proof type of the last task that needed it. Until then only the sector size is known.
	wanted atomic.Pointer[abi.RegisteredSealProof]
	found  lookout[string]
}

func (c *parentCacheCheck) look(size abi.SectorSize) {
	c.found.look(func() string { return c.problemIn(parents.DefaultDir(), size) })
}

func (c *parentCacheCheck) problemIn(dir parents.Dir, size abi.SectorSize) string {
	proof := c.wanted.Load()
	switch {
	case proof == nil:
		return dir.Problem(size, sdr.PlanFiles(size, c.passes)...)
	case !sdr.Covers(*proof):
		return dir.ProblemFor(*proof)
	}
	size, _ = proof.SectorSize() // each that is covered has one
	return dir.ProblemFor(*proof, sdr.PlanFiles(size, c.passes)...)
}

func (c *parentCacheCheck) problem() string { return c.found.latest() }
