//go:build ffi

package test

import (
	"bytes"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
)

func (c *cluster) expectContent(path string, want []byte) {
	c.t.Helper()
	if !bytes.Equal(readFile(c.t, path), want) {
		c.t.Errorf("%s has other bytes", path)
	}
}

func TestADamagedReplicaStaysUntilItsRebuildIsReady(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	box := c.startWorker("box", c.stamp(sealCircuit), gate.on("PC2"))
	box.ok("storage", "attach", "--init", "--store", "vault")
	c.dropMinersPath()
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	gate.next().pass()
	sector, replica := c.awaitState(1, api.StateSealed), c.path("vault", "sealed", sectorName(1))
	whole := readFile(t, replica)
	c.miner.refuses("give --force", "sectors", "rebuild", "1")

	flipBit(t, replica)
	damaged := readFile(t, replica)
	expectIn(t, c.miner.try("sectors", "check", "1").stdout, "miner sectors rebuild 1")
	c.miner.ok("sectors", "rebuild", "1")
	gate.next()
	c.miner.ok("sectors", "cancel", "1")
	c.expectContent(replica, damaged)
	expectIn(t, c.miner.try("sectors", "check", "1").stdout, "is damaged")

	c.miner.ok("sectors", "rebuild", "1")
	task := gate.next()
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	c.await(1, "its path", func(s api.Sector) bool { return s.State == api.StateRebuild && len(s.OutOfReach) == 0 })
	c.expectContent(replica, damaged)
	c.expectData("1", data)
	task.pass()
	c.expectSameSector(sector)
	c.expectContent(replica, whole)
	c.awaitFiles(1, "vault/cache", "vault/sealed", "vault/unsealed")
	c.miner.ok("sectors", "check", "1")
	c.miner.ok("sectors", "verify", "1")
	expectList(t, c.trash(), "1 cache", "1 sealed")
}

func TestTheSectorsOfADeadDiskAreRebuiltFromZerosURLsAndFiles(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("storage", "attach", "--init", "--store", "vault")
	c.dropMinersPath()
	fetched, first, second := c.file("fetched", 900), c.file("first", 300), c.file("second", 1000)
	c.file("wrong", 300)
	c.miner.ok("sectors", "pledge", "--synthetic", "--wait")
	c.miner.ok("pieces", "add", c.serveFiles().url+"fetched")
	c.miner.ok("pieces", "flush", "--wait")
	c.miner.ok("sectors", "seal", "first", "second", "--wait")
	sectors := view[[]api.Sector](c.miner, "sectors", "list")
	replicas := c.contentsUnder("vault/sealed")

	c.miner.ok("storage", "detach", "--really-do-it", c.path("vault"))
	must(t, os.RemoveAll(c.path("vault")))
	box.ok("storage", "attach", "--init", "--store", "vault")
	c.miner.ok("sectors", "rebuild", "1-2", "--wait")
	c.miner.refuses("send its data", "sectors", "rebuild", "3")
	c.miner.refuses("the pieces of sector 3 are 2", "sectors", "rebuild", "3", "--file", "first")
	c.miner.refuses("which sector 3 does not need", "sectors", "rebuild", "3", "--file", "wrong", "--file", "second")
	c.miner.ok("sectors", "rebuild", "3", "--file", "second", "--file", "first", "--wait")

	for _, sector := range sectors {
		c.expectSameSector(c.details(sector))
		c.awaitDescriptions("vault", sector.Number, 1)
	}
	c.expectUnchanged(replicas)
	c.awaitFiles(1, "vault/cache", "vault/sealed")
	c.awaitFiles(3, "vault/cache", "vault/sealed", "vault/unsealed")
	c.expectData("2", fetched)
	c.expectData("3", first)
	c.expectData("3", second, "--piece", "1")
	c.miner.shows("sectors check", "In order: 3")
	expectList(t, c.uploadsIn("miner"))
}

func TestARebuildWithAnotherCommRIsNotStored(t *testing.T) {
	c := startCluster(t)
	c.file("data", 300)
	c.inherit("data")
	description := c.awaitDescriptions("disk", 1, 1)[0]
	text := readFile(t, description)
	at := bytes.Index(text, []byte(`"Ticket": "`)) + len(`"Ticket": "`)
	copy(text[at:], "AAAAAAAA")
	must(t, os.WriteFile(description, text, 0o600))
	c.miner.ok("sectors", "import")
	stored := c.contentsUnder("disk/sealed", "disk/cache", "disk/unsealed")

	expectIn(t, c.miner.try("sectors", "rebuild", "1", "--force", "--wait").stderr, "its ticket or its data is not what it was sealed with")
	c.miner.ok("sectors", "cancel", "1")
	c.awaitFiles(1, "disk/cache", "disk/sealed", "disk/unsealed")
	c.expectUnchanged(stored)
	c.miner.ok("sectors", "check", "1")
}

func TestAnUpdateIsRebuiltFromItsKey(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	deal := c.file("deal", 1500)
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "update", "1", "deal", "--wait")
	sector, update := c.awaitState(1, api.StateSealed), readFile(t, c.stored("update", 1))

	spoil(t, c.stored("update", 1))
	c.miner.ok("sectors", "rebuild", "1", "--wait")
	c.expectContent(c.stored("update", 1), update)

	must(t, os.RemoveAll(c.stored("update-cache", 1)))
	flipBit(t, c.stored("unsealed", 1))
	c.miner.ok("sectors", "rebuild", "1", "--file", "deal", "--wait")
	c.expectSameSector(sector)
	c.expectData("1", deal)
	c.awaitFiles(1, "miner/cache", "miner/sealed", "miner/unsealed", "miner/update", "miner/update-cache")

	c.miner.ok("sectors", "release-key", "1")
	c.miner.refuses("rebuilt from its sector key", "sectors", "rebuild", "1", "--force")
}

func TestASectorIsRebuiltOnThePathThatStoresIt(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit), "--no-local-storage")
	box.ok("storage", "attach", "--init", "--seal", "--store", "both")
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	replica := c.path("both", "sealed", sectorName(1))
	whole := readFile(t, replica)
	spoil(t, replica)
	c.miner.ok("sectors", "rebuild", "1", "--wait")
	c.expectContent(replica, whole)
	c.expectData("1", data)
	c.miner.ok("sectors", "check", "1")
}

func TestARebuildIsNotCanceledOnceItsReplicaIsReady(t *testing.T) {
	c := startCluster(t)
	box, _ := c.sealOnVault()
	box.ok("storage", "detach", "--really-do-it", c.path("vault"))
	c.miner.ok("sectors", "rebuild", "1", "--file", "data")
	c.awaitReason(1, api.StateRebuild, "no healthy storage path")
	c.miner.refuses("new replica of sector 1 is ready", "sectors", "cancel", "1")
	expectIn(t, c.miner.try("sectors", "check", "1").stdout, "it is being rebuilt")
	box.ok("storage", "attach", c.path("vault"))
	c.awaitState(1, api.StateSealed)
	c.awaitFiles(1, "vault/cache", "vault/sealed", "vault/unsealed")
	c.miner.ok("sectors", "check", "1")
}

// rebuildAfterABackup seals a sector onto a disk that dies, rebuilds it onto another, and restores the miner from before that.
func (c *cluster) rebuildAfterABackup(beforeRestore func()) {
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit))
	box.ok("storage", "attach", "--init", "--store", "dead")
	c.miner.ok("sectors", "seal", "data", "--wait")
	c.miner.ok("backup", "copy.tar.gz")
	box.ok("storage", "detach", "--really-do-it", c.path("dead"))
	must(c.t, os.RemoveAll(c.path("dead")))
	box.ok("storage", "attach", "--init", "--store", "vault")
	c.miner.ok("sectors", "rebuild", "1", "--file", "data", "--wait")
	c.loseMinersRepo()
	beforeRestore()
	c.miner.ok("restore", "copy.tar.gz")
	c.startMiner()
	c.awaitWorkers("box")
}

func TestABackupFromBeforeARebuildKnowsTheRebuiltFiles(t *testing.T) {
	c := startCluster(t)
	c.file("data", 1000)
	c.rebuildAfterABackup(func() {})
	c.awaitWhole("1")
	c.miner.shows("sectors check", "In order: 1")
	c.miner.shows("sectors import", "nothing to import")
}

func TestAnImportTakesARebuiltCacheWithAnotherChecksum(t *testing.T) {
	c := startCluster(t)
	data, shapes := c.file("data", 1000), c.path("vault", "cache", sectorName(1), "t_aux")
	c.rebuildAfterABackup(func() {
		// A stock worker leaves the name of its directory there, which begins after two lengths.
		content := readFile(t, shapes)
		content[16]++
		must(t, os.WriteFile(shapes, content, 0o600))
	})
	c.eventually("the advice to import", func() bool {
		return strings.Contains(c.miner.try("sectors", "check", "1").stdout, "miner sectors import 1")
	})

	// Each file must pass: the cache its proof, and the others the checksums that the miner has.
	for file, refusal := range map[string]string{
		c.path("vault", "cache", sectorName(1), "p_aux"): "does not match CommR",
		c.path("vault", "unsealed", sectorName(1)):       "the unsealed file on path",
	} {
		whole := readFile(t, file)
		flipBit(t, file)
		refused := c.miner.try("sectors", "import", "1")
		expectIn(t, refused.stdout+refused.stderr, refusal)
		must(t, os.WriteFile(file, whole, 0o600))
	}
	stored := c.contentsUnder("vault/sealed", "vault/cache", "vault/unsealed")
	c.miner.shows("sectors import", "Sector 1 is imported")
	c.miner.shows("sectors import", "nothing to import")
	c.miner.shows("sectors check", "In order: 1")
	c.miner.ok("sectors", "verify", "1")
	c.expectData("1", data)
	c.expectUnchanged(stored)
}
