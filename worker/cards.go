package worker

import (
	"maps"
	"math"
	"os"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

const (
	treeBuilderVariable   = "FIL_PROOFS_USE_GPU_TREE_BUILDER"
	columnBuilderVariable = "FIL_PROOFS_USE_GPU_COLUMN_BUILDER"
	noGPUVariable         = "BELLMAN_NO_GPU"
)

// runsOnLibrary is false where the operator's own program does a task, and may use any card.
func (w *worker) runsOnLibrary(task storiface.TaskType) bool {
	return w.config.Executors[task] == "" && (task != storiface.TTPreCommit2 || w.config.ExternalPC2 == "")
}

func (w *worker) runsOnSupraSeal(task storiface.TaskType) bool {
	return w.flavour.SupraSeal() && task.MakesSNARK() && w.runsOnLibrary(task)
}

// cannotUse says why a task would leave a card idle, and is empty if it would use it.
func (w *worker) cannotUse(task storiface.TaskType, gpu storiface.GPU) string {
	noGPU, noGPUSet := os.LookupEnv(noGPUVariable)
	switch {
	case !w.runsOnLibrary(task):
		return ""
	case w.config.NoGPU:
		return "GPU proving is off"
	case task.MakesSNARK() && noGPUSet && noGPU != "0":
		return noGPUVariable + " is set"
	case !task.MakesSNARK() && storiface.SwitchedOff(os.Getenv(treeBuilderVariable)):
		return treeBuilderVariable + " is off"
	}
	return w.flavour.CannotUse(gpu)
}

// cardsFor sorts the box's cards, by UUID, into those that a task can use and the rest.
func (w *worker) cardsFor(task storiface.TaskType) (usable, barred []string) {
	for _, gpu := range w.box.gpus.Report().GPUs {
		if w.cannotUse(task, gpu) == "" {
			usable = append(usable, gpu.UUID)
		} else {
			barred = append(barred, gpu.UUID)
		}
	}
	return usable, barred
}

// needsCard says why a task that the table gives a GPU must not do without, and is empty if it may.
func (w *worker) needsCard(task storiface.TaskType) string {
	switch {
	case w.config.RequireGPU:
		return "--require-gpu is set"
	case w.runsOnSupraSeal(task):
		return "a SupraSeal build makes no SNARK on the CPU"
	}
	return ""
}

// gpuUtilization returns how much of the box's cards a task takes, as a function of what its row of the table asks for.
func (w *worker) gpuUtilization(task storiface.TaskType) func(asked float64) float64 {
	usable, barred := w.cardsFor(task)
	switch {
	case len(usable) == 0 && len(barred) > 0:
		return func(float64) float64 { return 0 }
	case w.runsOnSupraSeal(task):
		return math.Ceil // no lock makes two of these take turns
	}
	return func(asked float64) float64 { return asked }
}

// resourceTable is the table for the miner, which must count a task that gets no card as a task on the CPU.
func (w *worker) resourceTable() storiface.ResourceTable {
	table := storiface.ResourceTable{}
	for task, rows := range w.overrides.Table {
		utilization := w.gpuUtilization(task)
		table[task] = maps.Clone(rows)
		for proof, row := range rows {
			row.GPUUtilization = utilization(row.GPUUtilization)
			table[task][proof] = row
		}
	}
	return table
}

// offeredCards leaves out a card that none of the worker's tasks can use, so that the miner
// does not count on it. If that goes for all cards they stay on show, and the table asks for none.
func (w *worker) offeredCards() []storiface.GPU {
	all := w.box.gpus.Report().GPUs
	var used []string
	for task := range w.taskSet() {
		if w.asksForGPU(task) {
			usable, _ := w.cardsFor(task)
			used = append(used, usable...)
		}
	}
	if len(used) == 0 {
		return all
	}
	return slices.DeleteFunc(all, func(gpu storiface.GPU) bool { return !slices.Contains(used, gpu.UUID) })
}

// asksForGPU reads the table at the miner's sector size.
func (w *worker) asksForGPU(task storiface.TaskType) bool {
	for proof, row := range w.overrides.Table[task] {
		if size, _ := proof.SectorSize(); size == w.miner.size() {
			return row.GPUUtilization > 0
		}
	}
	return false
}
