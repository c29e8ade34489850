//go:build ffi

package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/storiface"
)

// putForeign writes a sector of another miner's into a directory, and returns its files.
func (c *cluster) putForeign(dir, name string) map[string]string {
	c.t.Helper()
	for _, file := range []string{"unsealed/" + name, "sealed/" + name, "cache/" + name + "/p_aux"} {
		must(c.t, os.MkdirAll(filepath.Dir(c.path(dir, file)), 0o755))
		must(c.t, os.WriteFile(c.path(dir, file), []byte("an older "+file), 0o644))
	}
	return c.contentsUnder(dir+"/unsealed/"+name, dir+"/sealed/"+name, dir+"/cache/"+name)
}

func (c *cluster) pathID(dir string) string {
	config, err := paths.ReadPathConfig(c.path(dir))
	must(c.t, err)
	return string(config.ID)
}

// awaitEnding returns sector 1 once it has failed or is sealed.
func (c *cluster) awaitEnding() api.Sector {
	c.t.Helper()
	return c.await(1, "an end", func(s api.Sector) bool { return s.State == api.StateFailed || s.State == api.StateSealed })
}

func TestAnOlderSectorOfTheSameNumberStopsTheNewOne(t *testing.T) {
	for name, test := range map[string]struct {
		dir    string
		attach func(c *cluster, box worker)
	}{
		"on the miner's new path": {"old", func(c *cluster, _ worker) {
			c.miner.ok("storage", "attach", "--init", "--store", "--weight", "1000", "old")
		}},
		"on a worker's new path": {"old", func(_ *cluster, box worker) { box.ok("storage", "attach", "--init", "--seal", "old") }},
		"undeclared in scratch":  {"box", func(*cluster, worker) {}},
		"undeclared in storage":  {"miner", func(*cluster, worker) {}},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			box := c.startWorker("box", c.stamp(sealCircuit), "--addpiece=false")
			c.miner.ok("sectors", "pledge")
			foreign := c.putForeign(test.dir, "s-t01000-1")
			test.attach(c, box)
			box.ok("tasks", "enable", "AP")

			expectIn(t, c.awaitEnding().Error, c.pathID(test.dir))
			c.miner.refuses(c.pathID(test.dir), "sectors", "retry", "1")
			c.miner.ok("sectors", "remove", "1")
			c.miner.ok("sectors", "pledge", "--wait")
			c.expectUnchanged(foreign)
		})
	}
}

func TestASectorGoesOnOnceTheOlderOneIsMovedAway(t *testing.T) {
	c := startCluster(t)
	c.miner.ok("sectors", "pledge")
	c.putForeign("old", "s-t01000-1")
	c.miner.ok("storage", "attach", "--init", "--store", "--weight", "1000", "old")
	c.startWorker("box", c.stamp(sealCircuit))
	expectIn(t, c.awaitEnding().Error, "move them off the path")
	c.moveByHand("old", "elsewhere")
	c.miner.ok("sectors", "retry", "1", "--wait")
	c.miner.ok("sectors", "check", "1")
}

func TestAnOlderSectorBesideASealedOneIsNotItsCopy(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--wait")
	foreign := c.putForeign("old", "s-t01000-1")
	c.miner.ok("storage", "attach", "--init", "--store", "--weight", "0", "old")

	c.expectData("1", data)
	c.miner.ok("sectors", "check", "1")
	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	c.miner.ok("sectors", "remove", "1")
	c.expectUnchanged(foreign)
}

func TestASectorIsNotForeignToItselfThroughALinkedDirectory(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
	must(t, os.Mkdir(c.path("linked"), 0o700))
	must(t, os.Symlink(c.path("box", "sealed"), c.path("linked", "sealed")))
	c.miner.ok("storage", "attach", "--init", "--seal", "linked")
	c.miner.ok("sectors", "seed", "1", someSeed, "--wait")
	c.miner.ok("sectors", "check", "1")
}

func TestNoNumberIsGivenOutThatAPathOutOfReachMayHold(t *testing.T) {
	c := startCluster(t)
	c.putForeign("old", "s-t01000-1")
	box := c.startWorker("box")
	box.ok("storage", "attach", "--init", "--store", "old")
	box.stop(syscall.SIGTERM)
	if number := strings.TrimSpace(c.miner.ok("sectors", "pledge")); number != "2" {
		t.Errorf("the new sector has the number %s", number)
	}
}

func TestACloneIsRefusedAndASharedMountIsNot(t *testing.T) {
	c := startCluster(t)
	c.startWorker("original")
	id := c.pathID("original")
	for _, dir := range []string{"disk", "clone"} {
		must(t, os.Mkdir(c.path(dir), 0o700))
		must(t, os.WriteFile(c.path(dir, "sectorstore.json"), readFile(t, c.path("original", "sectorstore.json")), 0o644))
	}

	other := c.startWorker("other", "--no-local-storage")
	other.refuses("cannot be path "+id+": it is a clone", "storage", "attach", "disk")
	other.ok("storage", "attach", "original")

	clone := c.workerShell("clone").start("clone", "run", "--listen", c.anyPort, "--name", "clone")
	c.eventually("the clone attach or end", func() bool { return !clone.running() || strings.Contains(clone.output(), "attached to the miner") })
	if clone.running() || clone.wait() != 1 {
		t.Fatal("the clone was not refused")
	}
	expectIn(t, clone.output(), c.path("clone"), id, "it is a clone")
	if info, err := c.api.StorageInfo(t.Context(), storiface.PathID(id)); err != nil || len(info.URLs) != 2 {
		t.Errorf("the path is served by %q: %v", info.URLs, err)
	}
}

// Nothing in the miner's own files shows that it is behind, since the whole repo is put back.
func TestAFinishedReplicaOutlivesARepoFromTheMiddleOfSealing(t *testing.T) {
	for name, task := range map[string]string{"in PC1": "PC1", "in PC2": "PC2"} {
		t.Run(name, func(t *testing.T) {
			c, gate := startCluster(t), newGate(t)
			c.dropMinersPath()
			box := c.startWorker("box", c.stamp(sealCircuit), gate.on(task))
			box.ok("storage", "attach", "--init", "--seal", "--store", "--weight", "1000", "vault")
			c.miner.ok("sectors", "pledge")
			held := gate.next()
			c.daemon.stop(syscall.SIGTERM)
			must(t, os.CopyFS(c.path("backup"), os.DirFS(c.path("miner"))))
			c.startMiner()
			held.pass()
			c.awaitState(1, api.StateSealed)
			c.daemon.stop(syscall.SIGTERM)
			box.stop(syscall.SIGTERM)
			stored := c.contentsUnder("vault/sealed/s-t01000-1", "vault/cache/s-t01000-1")

			must(t, os.RemoveAll(c.path("miner")))
			must(t, os.Rename(c.path("backup"), c.path("miner")))
			c.startMiner()
			c.startWorker("box", "--commit=false")
			sector := c.await(1, "a stop", func(s api.Sector) bool { return s.State == api.StateFailed || s.State == api.StateCommit2 })
			expectIn(t, sector.Error, c.pathID("vault"), "database")
			c.miner.ok("sectors", "remove", "1")
			c.expectUnchanged(stored)
		})
	}
}

func TestACopyOfAPathIsAPathOfItsOwn(t *testing.T) {
	c := startCluster(t)
	c.startWorker("original", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	c.awaitFiles(1, "miner/cache", "miner/sealed")
	for _, dir := range []string{"sealed", "cache"} {
		must(t, os.CopyFS(c.path("copy", dir), os.DirFS(c.path("original", dir))))
	}
	c.startWorker("copy")

	stat, err := c.api.StorageStat(t.Context(), storiface.PathID(c.pathID("copy")))
	if err != nil || stat.SharedWith != "" {
		t.Errorf("the copy is taken to share a directory with %q: %v", stat.SharedWith, err)
	}
}
