package storiface

import "github.com/filecoin-project/go-state-types/abi"

// Resources is what one task needs: one row of the resource table.
type Resources struct {
	// MinMemory must be physical; up to MaxMemory may be swap.
	MinMemory uint64
	MaxMemory uint64
	// GPUUtilization is a share of one device, or a number of devices.
	GPUUtilization float64
	// MaxParallelism is a number of threads, or -1 for nearly all of them.
	MaxParallelism int
	// MaxParallelismGPU, unless zero, replaces MaxParallelism when a GPU does the work.
	MaxParallelismGPU int
	// BaseMinMemory is shared by the tasks of a worker, such as mapped parameters.
	BaseMinMemory uint64
	// MaxConcurrent, unless zero, caps how many run at once.
	MaxConcurrent int
	// GPUMemory is needed on each device that the task uses.
	GPUMemory uint64 `json:",omitempty"`
}

// A task that takes "all" threads leaves a few to the rest of the box.
const parallelPercent = 92

// Threads is how many of a worker's CPUs the task counts for.
func (r Resources) Threads(cpus uint64, hasGPU bool) uint64 {
	threads := r.MaxParallelism
	if hasGPU && r.GPUUtilization > 0 && r.MaxParallelismGPU != 0 {
		threads = r.MaxParallelismGPU
	}
	if threads >= 0 {
		return uint64(threads)
	}
	if most := cpus * parallelPercent / 100; most > 0 {
		return most
	}
	return cpus
}

// A ResourceTable gives the needs of each task under each seal proof.
type ResourceTable map[TaskType]map[abi.RegisteredSealProof]Resources

// Need is the one place where a need is looked up. A row that the table lacks
// comes from the same sector size's V1_1 row, since stock workers report none
// for NI-PoRep, and then from the defaults. FIN, FUS, FRU and DL cost nothing.
func (t ResourceTable) Need(task TaskType, proof abi.RegisteredSealProof) Resources {
	if row, ok := t[task][proof]; ok {
		return row
	}
	size, ok := sizeIndex(proof)
	if !ok {
		return Resources{}
	}
	if row, ok := t[task][abi.RegisteredSealProof_StackedDrg2KiBV1_1+abi.RegisteredSealProof(size)]; ok {
		return row
	}
	return defaultRow(task, size)
}

// Seal proofs are numbered in four families (V1, V1_1, synthetic and NI-PoRep)
// of five sector sizes each.
const (
	sizeCount  = 5
	proofCount = 4 * sizeCount
)

var sizeNames = [sizeCount]string{"2K", "8M", "512M", "32G", "64G"}

func sizeIndex(proof abi.RegisteredSealProof) (index int, ok bool) {
	return int(proof % sizeCount), proof >= 0 && proof < proofCount
}

// tableOf spreads rows by sector size over all the proofs of that size.
func tableOf(rows map[TaskType]rowsBySize) ResourceTable {
	table := ResourceTable{}
	for task, bySize := range rows {
		table[task] = map[abi.RegisteredSealProof]Resources{}
		for proof := range abi.RegisteredSealProof(proofCount) {
			table[task][proof] = bySize[proof%sizeCount]
		}
	}
	return table
}
