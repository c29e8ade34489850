//go:build ffi

package test

import (
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

func TestACordonOutlastsRestarts(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box")
	c.miner.refuses(`no worker is called "fox"`, "sealing", "cordon", "fox")
	c.miner.ok("sealing", "cordon", " Box ")
	c.miner.ok("sectors", "pledge", "--seed", "later")
	c.awaitReason(1, api.StateAddPiece, "cordoned")

	c.daemon.stop(syscall.SIGKILL)
	box.stop(syscall.SIGKILL)
	c.startMiner()
	c.startWorker("box")
	c.awaitWorkers("cordoned")
	expectAttempts(t, c.awaitReason(1, api.StateAddPiece, "cordoned"))

	c.miner.shows("sealing uncordon box --json", `"Done": "box is in full use."`)
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done")
}

func TestDrainMovesASectorAndSaysWhenItIsSafe(t *testing.T) {
	c := startCluster(t)
	gate, stamp := newGate(t), c.stamp(sealCircuit)
	c.startWorker("old", gate.on("PC1"), stamp)
	c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	task := gate.next()
	c.startWorker("new", stamp)

	draining := c.miner.start("drain", "sealing", "drain", "old")
	draining.awaitLog("old still has the PC1 of sector 1")
	task.pass()
	if status := draining.wait(); status != 0 {
		t.Fatalf("drain ended with status %d", status)
	}
	c.miner.shows("sealing drain old --no-wait", "old is safe to stop")
	expectAttempts(t, c.awaitState(1, api.StateSealed), "PC1 old done", "PC2 new done", "C2 new done")
	expectList(t, c.filesOf(1), "miner/cache", "miner/sealed", "miner/unsealed")
}

func TestDrainWaitsForASectorThatRestsThere(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box")
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
	c.miner.shows("sealing drain box --no-wait", "box still has", "sector 1 (WaitSeed)")
	c.miner.ok("sectors", "remove", "1")
	c.miner.shows("sealing drain box", "safe to stop")
}

func TestAWorkerThatFailsWhatOthersCompleteIsSetAside(t *testing.T) {
	c := startCluster(t)
	c.startWorker("bad", "--executor=PC1=exit 7")
	c.pledge("3")
	for number := range abi.SectorNumber(3) {
		c.awaitState(number+1, api.StateFailed)
	}
	c.startWorker("good", "--addpiece=false")
	for number := range abi.SectorNumber(3) {
		c.miner.ok("sectors", "retry", (number + 1).String(), "--wait")
	}
	c.awaitWorkers("Set aside PC1 until")

	c.miner.ok("sectors", "pledge", "--seed", "later")
	expectAttempts(t, c.awaitState(4, api.StateWaitSeed), "PC1 good done")
}
