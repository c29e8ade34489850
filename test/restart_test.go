//go:build ffi

package test

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/storiface"
)

func TestAWorkerMayStartBeforeItsMiner(t *testing.T) {
	c := newCluster(t)
	box := c.workerShell("box").start("box", "run", "--listen", c.anyPort, "--name", "box")
	box.awaitLog("waiting for the miner")
	c.startMiner()
	box.awaitLog("attached to the miner")
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
}

func TestPC1OutlivesAKilledMiner(t *testing.T) {
	for name, endsWhileAway := range map[string]bool{"still running": false, "ended meanwhile": true} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			gate := newGate(t)
			box := c.startWorker("box", gate.on("PC1"))
			content := c.file("data", 1000)
			waiting := c.miner.start("seal", "sectors", "seal", "data", "--seed", "later", "--wait")
			task := gate.next()
			waiting.awaitLog("PreCommit1")

			c.daemon.stop(syscall.SIGKILL)
			box.awaitLog("waiting for the miner")
			if endsWhileAway {
				task.pass()
				c.awaitEnd(task)
			}
			c.startMiner()
			box.awaitLog("attached to the miner")
			if !endsWhileAway {
				c.awaitWorkers("1 PC1")
				task.pass()
			}

			if status := waiting.wait(); status != 0 {
				t.Errorf("--wait ended with status %d", status)
			}
			expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
			gate.expectArrivals(1)
			if c.miner.ok("sectors", "read", "1") != string(content) {
				t.Error("the file came back changed")
			}
		})
	}
}

func TestQueuedSectorsOutliveAKilledMiner(t *testing.T) {
	c := startCluster(t)
	content := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--seed", "later")
	if c.miner.ok("sectors", "read", "1") != string(content) {
		t.Error("the file cannot be read while it is queued")
	}
	c.daemon.stop(syscall.SIGKILL)
	c.miner.refuses("no answer", "sectors", "list")

	c.startMiner()
	c.startWorker("box")
	c.awaitState(1, api.StateWaitSeed)
	if c.miner.ok("sectors", "read", "1") != string(content) {
		t.Error("the file came back changed")
	}
}

func TestPC1OutlivesItsWorker(t *testing.T) {
	for name, test := range map[string]struct {
		signal        syscall.Signal
		endsWhileAway bool
	}{
		"killed":                  {syscall.SIGKILL, false},
		"stopped":                 {syscall.SIGTERM, false},
		"killed, ended meanwhile": {syscall.SIGKILL, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			gate := newGate(t)
			box := c.startWorker("box", gate.on("PC1"))
			content := c.file("data", 1000)
			c.miner.ok("sectors", "seal", "data", "--seed", "later")
			task := gate.next()

			if box.stop(test.signal); test.signal == syscall.SIGTERM {
				expectIn(t, box.output(), "tasks go on")
			}
			if test.endsWhileAway {
				task.pass()
				c.awaitNoTasks(box)
			}
			if box = c.startWorker("box", gate.on("PC1")); !test.endsWhileAway {
				expectIn(t, box.output(), "task adopted")
				box.shows("info", "PC1 of sector 1: running for")
				c.awaitWorkers("1 PC1")
				task.pass()
			}

			expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
			gate.expectArrivals(1)
			if c.miner.ok("sectors", "read", "1") != string(content) {
				t.Error("the file came back changed")
			}
			if machines := view[[]api.Machine](c.miner, "machines", "list"); len(machines) != 1 {
				t.Errorf("the machine changed its ID: %+v", machines)
			}
		})
	}
}

func TestAnAdoptedTaskCanBeAborted(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", gate.on("PC1"))
	c.pledge("1")
	task := gate.next()
	box.stop(syscall.SIGKILL)
	box = c.startWorker("box")
	c.awaitWorkers("1 PC1")

	call := view[struct{ Report storiface.WorkerReport }](box.shell, "info").Report.Calls[0]
	c.miner.ok("sealing", "abort", call.ID.ID.String())
	if task.alive() {
		t.Error("the abort returned before the child had gone")
	}
	expectAttempts(t, c.awaitState(1, api.StateFailed), "PC1 box aborted")
}

func TestStopCanAbortTasks(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", gate.on("PC1"))
	c.pledge("1")
	first := gate.next()
	if box.ok("stop", "--abort-tasks"); first.alive() {
		t.Error("the task outlived the stop of its worker")
	}
	box.wait()

	box = c.startWorker("box", gate.on("PC1"))
	second := gate.next()
	expectIn(t, box.try("stop").stderr, "Tasks still running: 1")
	if box.wait(); !second.alive() {
		t.Error("a plain stop ended the task")
	}
	if box.ok("stop", "--abort-tasks"); second.alive() {
		t.Error("the task outlived its abort without a worker")
	}

	c.startWorker("box")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box lost", "PC1 box lost", "PC1 box done")
}

func TestAWorkerCanAbortItsTasksAtEveryStop(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", gate.on("PC1"), "--abort-tasks-on-stop")
	c.pledge("1")
	task := gate.next()
	box.ok("stop")
	if box.wait(); task.alive() {
		t.Error("the task outlived a plain stop")
	}
}

func TestAHungTaskIsStoppedAtItsLimit(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", "--executor=PC1=exec sleep 600", "--task-timeout=PC1=50ms")
	c.pledge("1")
	c.await(1, "a failed PC1", func(s api.Sector) bool {
		return slices.ContainsFunc(s.Attempts, func(a api.Attempt) bool { return strings.Contains(a.Error, "time limit of 50ms") })
	})
}

func TestCopiesFromBeforeAWorkerWasLostNeverCount(t *testing.T) {
	c := startCluster(t, "--worker-timeout", "3s")
	gate := newGate(t)
	old := c.startWorker("old", gate.on("PC2"))
	c.pledge("1")
	gate.next()
	old.stop(syscall.SIGKILL)
	c.startWorker("new")
	c.awaitState(1, api.StateWaitSeed)

	// The miner forgets all that it has not stored.
	c.daemon.stop(syscall.SIGKILL)
	old = c.workerAgain(old)
	c.startMiner()
	old.awaitLog("attached to the miner")
	c.eventually("the old copies gone", func() bool {
		return slices.Equal(c.filesOf(1), []string{"new/cache", "new/sealed", "new/unsealed"})
	})
	c.miner.ok("sectors", "seed", "1", someSeed)
	expectAttempts(t, c.awaitState(1, api.StateCommit2), "C1 new done")
}

func TestRemoveReachesAWorkerThatReturnsLater(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box")
	c.pledge("1")
	c.awaitState(1, api.StateWaitSeed)
	box.stop(syscall.SIGTERM)
	c.miner.ok("sectors", "remove", "1")
	if len(c.filesOf(1)) == 0 {
		t.Fatal("the stopped worker has no files to remove")
	}
	c.startWorker("box")
	c.eventually("the files gone", func() bool { return len(c.filesOf(1)) == 0 })
}

func TestACallThatTheMinerDoesNotWaitForChangesNoFile(t *testing.T) {
	c := startCluster(t)
	box, err := repo.Endpoint(c.startWorker("box").repo)
	must(t, err)
	c.pledge("1")
	sector := c.awaitState(1, api.StateWaitSeed)
	before := c.filesOf(1)

	late, hangUp := api.DialWorker(box)
	defer hangUp()
	ref := storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 1}, ProofType: sector.ProofType}
	_, err = late.SealPreCommit1(t.Context(), ref, nil, nil)
	must(t, err)
	_, err = late.ReleaseUnsealed(t.Context(), ref, nil)
	must(t, err)
	must(t, late.WaitQuiet(t.Context()))
	if after := c.filesOf(1); len(before) == 0 || !slices.Equal(before, after) {
		t.Errorf("of %q there remain %q", before, after)
	}
}

// workerAgain starts a stopped worker with its defaults, and does not wait for it to attach.
func (c *cluster) workerAgain(w worker) worker {
	w.process = w.start("again", "run", "--listen", c.anyPort, "--name", filepath.Base(w.repo))
	return w
}

// awaitEnd returns once a task's child has exited.
func (c *cluster) awaitEnd(task held) {
	c.t.Helper()
	c.eventually("the child's end", func() bool { return !task.alive() })
}

// awaitNoTasks returns once all of a worker's supervisors have exited.
func (c *cluster) awaitNoTasks(w worker) {
	c.t.Helper()
	c.eventually("the tasks' end", func() bool {
		running, err := journal.CountChildren(filepath.Join(w.repo, "calls"))
		return running == 0 && err == nil
	})
}
