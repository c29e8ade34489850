package interop

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	lotusworker "github.com/filecoin-project/lotus/cli/worker"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"
	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

// A service file must work, or be refused by name, with only the program's name changed.

func TestOurWorkerKnowsEveryFlagAndVariableOfLotusWorker(t *testing.T) {
	ours := newSite(t).Shell(rig.Worker)
	app := lotusworker.App()
	for command, flags := range map[string][]cli.Flag{"": app.Flags, "run": app.Command("run").Flags} {
		for _, flag := range flags {
			if flag == cli.HelpFlag || flag == cli.VersionFlag {
				continue
			}
			for _, name := range flag.Names() {
				args := append(strings.Fields(command), "--"+name+"="+sampleValue(flag), "--help")
				if _, err := ours.Try(args...); err != nil {
					t.Error(err)
				}
			}
			// One that is read cannot take this value. Those that take any are tested by their effect.
			if sampleValue(flag) == anyText {
				continue
			}
			for _, variable := range flag.(cli.DocGenerationFlag).GetEnvVars() {
				_, err := ours.With(variable+"=nonsense").Try("run", "--help")
				if err == nil || !strings.Contains(err.Error(), variable) {
					t.Errorf("%s=nonsense gave %v, want a refusal that names it", variable, err)
				}
			}
		}
	}
}

const anyText = "text"

func sampleValue(flag cli.Flag) string {
	switch flag := flag.(type) {
	case *cli.BoolFlag:
		return "true"
	case *cli.IntFlag:
		return "3"
	case *cli.DurationFlag:
		return "3s"
	case *cli.StringFlag:
		if strings.HasSuffix(flag.Name, "timeout") {
			return "3s"
		}
	}
	return anyText
}

// An offer is what a service file decides of all that a worker tells its miner.
type offer struct {
	Name  string
	Tasks []sealtasks.TaskType
	Paths int
	Table map[sealtasks.TaskType]map[string]storiface.Resources
}

func offerOf(t *testing.T, site *rig.Site, miner *lotusminer.Miner, worker rig.Daemon) offer {
	t.Helper()
	remote := miner.Dial(worker)
	info, err := remote.Info(site.Context())
	rig.Must(t, err)
	tasks, err := remote.TaskTypes(site.Context())
	rig.Must(t, err)
	paths, err := remote.Paths(site.Context())
	rig.Must(t, err)

	o := offer{Name: info.Hostname, Tasks: slices.Sorted(maps.Keys(tasks)), Paths: len(paths), Table: map[sealtasks.TaskType]map[string]storiface.Resources{}}
	for task, rows := range storiface.ResourceTable {
		o.Table[task] = map[string]storiface.Resources{}
		for proof := range rows {
			size, err := proof.SectorSize()
			rig.Must(t, err)
			o.Table[task][fmt.Sprintf("%s, proof %d", size.ShortString(), proof)] = info.Resources.ResourceSpec(proof, task)
		}
	}
	return o
}

func TestBothWorkersMakeTheSameOfAServiceFile(t *testing.T) {
	// In these, REPO and LISTEN are the worker's, MINER is the miner's repo, and INFO its token and address.
	for name, service := range map[string]struct{ environment, command string }{
		"flags": {
			"MINER_API_INFO=INFO PC1_MAX_CONCURRENT=14 PC1_32G_MAX_MEMORY=70000000000 PC2_GPU_UTILIZATION=0.5 DC_32GiB_MAX_CONCURRENT=3",
			"--worker-repo=REPO --enable-gpu-proving=false run --listen=LISTEN --name=rack-4 --no-swap --commit=false --prove-replica-update2=false " +
				"--unseal=false --sector-download --data-cid=false --parallel-fetch-limit=2 --timeout=1m --http-server-timeout=1m --post-parallel-reads=8",
		},
		"variables": {
			"LOTUS_WORKER_PATH=REPO LOTUS_MINER_PATH=MINER LOTUS_WORKER_LISTEN=LISTEN LOTUS_WORKER_NAME=rack-4 LOTUS_WORKER_NO_DEFAULT=true " +
				"LOTUS_WORKER_PRECOMMIT1=true LOTUS_WORKER_ADDPIECE=1 LOTUS_WORKER_REPLICA_UPDATE=true LOTUS_WORKER_NO_LOCAL_STORAGE=true " +
				"FIL_PROOFS_USE_MULTICORE_SDR=1 FIL_PROOFS_MULTICORE_SDR_PRODUCERS=2",
			"run",
		},
		"old flags":     {"", "--workerrepo=REPO --storagerepo=MINER run --address=LISTEN --no-default"},
		"old variables": {"WORKER_PATH=REPO LOTUS_STORAGE_PATH=MINER", "run --listen=LISTEN --no-default"},
		"old info":      {"WORKER_PATH=REPO STORAGE_API_INFO=INFO", "run --listen=LISTEN --no-default"},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			miner := lotusminer.Start(t, site, sectorSize)
			address := site.Address()
			fill := strings.NewReplacer("=MINER", "="+site.Path(lotusminer.Name), "=REPO", "="+site.Path("box"), "=LISTEN", "="+address,
				"=INFO", strings.TrimPrefix(miner.Info(), "MINER_API_INFO"))

			var offers []offer
			for _, program := range []rig.Program{rig.LotusWorker, rig.Worker} {
				shell := site.Shell(program).With(strings.Fields(fill.Replace(service.environment))...)
				shell = shell.With("SEALYARD_PC1_ENGINE=library", "SEALYARD_PC1_PASSES=1") // the native engine has a table of its own
				worker := rig.Daemon{Process: shell.Start("worker", strings.Fields(fill.Replace(service.command))...), Address: address}
				worker.AwaitLog(rig.Attached(program))
				offers = append(offers, offerOf(t, site, miner, worker))
				if _, err := os.Stat(site.Path(".sealyard")); err == nil {
					t.Errorf("%s made a repo of its own, instead of using the service's", program)
				}
				worker.Stop()
			}
			if diff := cmp.Diff(offers[0], offers[1]); diff != "" {
				t.Errorf("lotus-worker (-) and ours (+) differ:\n%s", diff)
			}
		})
	}
}

func TestAServiceThatReliesOnLotusDefaultRepoIsRefusedByName(t *testing.T) {
	site := newSite(t)
	miner := lotusminer.Start(t, site, sectorSize)
	site.StartWorker(rig.LotusWorker, ".lotusworker", miner.Info()).Stop()
	_, err := site.Shell(rig.Worker).With(miner.Info()).Try("run", "--listen", site.Address())
	expectText(t, fmt.Sprint(err), ".lotusworker", "repo")
}
