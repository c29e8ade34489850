package storiface

import (
	"slices"
	"strings"
	"testing"
)

// Whatever is accepted must give the same table when its changes are set by their own names.
func FuzzReadOverrides(f *testing.F) {
	f.Add("PC1_MIN_MEMORY=1 KiB\nPC1_32G_MAX_CONCURRENT=14")
	f.Add("C2_GPU_UTILIZATION=0.5\nFIL_PROOFS_USE_MULTICORE_SDR=1\npc2_max_memory=1")
	f.Fuzz(func(t *testing.T, environment string) {
		overrides, err := ReadOverrides(strings.Split(environment, "\n"))
		if err != nil {
			return
		}
		var clean []string
		for _, setting := range overrides.Table.Changed() {
			clean = append(clean, setting.Name+"="+setting.Value)
		}
		again, err := ReadOverrides(clean)
		if err != nil || !slices.Equal(again.Table.Changed(), overrides.Table.Changed()) {
			t.Errorf("%q came back as %v, %v", clean, again.Table.Changed(), err)
		}
	})
}
