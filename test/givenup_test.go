//go:build ffi

package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// executor is the worker's flag that has a script in testdata run a task.
func executor(t *testing.T, task, script, argument string) string {
	path, err := filepath.Abs(filepath.Join("testdata", script))
	must(t, err)
	return fmt.Sprintf("--executor=%s=exec sh %s %s", task, quote(path), quote(argument))
}

// dropMinersPath leaves long-term storage to the workers.
func (c *cluster) dropMinersPath() {
	c.miner.ok("storage", "detach", "--really-do-it", c.path("miner"))
}

// startOnOneMount starts two workers whose only path is "mount", for sealing and for storage.
// The second takes no task of the given kind until that is enabled.
func (c *cluster) startOnOneMount(settingOfA, disabledOnB string) (a, b worker) {
	c.t.Helper()
	c.dropMinersPath()
	a = c.startWorker("a", "--no-local-storage", settingOfA)
	a.ok("storage", "attach", "--init", "--seal", "--store", "mount")
	b = c.startWorker("b", "--no-local-storage", c.stamp(sealCircuit), disabledOnB)
	b.ok("storage", "attach", "mount")
	return a, b
}

// awaitQuiet returns once a worker has handed back all of its calls, and so has cleaned up after them.
func (c *cluster) awaitQuiet(w worker) {
	c.t.Helper()
	must(c.t, c.dial(w).WaitQuiet(c.t.Context()))
}

func (c *cluster) dial(w worker) *api.Worker {
	c.t.Helper()
	endpoint, err := repo.Endpoint(w.repo)
	must(c.t, err)
	client, hangUp := api.DialWorker(endpoint)
	c.t.Cleanup(hangUp)
	return client
}

func TestAWorkerThatDiedInPC1LeavesItsSuccessorsSectorAlone(t *testing.T) {
	c, gate := startCluster(t, "--worker-timeout", "5s"), newGate(t)
	a, b := c.startOnOneMount(gate.on("PC1"), "--precommit1=false")
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	task := gate.next()
	a.stop(syscall.SIGKILL)
	must(t, syscall.Kill(-task.pid, syscall.SIGKILL))
	b.ok("tasks", "enable", "PC1")
	c.awaitState(1, api.StateSealed)
	stored := c.contentsUnder("mount")

	a = c.workerAgain(a)
	a.awaitLog("attached to the miner")
	c.awaitQuiet(a)
	c.expectUnchanged(stored)
	c.miner.ok("sectors", "check", "1")
	c.expectData("1", data)
}

func TestAPC2ThatThawsCannotReachItsSuccessorsReplica(t *testing.T) {
	c, gate := startCluster(t, "--worker-timeout", "5s"), newGate(t)
	a, b := c.startOnOneMount(executor(t, "PC2", "scribble.sh", gate.dir), "--precommit2=false")
	c.pledge("1")
	task := gate.next()
	must(t, a.cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = a.cmd.Process.Signal(syscall.SIGCONT) })
	b.ok("tasks", "enable", "PC2")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC2 a lost", "PC2 b done")
	finished := c.contentsUnder("mount/sealed/s-t01000-1", "mount/cache/s-t01000-1")

	task.pass()
	c.awaitEnd(task)
	must(t, a.cmd.Process.Signal(syscall.SIGCONT))
	c.awaitQuiet(a)
	c.expectUnchanged(finished)
}

func TestAFrozenHostOfASharedMountHoldsUpNoSector(t *testing.T) {
	c := startCluster(t, "--worker-timeout", "5s")
	_, newest := c.startOnOneMount(c.stamp(sealCircuit), "--precommit1=false")
	must(t, newest.cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = newest.cmd.Process.Signal(syscall.SIGCONT) })
	c.eventually("the worker given up", func() bool {
		return strings.Contains(c.miner.try("sealing", "workers").stdout, "past the worker timeout")
	})
	c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	c.awaitState(1, api.StateSealed)
}

func TestALateDeleteSparesTheFilesOfARunningTask(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	box, err := repo.Endpoint(c.startWorker("box", gate.on("PC1"), gate.on("PC2")).repo)
	must(t, err)
	c.pledge("1")
	for _, files := range [][]string{{"unsealed"}, {"sealed", "cache"}} {
		task := gate.next()
		for _, file := range files {
			if status, reply := request(t, box, box.Token, http.MethodDelete, "/remote/"+file+"/s-t01000-1", ""); status == http.StatusOK {
				t.Fatalf("the %s file was deleted under its task: %s", file, reply)
			}
		}
		task.pass()
	}
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
}

// The test stands in for a PC1 and a PC2 that made the cache again while the first FIN was frozen.
func TestALateFINSparesLayersThatWereMadeAgain(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	c.startWorker("box", c.stamp(sealCircuit), gate.on("FIN"))
	c.miner.ok("sectors", "pledge")
	late := gate.next()
	cache := c.path("box", "cache", "s-t01000-1")
	must(t, os.Rename(cache, c.path("old-cache")))
	must(t, os.CopyFS(cache, os.DirFS(c.path("old-cache"))))
	madeAgain := c.contentsUnder("box/cache/s-t01000-1")

	late.pass()
	c.awaitEnd(late)
	c.expectUnchanged(madeAgain)
	if !t.Failed() {
		gate.next().pass()
		c.awaitState(1, api.StateSealed)
	}
}
