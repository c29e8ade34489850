package storiface

import (
	"encoding/csv"
	"os"
	"strconv"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
)

const (
	proof32G   = abi.RegisteredSealProof_StackedDrg32GiBV1_1
	proof32GNI = abi.RegisteredSealProof_StackedDrg32GiBV1_2_Feat_NiPoRep
)

func TestDefaultsAreLotusTable(t *testing.T) {
	file, err := os.Open("testdata/resource-table.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}

	table := DefaultResources()
	if rows := len(records) - 1; rows != len(table)*15 {
		t.Fatalf("the file has %d rows for our %d tasks", rows, len(table))
	}
	for _, record := range records[1:] {
		number := func(column int) float64 {
			value, err := strconv.ParseFloat(record[column], 64)
			if err != nil {
				t.Fatal(err)
			}
			return value
		}
		task, proof := TaskType(record[0]), abi.RegisteredSealProof(number(2))
		want := Resources{
			MinMemory: uint64(number(5)), MaxMemory: uint64(number(6)), GPUUtilization: number(7),
			MaxParallelism: int(number(8)), MaxParallelismGPU: int(number(9)),
			BaseMinMemory: uint64(number(10)), MaxConcurrent: int(number(11)),
		}
		if got := table[task][proof]; got != want || task.Short() != record[1] {
			t.Errorf("%s, proof %d: got %s %+v, want %+v", record[1], proof, task.Short(), got, want)
		}
	}
}

func TestNeedFallsBack(t *testing.T) {
	own := Resources{MinMemory: 1}
	stock := ResourceTable{TTPreCommit1: {proof32G: own}}
	for name, c := range map[string]struct{ got, want Resources }{
		"the worker's row wins":                {stock.Need(TTPreCommit1, proof32G), own},
		"NI-PoRep takes the worker's size row": {stock.Need(TTPreCommit1, proof32GNI), own},
		"NI-PoRep is not free":                 {ResourceTable{}.Need(TTPreCommit1, proof32GNI), cpu(1, 56*gib, 64*gib, 10*mib)},
		"a missing row is the default":         {stock.Need(TTAddPiece, proof32G), cpu(1, 4*gib, 4*gib, gib)},
		"finalize costs nothing":               {stock.Need(TTFinalize, proof32G), Resources{}},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, c.got, c.want)
		}
	}
}

func TestThreads(t *testing.T) {
	snark := gpu(allThreads, 6, 0, 0, 0)
	for _, c := range []struct {
		row    Resources
		cpus   uint64
		hasGPU bool
		want   uint64
	}{
		{snark, 64, true, 6},
		{snark, 64, false, 58},
		{snark, 2, false, 1},
		{snark, 1, false, 1},
		{gpu(3, 0, 0, 0, 0), 64, true, 3},
		{gpu(1, allThreads, 0, 0, 0), 100, true, 92},
		{Resources{MaxParallelism: 2, MaxParallelismGPU: 6}, 64, true, 2},
		{cpu(0, 0, 0, 0), 64, false, 0},
	} {
		if got := c.row.Threads(c.cpus, c.hasGPU); got != c.want {
			t.Errorf("%+v on %d CPUs, GPU %v: got %d threads, want %d", c.row, c.cpus, c.hasGPU, got, c.want)
		}
	}
}
