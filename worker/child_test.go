package worker

import (
	"os"
	"slices"
	"testing"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/slots"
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
	env := w.childEnv(storiface.TTPreCommit2, &slots.Lease{GPUs: []storiface.GPU{{UUID: "GPU-1", API: storiface.GPUAPINVML}}})
	if slices.Contains(env, tree+"=1") || !slices.Contains(env, column+"=1") {
		t.Errorf("with a GPU: %q", env)
	}
	t.Setenv(tree, "1")
	if env := w.childEnv(storiface.TTPreCommit2, &slots.Lease{}); slices.Contains(env, column+"=1") || !slices.Contains(env, tree+"=0") {
		t.Errorf("without one: %q", env)
	}
}

func TestAThreadOutsideItsCoresIsFound(t *testing.T) {
	cores := child.Cores{Own: []int{4, 5}, Box: []int{0, 4, 5}}
	if cpu, strayed := foreignCPU(map[int][]int{10: {4, 5}, 11: {5}, 12: cores.Box}, cores); strayed {
		t.Errorf("CPU %d was taken for a stray", cpu)
	}
	if cpu, strayed := foreignCPU(map[int][]int{10: {4, 5}, 11: {0}}, cores); !strayed || cpu != 0 {
		t.Errorf("got %d, %v", cpu, strayed)
	}
}
