package sdr

import (
	"slices"
	"strconv"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

func TestTheResourceTableHasTheEnginesNeedsUnlessTheyAreOverridden(t *testing.T) {
	const gib, covered, older = 1 << 30, abi.RegisteredSealProof_StackedDrg32GiBV1_1_Feat_SyntheticPoRep, abi.RegisteredSealProof_StackedDrg32GiBV1
	needs := NeedsOf(32*gib, 16)
	for variable, want := range map[string]storiface.Resources{
		"":                               {MinMemory: needs.Memory, MaxMemory: needs.Memory, BaseMinMemory: needs.Shared, MaxParallelism: 1},
		"FIL_PROOFS_USE_MULTICORE_SDR=1": {MinMemory: needs.Memory, MaxMemory: needs.Memory, BaseMinMemory: needs.Shared, MaxParallelism: 1},
		"PC1_MIN_MEMORY=30GiB":           {MinMemory: 30 * gib, MaxMemory: 30 * gib, BaseMinMemory: needs.Shared, MaxParallelism: 1},
		"PC1_MAX_MEMORY=10GiB":           {MinMemory: 10 * gib, MaxMemory: 10 * gib, BaseMinMemory: needs.Shared, MaxParallelism: 1},
		"PC1_32G_BASE_MIN_MEMORY=0":      {MinMemory: needs.Memory, MaxMemory: needs.Memory, MaxParallelism: 1},
		"PC1_MAX_PARALLELISM=-1":         {MinMemory: needs.Memory, MaxMemory: needs.Memory, BaseMinMemory: needs.Shared, MaxParallelism: -1},
	} {
		overrides, err := storiface.ReadOverrides([]string{variable})
		must(t, err)
		library := overrides.Table.Need(storiface.TTPreCommit1, older)
		SetResources(overrides, 16)
		if got := overrides.Table.Need(storiface.TTPreCommit1, covered); got != want {
			t.Errorf("with %q: got %+v, want %+v", variable, got, want)
		}
		if !slices.ContainsFunc(overrides.Settings, func(s storiface.Setting) bool {
			return s.Name == "PC1_32G_MIN_MEMORY" && s.Value == strconv.FormatUint(want.MinMemory, 10)
		}) {
			t.Errorf("with %q: the settings do not show the table's minimum", variable)
		}
		if overrides.Table.Need(storiface.TTPreCommit1, older) != library || overrides.Table.Need(storiface.TTUnseal, covered).MaxMemory != needs.Memory {
			t.Errorf("with %q: the library's row has changed, or that of an unsealing has not", variable)
		}
	}
}
