package flavour

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestVariablesAreCleanedForTheLibrary(t *testing.T) {
	const unset = "(unset)"
	oddDir := filepath.Join(t.TempDir(), "parents\r")
	if err := os.Mkdir(oddDir, 0o700); err != nil {
		t.Fatal(err)
	}
	cases := []struct{ name, value, want string }{
		{"FIL_PROOFS_USE_MULTICORE_SDR", "0\r", "0"},
		{"fil_proofs_verify_cache", ` "1"`, "1"},
		{"FIL_PROOFS_MAX_GPU_TREE_BATCH_SIZE", "\r", unset},
		{"FIL_PROOFS_USE_GPU_TREE_BUILDER", "", unset},
		{"FIL_PROOFS_PARAMETER_CACHE", "'/mnt/my params' \r", "/mnt/my params"},
		{"FIL_PROOFS_PARENT_CACHE", oddDir, oddDir},
		{"BELLMAN_NO_GPU", "0\r", "0"},
		{"BELLMAN_CPU_UTILIZATION", "“0.5”", "0.5"},
		{"RAYON_NUM_THREADS", "8 ", "8"},
		{"RUST_LOG", "info\r", "info"},
		{"CUDA_VISIBLE_DEVICES", "\r", ""},
		{"SOME_OTHER_PROGRAMS", " x\r", " x\r"},
	}
	for _, c := range cases {
		t.Setenv(c.name, c.value)
	}
	if err := CleanVariables(); err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		got, set := os.LookupEnv(c.name)
		if !set {
			got = unset
		}
		if got != c.want {
			t.Errorf("%s=%q became %q, want %q", c.name, c.value, got, c.want)
		}
	}
	if warnings, err := CheckVariables(); warnings != nil || err != nil {
		t.Errorf("after cleaning: %q, %v", warnings, err)
	}
}

func TestMalformedVariablesAreNamed(t *testing.T) {
	for _, c := range []struct {
		name, value string
		refused     bool
	}{
		{"FIL_PROOFS_USE_MULTICORE_SDR", "enabled", true},
		{"FIL_PROOFS_USE_GPU_TREE_BUILDER", "1 # for PC2", true},
		{"fil_proofs_verify_cache", "2", true},
		{"FIL_PROOFS_MAX_GPU_COLUMN_BATCH_SIZE", "400,000", true},
		{"FIL_PROOFS_MAX_GPU_TREE_BATCH_SIZE", "0", true},
		{"FIL_PROOFS_SDR_PARENTS_CACHE_SIZE", "4294967296", true},
		{"OPERATOR", "Ren\xe9", true},
		{"BELLMAN_CPU_UTILIZATION", "0,5", false},
		{"RAYON_NUM_THREADS", "all", false},
		{"EC_GPU_FRAMEWORK", "CUDA", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv(c.name, c.value)
			warnings, err := CheckVariables()
			said := strings.Join(warnings, "\n")
			if err != nil {
				said = err.Error()
			}
			if (err != nil) != c.refused || !strings.Contains(said, c.name) {
				t.Errorf("%q: got the warnings %q and the error %v", c.value, warnings, err)
			}
		})
	}
}
