//go:build ffi

package test

import (
	"os"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
)

// In each of these, a command or a second fault comes while the first fault lasts.

func TestASectorThatIsRemovedWhileItsBoxIsOffCanBeRestored(t *testing.T) {
	c := startCluster(t)
	box, data := c.sealOnVault()
	stored := c.contentsUnder("vault/unsealed/s-t01000-1", "vault/sealed/s-t01000-1", "vault/cache/s-t01000-1")
	box.stop(syscall.SIGTERM)
	c.miner.ok("sectors", "remove", "1")

	c.workerAgain(box)
	c.awaitFiles(1)
	c.miner.ok("storage", "trash", "restore", "1")
	c.expectUnchanged(stored)
	c.awaitWhole("1")
	c.expectData("1", data)
}

func TestASectorThatIsRemovedDuringAReleaseComesBackWithItsUnsealedCopy(t *testing.T) {
	c := startCluster(t)
	box, _ := c.sealOnVault()
	stored := c.contentsUnder("vault/unsealed/s-t01000-1", "vault/sealed/s-t01000-1", "vault/cache/s-t01000-1")
	must(t, c.dial(box).SetEnabled(t.Context(), false))
	c.awaitWorkers("disabled")
	c.miner.ok("sectors", "release-unsealed", "1")
	c.miner.ok("sectors", "remove", "1")

	must(t, c.dial(box).SetEnabled(t.Context(), true))
	c.awaitFiles(1)
	c.miner.ok("storage", "trash", "restore", "1")
	c.awaitWhole("1")
	c.expectUnchanged(stored)
}

func TestARemovalThatAnOldDatabaseLacksCanBeUndone(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	stored := c.contentsUnder("miner/sealed/s-t01000-1", "miner/cache/s-t01000-1")
	old := c.copyDatabase()
	c.miner.ok("sectors", "remove", "1")
	c.awaitFiles(1)

	c.acceptInstead(old, box)
	c.miner.ok("storage", "trash", "restore", "1")
	c.awaitWhole("1")
	c.expectUnchanged(stored)
}

func TestASecondUpdateSparesOneThatAnOldDatabaseLacks(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	c.file("first", 1000)
	c.file("second", 900)
	c.miner.ok("sectors", "pledge", "--wait")
	old := c.copyDatabase()
	c.miner.ok("sectors", "update", "1", "first", "--wait")
	stored := c.contentsUnder("miner/unsealed/s-t01000-1", "miner/update/s-t01000-1", "miner/update-cache/s-t01000-1")

	c.acceptInstead(old, box)
	c.miner.ok("sectors", "update", "1", "second")
	expectIn(t, c.awaitState(1, api.StateFailed).Error, "move it off the path")
	c.miner.ok("sectors", "cancel", "1")
	c.expectUnchanged(stored)
}

func TestADamagedReplicaIsMadeAgainFromTheUnsealedFileIfTheUploadIsDamagedToo(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit), "--commit=false")
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	c.awaitState(1, api.StateCommit2)
	spoil(t, c.path("box", "sealed", "s-t01000-1"))
	must(t, os.WriteFile(c.path("miner", "staging", "1", "piece-at-0"), make([]byte, len(data)), 0o600))

	box.ok("tasks", "enable", "C2")
	expectAttempts(t, c.awaitState(1, api.StateSealed), "AP box done", "PC1 box done", "PC1 box done")
	c.expectData("1", data)
}
