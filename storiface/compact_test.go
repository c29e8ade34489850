package storiface

import (
	"reflect"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

func TestACompactTableLosesNothing(t *testing.T) {
	table := DefaultResources()
	if got := table.Compact(); len(got) != 0 {
		t.Errorf("the defaults need no rows, and have %v", got)
	}
	// The other 32GiB rows of PC1 must now be kept, although they are the defaults.
	table[TTPreCommit1][abi.RegisteredSealProof_StackedDrg32GiBV1_1] = Resources{MaxConcurrent: 14}
	table[TTCommit2][abi.RegisteredSealProof_StackedDrg2KiBV1] = Resources{}
	table[TTCommit2][proofCount+7] = Resources{MinMemory: 1}
	compact := table.Compact()
	if len(compact[TTPreCommit1]) != 4 || len(compact[TTCommit2]) != 2 || !reflect.DeepEqual(compact.Whole(), table) {
		t.Errorf("got %v", compact)
	}
}
