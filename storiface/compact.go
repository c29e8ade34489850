package storiface

import (
	"maps"

	"github.com/filecoin-project/go-state-types/abi"
)

// Compact returns a table with the same Need, without the rows that Need can
// supply itself. A whole table is 30 kB of JSON, and most have no other rows.
func (t ResourceTable) Compact() ResourceTable {
	compact := ResourceTable{}
	keep := func(task TaskType, proof abi.RegisteredSealProof) {
		if need := t.Need(task, proof); need != compact.Need(task, proof) {
			if compact[task] == nil {
				compact[task] = map[abi.RegisteredSealProof]Resources{}
			}
			compact[task][proof] = need
		}
	}
	for task, rows := range t {
		// The others fall back on the V1_1 rows.
		for size := range abi.RegisteredSealProof(sizeCount) {
			keep(task, abi.RegisteredSealProof_StackedDrg2KiBV1_1+size)
		}
		for proof := range rows {
			keep(task, proof)
		}
	}
	return compact
}

// Whole undoes Compact: the table that it returns has a row for every proof of every task.
func (t ResourceTable) Whole() ResourceTable {
	whole := DefaultResources()
	for task, rows := range t {
		whole[task] = map[abi.RegisteredSealProof]Resources{}
		for proof := range abi.RegisteredSealProof(proofCount) {
			whole[task][proof] = t.Need(task, proof)
		}
		maps.Copy(whole[task], rows)
	}
	return whole
}
