package worker

import (
	"os"
	"slices"
	"testing"

	"github.com/sealyard/sealyard/internal/slots"
	"github.com/sealyard/sealyard/storiface"
)

func TestGPUBuildersAreSwitchedOnUnlessTheOperatorChose(t *testing.T) {
	const tree, column = "FIL_PROOFS_USE_GPU_TREE_BUILDER", "FIL_PROOFS_USE_GPU_COLUMN_BUILDER"
	t.Setenv(tree, "0")
	t.Setenv(column, "")
	if err := os.Unsetenv(column); err != nil {
		t.Fatal(err)
	}
	w := &worker{}
	env := w.childEnv(&slots.Lease{GPUs: []storiface.GPU{{UUID: "GPU-1", API: storiface.GPUAPINVML}}})
	if slices.Contains(env, tree+"=1") || !slices.Contains(env, column+"=1") {
		t.Errorf("with a GPU: %q", env)
	}
	if env := w.childEnv(&slots.Lease{}); slices.Contains(env, column+"=1") {
		t.Errorf("without one: %q", env)
	}
}

func TestAThreadOutsideItsCoresIsFound(t *testing.T) {
	if cpu, strayed := strayCPU(map[int][]int{10: {4, 5}, 11: {5}}, []int{4, 5}); strayed {
		t.Errorf("CPU %d was taken for a stray", cpu)
	}
	if cpu, strayed := strayCPU(map[int][]int{10: {4, 5}, 11: {0}}, []int{4, 5}); !strayed || cpu != 0 {
		t.Errorf("got %d, %v", cpu, strayed)
	}
}
