package storiface

import (
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/go-cmp/cmp"
)

func mustOverride(t *testing.T, environ ...string) Overrides {
	t.Helper()
	overrides, err := ReadOverrides(environ)
	if err != nil {
		t.Fatal(err)
	}
	return overrides
}

func TestOverridePrecedence(t *testing.T) {
	ladder := []struct {
		variable string
		threads  int
		source   string
	}{
		{"PC1_MAX_PARALLELISM= ", 1, SourceDefault},
		{"FIL_PROOFS_USE_MULTICORE_SDR=1", 4, multicoreVariable},
		{"FIL_PROOFS_MULTICORE_SDR_PRODUCERS=1", 2, multicoreVariable},
		{"PC1_MAX_PARALLELISM=5", 5, "PC1_MAX_PARALLELISM"},
		{"PC1_32G_MAX_PARALLELISM=-1", -1, "PC1_32G_MAX_PARALLELISM"},
	}
	var environ []string
	for _, rung := range ladder {
		environ = append(environ, rung.variable)
		overrides := mustOverride(t, environ...)
		for _, proof := range []abi.RegisteredSealProof{proof32G, proof32GNI} {
			if got := overrides.Table[TTPreCommit1][proof].MaxParallelism; got != rung.threads {
				t.Errorf("%v, proof %d: got %d threads, want %d", environ, proof, got, rung.threads)
			}
		}
		at := slices.IndexFunc(overrides.Settings, func(s Setting) bool { return s.Name == "PC1_32G_MAX_PARALLELISM" })
		if got := overrides.Settings[at].Source; got != rung.source {
			t.Errorf("%v: got source %s, want %s", environ, got, rung.source)
		}
	}

	want := []Setting{
		{Name: "UNS_MAX_PARALLELISM", Value: "2"},
		{Name: "PC1_2K_MAX_PARALLELISM", Value: "5"},
		{Name: "PC1_8M_MAX_PARALLELISM", Value: "5"},
		{Name: "PC1_512M_MAX_PARALLELISM", Value: "5"},
		{Name: "PC1_32G_MAX_PARALLELISM", Value: "-1"},
		{Name: "PC1_64G_MAX_PARALLELISM", Value: "5"},
	}
	if diff := cmp.Diff(want, mustOverride(t, environ...).Table.Changed()); diff != "" {
		t.Error(diff)
	}
}

func TestOverridesWithUnitsAreNotZero(t *testing.T) {
	table := mustOverride(t, "PC1_32G_MIN_MEMORY=\"60 gib\"\r", "C2_GPU_UTILIZATION= '0.5' ", "C2_GPU_MEMORY=10G", "DC_MAX_CONCURRENT=2\r").Table
	want := []Setting{
		{Name: "C2_GPU_UTILIZATION", Value: "0.5"},
		{Name: "C2_GPU_MEMORY", Value: "10737418240"},
		{Name: "PC1_32G_MIN_MEMORY", Value: "64424509440"},
		{Name: "DC_MAX_CONCURRENT", Value: "2"},
	}
	if diff := cmp.Diff(want, table.Changed()); diff != "" {
		t.Error(diff)
	}
}

func TestUnsizedMemoryNeedSuitOnlyOneSize(t *testing.T) {
	for _, variable := range []string{"PC1_MIN_MEMORY=56GiB", "PC1_MAX_MEMORY=60GiB"} {
		if got := mustOverride(t, variable).Table.Need(TTPreCommit1, proof32G); got.MinMemory != 56*gib {
			t.Errorf("%s: got %+v", variable, got)
		}
	}
}

func TestBadOverridesNameTheVariable(t *testing.T) {
	for _, environ := range [][]string{
		{"PC1_MIN_MEMORY=lots"},
		{"PC1_MIN_MEMORY=-1"},
		{"PC1_MAX_MEMORY=2PiB"},
		{"PC1_MAX_CONCURRENT=-1"},
		{"PC1_MAX_CONCURRENT=1.5"},
		{"PC2_MAX_PARALLELISM=-2"},
		{"C2_GPU_UTILIZATION=0,5"},
		{"C2_GPU_UTILIZATION=NaN"},
		{"C2_GPU_UTILIZATION=-0.5"},
		{"PC1_32G_MIN_MEMORY=65GiB"},
		{"PC1_32G_MAX_MEMORY=55GiB"},
		{"PC1_MIN_MEMORY=1TiB"},
		{"DC_MIN_MEMORY=5GiB"},
		{"PC1_MIN_MEMORY=2GiB", "PC1_MAX_MEMORY=1GiB"},
		{"FIL_PROOFS_MULTICORE_SDR_PRODUCERS=many", "FIL_PROOFS_USE_MULTICORE_SDR=1"},
	} {
		name, _, _ := strings.Cut(environ[0], "=")
		if _, err := ReadOverrides(environ); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%v: got %v, want an error that names %s", environ, err, name)
		}
	}
}

func TestNearMissesGetTheRightSpelling(t *testing.T) {
	for typed, meant := range map[string]string{
		"PC1_32GB_MIN_MEMORY":  "PC1_32G_MIN_MEMORY",
		"PC1_32GiB_MIN_MEMORY": "PC1_32G_MIN_MEMORY",
		"DC_32G_MIN_MEMORY":    "DC_MIN_MEMORY",
		"pc2_max_concurrent":   "PC2_MAX_CONCURRENT",
		"C2_GPU_UTILISATION":   "C2_GPU_UTILIZATION",
		"AP_MAX_CONCURENT":     "AP_MAX_CONCURRENT",
		"PC1_MIN_MEM":          "PC1_MIN_MEMORY",
		"\ufeffAP_MIN_MEMORY":  "AP_MIN_MEMORY",
	} {
		overrides := mustOverride(t, typed+"=1", "DB_MAX_MEMORY=1", "PATH=/bin")
		if len(overrides.Warnings) != 1 || !strings.HasSuffix(overrides.Warnings[0], " "+meant+"?") {
			t.Errorf("%s: got %q, want one warning with %s", typed, overrides.Warnings, meant)
		}
		if changed := overrides.Table.Changed(); len(changed) != 0 {
			t.Errorf("%s changed %v", typed, changed)
		}
	}
}

func TestLotusNamesForDataCidAreHonoured(t *testing.T) {
	got, err := ReadOverrides([]string{"DC_MAX_CONCURRENT=1", "DC_32GiB_MAX_CONCURRENT=3"})
	if limit := got.Table.Need(TTDataCid, 0).MaxConcurrent; err != nil || limit != 3 || len(got.Warnings) > 0 {
		t.Errorf("got %d, with warnings %q and error %v", limit, got.Warnings, err)
	}
}
