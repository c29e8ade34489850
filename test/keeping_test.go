//go:build ffi

package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
)

// In each of these, a file looks like a leftover of the sector's, and is not.

// letSweepsPass seals another sector, which takes several of them.
func (c *cluster) letSweepsPass() { c.miner.ok("sectors", "pledge", "--wait") }

func TestFilesThatComeAfterARemovalAreNotTheSectors(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "remove", "--now", "1")
	c.awaitFiles(1)
	backup := c.putForeign("miner", "s-t01000-1")
	c.miner.ok("storage", "redeclare", "--all")
	c.letSweepsPass()
	c.expectUnchanged(backup)
}

func TestASectorThatWasRestoredOutlivesADatabaseFromWhenItWasRemoved(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "remove", "1")
	old := c.copyDatabase()
	c.miner.ok("storage", "trash", "restore", "1")
	stored := c.contentsUnder("miner/sealed/s-t01000-1", "miner/cache/s-t01000-1")
	c.acceptInstead(old, box)
	c.letSweepsPass()
	c.expectUnchanged(stored)
}

// acceptInstead has the miner go on with an old copy of its database.
func (c *cluster) acceptInstead(old []byte, box worker) {
	c.daemon.stop(syscall.SIGTERM)
	c.putBack("miner.db", old)
	c.miner.ok("database", "accept")
	c.startMiner()
	c.awaitWorkers("Worker " + filepath.Base(box.repo))
}

func TestCancellingAnUpdateThatAnOldDatabaseShowsUnfinishedKeepsIt(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit), "--prove-replica-update2=false")
	box.ok("storage", "attach", "--init", "--store", "vault")
	c.miner.ok("sectors", "pledge", "--wait")
	c.file("data", 1000)
	c.miner.ok("sectors", "update", "1", "data")
	c.await(1, "wait for PR2", func(s api.Sector) bool { return strings.Contains(s.Waiting, "PR2") })
	old := c.copyDatabase()
	box.ok("tasks", "enable", "PR2")
	c.awaitState(1, api.StateSealed)
	stored := c.contentsUnder("vault/update/s-t01000-1", "vault/update-cache/s-t01000-1", "vault/unsealed/s-t01000-1")

	c.acceptInstead(old, box)
	c.miner.ok("sectors", "cancel", "1")
	c.letSweepsPass()
	c.expectUnchanged(stored)
}

func TestADownloadSparesAReplicaThatTurnsUpInScratchSpace(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	must(t, os.Rename(c.stored("sealed", 1), c.path("box", "sealed", "s-t01000-1")))
	replica := c.contentsUnder("box/sealed/s-t01000-1")
	c.miner.ok("storage", "redeclare", "--all")
	c.miner.ok("sectors", "download", "1", "--replace", "--sealed", "http://"+c.listen().Addr().String())
	box.ok("storage", "redeclare", "--all")
	c.letSweepsPass()
	c.miner.ok("sectors", "cancel", "1")
	c.expectUnchanged(replica)
}

func TestAnOlderSectorDoesNotStandInForALostFile(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	must(t, os.Remove(c.stored("unsealed", 1)))
	foreign := c.putForeign("old", "s-t01000-1")
	c.miner.ok("storage", "attach", "--init", "--store", "--weight", "0", "old")
	c.miner.try("sectors", "release-unsealed", "1", "--wait")
	c.expectUnchanged(foreign)
}
