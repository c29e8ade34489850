//go:build ffi

package test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/sdr"
)

const native = "--pc1-engine=native"

// countPlans looks for plans in a parent cache, which only the native engine makes.
func countPlans(parents string) int {
	plans, _ := filepath.Glob(filepath.Join(parents, "*.plan-*"))
	return len(plans)
}

func TestBothEnginesSealAndUnsealAlike(t *testing.T) {
	commRs := make(chan string, 2)
	t.Cleanup(func() { // which comes after the parallel runs
		if len(commRs) == 2 {
			if one, other := <-commRs, <-commRs; one != other {
				t.Errorf("the engines gave the replicas %s and %s", one, other)
			}
		}
	})
	for sealer, settings := range map[string][2][]string{
		"library": {nil, {native}},
		"native":  {{native, "--pc1-passes=16"}, nil},
	} {
		t.Run(sealer, func(t *testing.T) {
			c := startCluster(t)
			parents := c.ownParents()
			c.startWorker("sealer", append(settings[0], c.stamp(sealCircuit), "--unseal=false")...)
			c.startWorker("unsealer", append(settings[1], "--no-default", "--unseal")...)
			data := c.file("data", 1500)
			c.miner.ok("sectors", "seal", "data", "--ticket", someTicket, "--seed", someSeed, "--wait")
			commRs <- c.awaitState(1, api.StateSealed).CommR

			c.miner.ok("sectors", "release-unsealed", "1", "--wait")
			c.expectData("1", data)
			expectAttempts(t, c.awaitState(1, api.StateSealed), "PC1 sealer done", "UNS unsealer done")
			if countPlans(parents) != 1 {
				t.Error("the native engine did not run")
			}
		})
	}
}

func TestTheNativeEngineShowsInTheResourceTable(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", native, "--pc1-passes=32", "PC1_32G_BASE_MIN_MEMORY=1GiB")
	need := c.stats("box").Info.Resources.Resources["seal/v0/precommit/1"][8]
	if need.MaxMemory != sdr.NeedsOf(32<<30, 32).Memory || need.BaseMinMemory != 1<<30 {
		t.Errorf("the miner was told %+v", need)
	}
	box.shows("resources", "PC1_32G_MAX_MEMORY", "# --pc1-engine native")
	workers := c.miner.ok("sealing", "workers")
	if expectIn(t, workers, "native, 32 passes", "PC1_32G_BASE_MIN_MEMORY=1GiB"); strings.Count(workers, "Override") != 1 {
		t.Errorf("the engine's own needs show as overrides:\n%s", workers)
	}

	stopped := c.workerShell("stopped").with("SEALYARD_PC1_ENGINE=native", "SEALYARD_PC1_PASSES=16")
	stopped.shows("resources", "PC1_32G_MAX_MEMORY", "# --pc1-engine native")

	other := c.workerShell("other").with("MINER_API_INFO=" + c.endpoint.String())
	other.refuses("library or native", "run", "--listen", c.anyPort, "--pc1-engine", "fast")
	other.refuses("1, 16 or 32", "run", "--listen", c.anyPort, native, "--pc1-passes", "8")
	other.refuses("needs --pc1-engine native", "run", "--listen", c.anyPort, "--pc1-passes", "16")
}

// freezeAfterALayer lets a held PC1 run until it names its first layer, where the kernel stops it. It returns that layer.
func (c *cluster) freezeAfterALayer(task held, path string) os.FileInfo {
	fences, _ := filepath.Glob(c.path(path, "cache", "fetching", "*call=*"))
	cache := filepath.Join(fences[0], "s-t01000-1")
	must(c.t, os.MkdirAll(cache, 0o755))
	// With a receipt in it, even a bad one, the directory is not made anew.
	must(c.t, os.WriteFile(filepath.Join(cache, "sealyard-layer-1.json"), nil, 0o644))
	dir, err := os.Open(cache)
	must(c.t, err)
	c.t.Cleanup(func() { _ = dir.Close() })
	const onRename = 0x10
	for _, call := range [][2]int{{unix.F_SETSIG, int(unix.SIGSTOP)}, {unix.F_NOTIFY, onRename}, {unix.F_SETOWN, task.pid}} {
		if _, err := unix.FcntlInt(dir.Fd(), call[0], call[1]); err != nil {
			c.t.Skip("needs a kernel with directory notifications:", err)
		}
	}
	task.pass()
	var layer os.FileInfo
	c.eventually("the first layer", func() bool {
		layer, err = os.Stat(filepath.Join(cache, sdr.LayerName(1)))
		return err == nil
	})
	// A second name keeps the inode's number from being used again.
	must(c.t, os.Link(filepath.Join(cache, sdr.LayerName(1)), c.path("layer")))
	return layer
}

func parentOf(t *testing.T, pid int) (parent int) {
	_, status, _ := bytes.Cut(readFile(t, fmt.Sprintf("/proc/%d/status", pid)), []byte("PPid:"))
	_, err := fmt.Sscan(string(status), &parent)
	must(t, err)
	return parent
}

func TestAKilledNativePC1GoesOnFromItsLastLayer(t *testing.T) {
	for _, how := range []string{"the task is killed", "the power fails", "the machine shuts down"} {
		t.Run(how, func(t *testing.T) {
			c := startCluster(t)
			gate := newGate(t)
			box := c.startWorker("box", native, gate.on("PC1"))
			c.file("data", 1000)
			c.miner.ok("sectors", "seal", "data", "--seed", "later")
			task := gate.next()
			layer := c.freezeAfterALayer(task, "box")
			c.eventually("its progress", func() bool { return strings.Contains(c.miner.ok("sealing", "jobs"), "layer 1 of 2") })
			c.miner.shows("sectors status 1", "PC1 on box: layer 1 of 2")

			supervisor := parentOf(t, task.pid)
			switch how {
			case "the task is killed":
				must(t, syscall.Kill(task.pid, syscall.SIGKILL))
			case "the power fails":
				box.stop(syscall.SIGKILL)
				must(t, syscall.Kill(supervisor, syscall.SIGKILL))
			case "the machine shuts down":
				box.stop(syscall.SIGTERM)
				must(t, syscall.Kill(supervisor, syscall.SIGTERM))
			}
			if !box.running() {
				c.awaitNoTasks(box)
				c.startWorker("box", native, "--pc1-passes=32", gate.on("PC1"))
			}
			gate.next().pass()

			expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box done", "PC2 box done")
			c.awaitWorkers("goes on from its last whole layer")
			c.expectLayerKept("box", layer)
		})
	}
}

func (c *cluster) expectLayerKept(path string, layer os.FileInfo) {
	c.t.Helper()
	if kept, err := os.Stat(c.path(path, "cache", "s-t01000-1", sdr.LayerName(1))); err != nil || !os.SameFile(kept, layer) {
		c.t.Errorf("the first layer was made again (%v)", err)
	}
	if sdr.Begun(c.path(path, "cache", "s-t01000-1")) {
		c.t.Error("the cache has a receipt, which a stock host would refuse")
	}
}

func (c *cluster) countFences(path string) int {
	fences, _ := filepath.Glob(c.path(path, "cache", "fetching", "*call=*"))
	return len(fences)
}

func (c *cluster) awaitLostAttempt() {
	c.t.Helper()
	c.await(1, "a lost attempt", func(s api.Sector) bool {
		return slices.ContainsFunc(s.Attempts, func(a api.Attempt) bool { return a.Outcome == api.OutcomeLost })
	})
}

func TestANativePC1GoesOnAfterAnOutageThatOutlastsTheWorkerTimeout(t *testing.T) {
	for _, how := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		// With the unsealed file still in reach, the miner does not wait for the old call, and the box gets a new one.
		for _, path := range []string{"box", "mount"} {
			t.Run(fmt.Sprint(how, " on ", path), func(t *testing.T) {
				c, gate := startCluster(t, "--worker-timeout", "3s"), newGate(t)
				box := c.startWorker("box", native, gate.on("PC1"), fmt.Sprint("--no-local-storage=", path == "mount"))
				if path == "mount" {
					box.ok("storage", "attach", "--init", "--seal", "mount")
					c.startWorker("other", "--no-local-storage", "--no-default").ok("storage", "attach", "mount")
				}
				c.pledge("1")
				task := gate.next()
				layer, supervisor := c.freezeAfterALayer(task, path), parentOf(t, task.pid)
				box.stop(how)
				must(t, syscall.Kill(supervisor, how))
				c.awaitNoTasks(box)
				c.awaitLostAttempt()

				c.startWorker("box", native)
				c.awaitState(1, api.StateWaitSeed)
				c.expectLayerKept(path, layer)
			})
		}
	}
}

func TestAnOutageDoesNotCountAsALeadOverTheReplacement(t *testing.T) {
	c, gate := startCluster(t, "--worker-timeout", "3s"), newGate(t)
	box := c.startWorker("box", native, gate.on("PC1"))
	c.pledge("1")
	task := gate.next()
	c.freezeAfterALayer(task, "box")
	box.stop(syscall.SIGKILL)
	must(t, syscall.Kill(parentOf(t, task.pid), syscall.SIGKILL))
	c.awaitNoTasks(box)
	// However long the test has taken so far, the layer now took no time.
	receipts, _ := filepath.Glob(c.path("box", "cache", "fetching", "*call=*", "*", "*.json"))
	must(t, os.Chtimes(receipts[0], time.Time{}, time.Now().Add(-time.Hour)))

	c.startWorker("other", gate.on("PC1"))
	replacement := gate.next()
	c.startWorker("box", native, newGate(t).on("PC1"))
	c.eventually("the end of one call", func() bool { return c.countFences("box")+c.countFences("other") == 1 })
	if c.countFences("other") == 0 {
		t.Fatal("the replacement was stopped")
	}
	replacement.pass()
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box lost", "PC1 other done")
}

func TestAnotherBoxOnTheMountTakesOverTheLayersOfAFrozenPC1(t *testing.T) {
	c, gate := startCluster(t, "--worker-timeout", "3s"), newGate(t)
	a := c.startWorker("a", native, "--no-local-storage", gate.on("PC1"))
	a.ok("storage", "attach", "--init", "--seal", "mount")
	b := c.startWorker("b", native, "--no-local-storage", "--precommit1=false")
	b.ok("storage", "attach", "mount")
	c.pledge("1")
	task := gate.next()
	layer := c.freezeAfterALayer(task, "mount")
	must(t, a.cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = a.cmd.Process.Signal(syscall.SIGCONT) })
	b.ok("tasks", "enable", "PC1")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 a lost", "PC1 b done", "PC2 b done")
	c.expectLayerKept("mount", layer)
	finished := c.contentsUnder("mount/sealed/s-t01000-1", "mount/cache/s-t01000-1")

	c.eventually("the old child's end", func() bool { return syscall.Kill(task.pid, syscall.SIGCONT) != nil })
	must(t, a.cmd.Process.Signal(syscall.SIGCONT))
	c.awaitQuiet(a)
	c.expectUnchanged(finished)
}

func TestAnAbortedNativePC1GoesOnOnlyOnceItIsRetried(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.startWorker("box", native, gate.on("PC1"))
	c.pledge("1")
	layer := c.freezeAfterALayer(gate.next(), "box")
	attempts := c.awaitState(1, api.StatePreCommit1).Attempts
	c.miner.ok("sealing", "abort", attempts[len(attempts)-1].Call.String())
	c.awaitState(1, api.StateFailed)
	c.eventually("its fence goes", func() bool { return c.countFences("box") == 0 })
	gate.expectArrivals(1)

	c.miner.ok("sectors", "retry", "1")
	gate.next().pass()
	c.awaitState(1, api.StateWaitSeed)
	c.expectLayerKept("box", layer)
}

func TestBenchPC1ComparesTheEnginesAndLeavesNothing(t *testing.T) {
	c := newCluster(t)
	box, scratch := c.workerShell("box"), t.TempDir()
	shown := box.ok("bench", "pc1", "--sector-size", "2KiB", "--scratch", scratch, "--passes", "1,32")
	expectIn(t, shown, "native, 32 passes", "The scratch disk reads", "Modelled, for 32GiB sectors")
	if same := strings.Count(shown, "the library's"); same != 2 {
		t.Errorf("%d runs have the library's bytes:\n%s", same, shown)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	box.refuses("1, 16 or 32", "bench", "pc1", "--passes", "2")
	box.refuses("no such file", "bench", "pc1", "--scratch", c.path("missing"))
}

func TestBenchPC1LeavesNothingWhenItsTerminalCloses(t *testing.T) {
	c, scratch := newCluster(t), t.TempDir()
	bench := c.workerShell("box").start("bench", "bench", "pc1", "--sector-size", "8MiB", "--scratch", scratch)
	bench.awaitLog("working in " + scratch)
	bench.stop(syscall.SIGHUP)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestANativePC1ThatIsAbortedWithoutAWorkerEndsItsAttempt(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", native, gate.on("PC1"))
	c.pledge("1")
	layer := c.freezeAfterALayer(gate.next(), "box")
	box.stop(syscall.SIGKILL)
	box.ok("stop", "--abort-tasks")
	c.startWorker("box", native)
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box lost", "PC1 box done")
	c.expectLayerKept("box", layer)
}
