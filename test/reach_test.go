//go:build ffi

package test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

var firstSector = abi.SectorID{Miner: 1000, Number: 1}

// sealOnVault seals sector 1 on a worker that also stores it, on the path "vault".
func (c *cluster) sealOnVault() (box worker, data []byte) {
	c.t.Helper()
	c.dropMinersPath()
	box = c.startWorker("box", c.stamp(sealCircuit))
	box.ok("storage", "attach", "--init", "--store", "vault")
	data = c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	return box, data
}

// awaitWhole returns once a sector passes its check.
func (c *cluster) awaitWhole(number string) {
	c.t.Helper()
	c.eventually("sector "+number+" pass its check", func() bool { return c.miner.try("sectors", "check", number).status == 0 })
}

// moveByHand moves all of sector 1's files between two paths.
func (c *cluster) moveByHand(from, to string) {
	c.t.Helper()
	for _, file := range []string{"unsealed", "sealed", "cache"} {
		must(c.t, os.MkdirAll(c.path(to, file), 0o755))
		must(c.t, os.Rename(c.path(from, file, "s-t01000-1"), c.path(to, file, "s-t01000-1")))
	}
}

func TestReadingWhileTheBoxIsOffKeepsItsUnsealedCopy(t *testing.T) {
	c := startCluster(t)
	box, data := c.sealOnVault()
	box.stop(syscall.SIGTERM)
	spoil(t, c.path("vault", "sealed", "s-t01000-1"))
	stored := c.contentsUnder("vault")

	read := c.miner.start("read", "sectors", "read", "1", "-o", "copy")
	c.awaitState(1, api.StateUnseal)
	c.workerAgain(box)
	if status := read.wait(); status != 0 || !bytes.Equal(readFile(t, c.path("copy")), data) {
		t.Errorf("the read ended with status %d", status)
	}
	c.expectUnchanged(stored)
}

func TestASectorThatIsMovedByHandIsFoundWhereItLies(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit))
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	c.awaitFiles(1, "miner/cache", "miner/sealed", "miner/unsealed")

	// The sector has been on this path, and the index still lists it on the other.
	c.moveByHand("miner", "box")
	box.ok("storage", "redeclare", "--all")
	c.awaitWhole("1")
	expectList(t, c.filesOf(1), "box/cache", "box/sealed", "box/unsealed")
	c.expectData("1", data)

	// On a new path it counts at once, and is the sector's to delete.
	c.miner.ok("storage", "attach", "--init", "--store", "pool")
	c.moveByHand("box", "pool")
	c.miner.ok("storage", "redeclare", "pool")
	c.miner.ok("sectors", "remove", "1")
	c.awaitFiles(1)
}

func TestACancelledDownloadKeepsTheReplicaOfABoxThatIsOff(t *testing.T) {
	c := startCluster(t)
	box, _ := c.sealOnVault()
	stored := c.contentsUnder("vault")
	box.stop(syscall.SIGTERM)
	c.miner.ok("sectors", "download", "1", "--sealed", "http://"+c.listen().Addr().String())
	c.miner.ok("sectors", "cancel", "1")

	c.workerAgain(box)
	c.awaitWhole("1")
	c.expectUnchanged(stored)
}

// The index is left as it is between a path's return and the declaration of its files.
func TestFilesThatAreNotDeclaredYetAreNotMadeAgain(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", "--precommit2=false")
	c.pledge("1")
	c.awaitState(1, api.StatePreCommit2)
	layers := c.contentsUnder(filepath.Join("box", "cache"))
	path := view[[]storiface.StoragePath](box.shell, "storage", "list")[0].ID
	must(t, c.api.StorageDropSector(t.Context(), path, firstSector, storiface.FTSealed|storiface.FTCache))

	c.eventually("the files listed again", func() bool {
		copies, err := c.api.StorageFindSector(t.Context(), firstSector, storiface.FTCache, 0, false)
		return err == nil && len(copies) > 0
	})
	box.ok("tasks", "enable", "PC2")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box done", "PC2 box done")
	c.expectUnchanged(layers)
}

func TestAFinishedPC1OutlivesAnUnmountOfItsPath(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", "--no-local-storage", "--precommit2=false")
	box.ok("storage", "attach", "--init", "--seal", "scratch")
	path := storiface.PathID(c.pathID("scratch"))
	c.pledge("1")
	c.awaitState(1, api.StatePreCommit2)
	layers := c.contentsUnder("scratch/cache")

	// The new miner has not heard of the files, and does not while their path is away.
	must(t, os.Rename(c.path("scratch"), c.path("unmounted")))
	c.daemon.stop(syscall.SIGTERM)
	c.startMiner()
	c.eventually("the path fail", func() bool {
		_, err := c.api.StorageStat(t.Context(), path)
		return err != nil && strings.Contains(err.Error(), "not mounted")
	})
	must(t, os.Rename(c.path("unmounted"), c.path("scratch")))

	box.ok("tasks", "enable", "PC2")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box done", "PC2 box done")
	c.expectUnchanged(layers)
}
