package flavour

import (
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

func TestWhichCardsABuildCanUse(t *testing.T) {
	amd, unknown := storiface.GPU{Ordinal: new(0)}, storiface.GPU{}
	volta, blackwell := storiface.GPU{ComputeCapability: "7.0"}, storiface.GPU{ComputeCapability: "12.0"}
	for _, test := range []struct {
		features string
		gpu      storiface.GPU
		want     string
	}{
		{"multicore-sdr", blackwell, "CPU-only"},
		{"opencl", amd, ""},
		{"prebuilt,opencl", volta, ""},
		{"cuda,sm_75,sm_120", amd, "AMD"},
		{"cuda-supraseal,sm_86", amd, "AMD"},
		{"cuda,sm_75,sm_120", volta, "start at sm_75"},
		{"cuda,sm_70", volta, ""},
		{"cuda,sm_86", blackwell, ""},
		{"cuda,sm_86", unknown, ""},
	} {
		got := Flavour(strings.Split(test.features, ",")).CannotUse(test.gpu)
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s with %+v: got %q, want %q", test.features, test.gpu, got, test.want)
		}
	}
}

func TestCoresAreReservedOnlyForAMulticoreSDRThatExists(t *testing.T) {
	for _, test := range []struct {
		flavour Flavour
		value   string
		cores   int
		problem bool
	}{
		{Flavour{"multicore-sdr"}, "1", 4, false},
		{Flavour{"cpu"}, "1", 1, true},
		{Flavour{"cuda"}, " True", 1, true},
		{Flavour{"cpu"}, "0", 1, false},
	} {
		t.Setenv(multicoreVariable, test.value)
		overrides, err := test.flavour.ReadOverrides()
		if err != nil {
			t.Fatal(err)
		}
		for _, task := range []storiface.TaskType{storiface.TTPreCommit1, storiface.TTUnseal} {
			if cores := overrides.Table.Need(task, abi.RegisteredSealProof_StackedDrg32GiBV1_1).MaxParallelism; cores != test.cores {
				t.Errorf("%+v: %s reserves %d cores", test, task.Short(), cores)
			}
		}
		if problem := test.flavour.MulticoreProblem(); (problem != "") != test.problem || test.flavour.LabellingThreads() != test.cores {
			t.Errorf("%+v: got %q and %d threads", test, problem, test.flavour.LabellingThreads())
		}
	}
}
