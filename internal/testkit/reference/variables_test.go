package reference

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/tool/cli"
)

// meanings has each variable that the code names and that no flag stands for.
var meanings = map[string]string{
	"BELLMAN_NO_GPU":                     "Keeps SNARKs off the GPUs. Set for tasks under `--enable-gpu-proving=false`",
	"BELLMAN_CUSTOM_GPU":                 "The number of cores of a card that the proofs library does not know",
	"BELLMAN_CPU_UTILIZATION":            "The share of a SNARK's multi-exponentiations that the CPU does beside the GPU",
	"BELLPERSON_GPUS_PER_LOCK":           "Not passed to SNARKs: the worker gives each its cards and locks",
	"CUDA_DEVICE_ORDER":                  "The order in which numbers in `CUDA_VISIBLE_DEVICES` are read",
	"CUDA_VISIBLE_DEVICES":               "The NVIDIA cards that a worker may use. Each task gets its own value",
	"FIL_PROOFS_CACHE_DIR":               "The directory under which the proofs library puts the parent cache by default",
	"FIL_PROOFS_MULTICORE_SDR_PRODUCERS": "The number of extra threads for each PC1 under multicore SDR",
	"FIL_PROOFS_PARAMETER_CACHE":         "Where the official Groth parameters are",
	"FIL_PROOFS_PARENT_CACHE":            "The directory of the parent cache, which PC1 reads",
	"FIL_PROOFS_USE_GPU_COLUMN_BUILDER":  "Set to 1 for a task that has a GPU, unless you set it",
	"FIL_PROOFS_USE_GPU_TREE_BUILDER":    "Set to 1 for a task that has a GPU. With 0, PC2 and updates get no card",
	"FIL_PROOFS_USE_MULTICORE_SDR":       "1 runs PC1 on several cores, and reserves them",
	"GOLOG_LOG_LEVEL":                    "The log's level, also by subsystem: `info,worker=debug`",
	"GPU_DEVICE_ORDINAL":                 "The AMD cards that a worker may use. Each task gets its own value",
	"MINER_API_INFO":                     "The miner's token and addresses, for workers and commands",
	"SEALYARD_DB":                        "In place of `miner run --db`, to keep its password off the command line",
	"SEALYARD_FULLNODE":                  "In place of `miner run --fullnode`, to keep its token off the command line",
	"SEALYARD_LOTUS_MINER":               "In place of `miner run --lotus-miner`, to keep its token off the command line",
	"STORAGE_API_INFO":                   "Lotus's older name for `MINER_API_INFO`, which `worker run` reads too",
	"SEALYARD_EXECUTOR_DEFAULT":          "Given to an executor: the running worker's program",
	"SEALYARD_INSECURE_PARAMS":           "Where generated parameters are",
	"SEALYARD_LOCK_DIR":                  "Where the workers of one box claim its cores and GPUs",
	"SEALYARD_MACHINE_ID":                "A UUID to use as the box's ID, as in a container",
	"SEALYARD_SECTOR":                    "Given to an executor: the sector's number",
	"SEALYARD_TASK":                      "Given to an executor: the task's short name",
	"WORKER_API_INFO":                    "A worker's token and address, for commands",
}

var variableInCode = regexp.MustCompile(`"((?:SEALYARD|FIL_PROOFS|BELLMAN|BELLPERSON|CUDA|GOLOG|GPU_DEVICE)_[A-Z0-9_]+|[A-Z]+_API_INFO)["=]`)

// namedVariables searches the product's source, so that a new variable cannot go unlisted.
func namedVariables(t *testing.T) []string {
	found := map[string]bool{}
	for _, file := range productSources(t) {
		source, err := os.ReadFile(root + file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range variableInCode.FindAllSubmatch(source, -1) {
			found[string(match[1])] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func TestReference(t *testing.T) {
	ofMiner, _ := os.ReadFile(dir + "miner.md") // their own tests miss them if they are not there
	ofWorker, _ := os.ReadFile(dir + "worker.md")
	for _, variable := range append(cli.DaemonVariables(), cli.SealingVariables()...) {
		if meanings[variable.Name] == "" && variable.Usage != "" {
			meanings[variable.Name] = variable.Usage
		}
	}
	var page strings.Builder
	page.WriteString("# Variables\n\nThis page lists the environment variables that the two programs read or set.\n" +
		"A variable that stands for a flag is listed with that flag, under [miner](miner.md) or [worker](worker.md).\n" +
		"`worker resources --all` lists every [override of the resource table](../scheduling.md#what-a-task-needs).\n" +
		"Most variables can also be set in [config.toml](../settings.md).\n\n| Variable | Meaning |\n| --- | --- |\n")
	for _, name := range namedVariables(t) {
		switch meaning, listed := meanings[name]; {
		case listed:
			row(&page, code(name), meaning)
		case !strings.Contains(string(ofMiner)+string(ofWorker), code(name)):
			t.Errorf("%s is in the code, but in no flag and not in this test's table", name)
		}
	}
	check(t, "variables", page.String())
}
