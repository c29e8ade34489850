//go:build ffi

package test

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
	"github.com/sealyard/sealyard/storiface"
)

// configure writes a repo's settings, also before its first run.
func (c *cluster) configure(repo string, lines ...string) {
	c.t.Helper()
	must(c.t, os.MkdirAll(c.path(repo), 0o700))
	must(c.t, os.WriteFile(c.path(repo, "config.toml"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func TestAClusterRunsOnItsFilesOfSettingsAlone(t *testing.T) {
	c, gate := newCluster(t), newGate(t)
	c.configure("miner", c.miner.ok("config", "default"), `actor = "f04321"`, `listen = "`+c.anyPort+`"`)
	c.miner.start("miner", "run")
	c.miner.ok("wait-api", "--timeout", patience.String())
	c.miner.shows("info", "Miner f04321")

	executor, err := json.Marshal(strings.TrimPrefix(gate.on("AP"), "--executor="))
	must(t, err)
	c.configure("box", `listen = "`+c.anyPort+`"`, `name = "from-file"`, "executor = "+string(executor),
		strings.Replace(strings.TrimSpace(c.miner.ok("auth", "api-info", "--perm", "worker")), "=", ` = "`, 1)+`"`,
		"PC1_2K_MAX_CONCURRENT = 3", "FIL_PROOFS_VERIFY_CACHE = true", `GOLOG_LOG_LEVEL = "error,worker=info"`)
	box := c.workerShell("box").with("SEALYARD_MINER_PATH=" + c.path("none"))
	box.start("box", "run").awaitLog("attached to the miner")
	box.shows("wait-api", "answers")
	box.shows("resources", "PC1_2K_MAX_CONCURRENT=3")
	c.miner.shows("sealing workers", "from-file")

	c.file("data", 100)
	c.miner.ok("sectors", "seal", "data")
	task := gate.next()
	if got := task.getenv("FIL_PROOFS_VERIFY_CACHE"); got != "1" || task.getenv("MINER_API_INFO") != "" {
		t.Errorf("a task has the library's variable as %q, or has the token", got)
	}
	if got := c.miner.ok("sectors", "list", "--worker", "FROM-file", "--numbers"); got != "1\n" {
		t.Errorf("running on the worker: %q", got)
	}
	task.pass()
}

func TestDoctorAndRunRefuseAMistakeInTheSettings(t *testing.T) {
	c := newCluster(t)
	box := c.workerShell("box")
	c.configure("box", "", `pc1-engine = "fast"`)
	box.refuses("(config.toml, line 2, sets pc1-engine)", "doctor")
	c.configure("box", "FIL_PROOFS_USE_MULTICORE_SDR = 'maybe'")
	box.refuses("write 1 or 0 (config.toml, line 1", "run", "--listen", c.anyPort)
	c.configure("box", "PC1_32G_MAX_MEMROY = '1GiB'")
	box.refuses("did you mean PC1_32G_MAX_MEMORY?", "run", "--listen", c.anyPort)
}

func TestSavedTasksOutlastARestart(t *testing.T) {
	c := startCluster(t)
	c.configure("gpu-1", "commit = true # it has a card")
	first, second := c.startWorker("gpu-1"), c.startWorker("gpu-2", "--precommit1")
	other := c.startWorker("cpu-1")
	takes := func(w worker, task string) bool { return strings.Contains(w.ok("tasks", "list"), task) }

	first.ok("tasks", "disable", "C2", "--save")
	c.miner.refuses(`no sealing worker is called "tpu-*"`, "sealing", "tasks", "disable", "PC2", "--worker", "gpu-*,tpu-*")
	c.miner.shows("sealing tasks disable PC1 --worker GPU-* --save", "gpu-1", "take out --precommit1")
	if takes(first, "PC1") || takes(second, "PC1") || !takes(other, "PC1") || !takes(first, "PC2") {
		t.Error("the wrong workers or tasks were changed")
	}
	if outcomes := view[[]struct{ Worker string }](c.miner, "sealing", "tasks", "disable", "UNS", "--all"); len(outcomes) != 3 {
		t.Errorf("--all reached %v", outcomes)
	}

	first.stop(syscall.SIGTERM)
	if first = c.startWorker("gpu-1"); takes(first, "PC1") || takes(first, " C2") || !takes(first, "UNS") {
		t.Errorf("after a restart it takes %s", first.ok("tasks", "list"))
	}
	expectIn(t, string(readFile(t, c.path("gpu-1", "config.toml"))), "commit = false # it has a card\n")

	c.configure("cpu-1", "broken")
	got := c.miner.try("sealing", "tasks", "disable", "PC2", "--all", "--save")
	expectIn(t, got.stdout+got.stderr, "could not be saved", "it failed on 1 of 3 workers")
	if got.status != 1 || !takes(other, "PC2") || takes(first, "PC2") {
		t.Errorf("with one file broken, got %+v", got)
	}
}

// attachStock plays an idle lotus-worker that takes one task.
func (c *cluster) attachStock(name string, task storiface.TaskType) {
	var mu sync.Mutex
	session, tasks := uuid.New(), map[storiface.TaskType]struct{}{task: {}}
	server := api.NewServer(&api.Worker{
		Version: func(context.Context) (build.APIVersion, error) { return build.WorkerAPIVersion, nil },
		Session: func(context.Context) (uuid.UUID, error) { return session, nil },
		Paths:   func(context.Context) ([]storiface.StoragePath, error) { return nil, nil },
		Info: func(context.Context) (storiface.WorkerInfo, error) {
			return storiface.WorkerInfo{Hostname: name, Resources: storiface.WorkerResources{CPUs: 1, MemPhysical: 1 << 30}}, nil
		},
		TaskTypes: func(context.Context) (map[storiface.TaskType]struct{}, error) {
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(tasks), nil
		},
		TaskEnable: func(_ context.Context, task storiface.TaskType) error {
			mu.Lock()
			defer mu.Unlock()
			tasks[task] = struct{}{}
			return nil
		},
	}, func(context.Context, string) ([]api.Permission, error) { return api.Permissions("admin") })
	listener := c.listen()
	go func() { _ = server.Serve(c.t.Context(), listener, patience) }()
	must(c.t, c.api.WorkerConnect(c.t.Context(), "http://"+listener.Addr().String()+"/rpc/v0"))
}

func TestAStockWorkersTasksAreChangedButNotSaved(t *testing.T) {
	c := startCluster(t)
	c.attachStock("box", storiface.TTPreCommit1)
	c.attachStock("box", storiface.TTWindowPoSt)
	changed := c.miner.ok("sealing", "tasks", "enable", "PC2", "--worker", "box")
	if !strings.Contains(changed, "PC2 PC1") || strings.Contains(changed, "WDP") {
		t.Errorf("got:\n%s", changed)
	}
	got := c.miner.try("sealing", "tasks", "enable", "C2", "--all", "--save")
	if got.status != 1 || !strings.Contains(got.stdout, "C2 PC2 PC1") || !strings.Contains(got.stdout, "cannot save") {
		t.Errorf("got %+v", got)
	}
}

func TestAMinerThatHasLostItsChainSaysSo(t *testing.T) {
	const warning = "has had a chain"
	c := newCluster(t)
	node, lotusMiner := chaintest.New(t).Serve(t)
	restart := func(wantWarning bool) {
		t.Helper()
		c.daemon.stop(syscall.SIGTERM)
		c.startMiner()
		_, page := request(t, c.endpoint, c.endpoint.Token, http.MethodGet, "/dashboard/", "")
		for where, text := range map[string]string{"log": c.daemon.output(), "info": c.miner.ok("info"), "dashboard": page} {
			if strings.Contains(text, warning) != wantWarning {
				t.Errorf("want a warning in the %s: %t, got:\n%s", where, wantWarning, text)
			}
		}
	}
	chain := []string{`fullnode = "` + node.String() + `"`, `lotus-miner = "` + lotusMiner.String() + `"`}

	c.startMiner()
	restart(false)
	c.configure("miner", chain...)
	restart(false)
	c.miner.refuses("runs with a chain", "chain", "forget")
	c.configure("miner")
	restart(true)
	c.miner.ok("chain", "forget")
	restart(false)

	// An earlier release has left no note, but a sector for the chain.
	c.configure("miner", chain...)
	restart(false)
	c.miner.ok("sectors", "pledge")
	c.daemon.stop(syscall.SIGTERM)
	store, err := db.Open(t.Context(), c.path("miner", "miner.db"))
	must(t, err)
	must(t, store.SetNote(t.Context(), "had-chain", nil))
	must(t, store.Close())
	c.configure("miner")
	restart(true)
}
