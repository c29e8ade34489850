//go:build ffi

package test

import (
	"path"
	"strconv"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// startKeeper starts a worker that only stores, on a new path with these settings.
func (c *cluster) startKeeper(name, dir string, settings ...string) worker {
	c.t.Helper()
	keeper := c.startWorker(name, "--no-default", "--no-local-storage")
	c.attachTo(keeper, dir, append(settings, "--store")...)
	return keeper
}

func (c *cluster) attachTo(w worker, dir string, settings ...string) {
	c.t.Helper()
	w.ok(append([]string{"storage", "attach", "--init", dir}, settings...)...)
}

// expectStoredOn seals some empty sectors at once, and finds each one's replica and cache on a path.
func (c *cluster) expectStoredOn(dir string, count int) {
	c.t.Helper()
	before := len(view[[]api.Sector](c.miner, "sectors", "list"))
	c.miner.ok("sectors", "pledge", "--count", strconv.Itoa(count), "--wait")
	for i := range count {
		c.awaitFiles(abi.SectorNumber(before+1+i), path.Join(dir, "cache"), path.Join(dir, "sealed"))
	}
}

func TestWeightsDecideAmongTheLongTermPathsOfAllBoxes(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit), "--no-local-storage")
	c.attachTo(box, "near", "--seal", "--store", "--weight", "0")
	c.startKeeper("keeper", "far", "--weight", "1000")
	c.expectStoredOn("far", 3)

	c.miner.ok("sealing", "cordon", "keeper")
	c.expectStoredOn("near", 1)

	c.attachTo(box, "beside", "--store")
	c.expectStoredOn("beside", 1)
}

func TestTheMinersRepoStoresOnlyWhatNoPoolCan(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	// Each pool has far less room than the repo.
	pool := c.startKeeper("pool", "remote", "--max-storage", "1MiB")
	c.expectStoredOn("remote", 3)

	pool.ok("storage", "detach", "--really-do-it", c.path("remote"))
	c.miner.ok("storage", "attach", "--init", "--store", "--max-storage", "1MiB", "own")
	c.expectStoredOn("own", 2)

	c.miner.ok("storage", "detach", "--really-do-it", c.path("own"))
	c.expectStoredOn("miner", 1)
}

func TestAReplicaAndItsCacheAreStoredOnOnePath(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit))
	// Once the replica has its room on the first path, the second is the emptier.
	c.attachTo(box, "first", "--store", "--max-storage", "1025KiB")
	c.attachTo(box, "second", "--store", "--max-storage", "1024KiB")
	c.expectStoredOn("first", 1)
}

func TestEachFileReachesTheBoxThatAllowsIt(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	c.startKeeper("prover", "replicas", "--deny-types", "unsealed")
	data := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data")
	c.awaitReason(1, api.StateFinalize, "may take the unsealed file: path "+c.pathID("replicas")+" has --deny-types unsealed")

	c.startKeeper("server", "data-only", "--allow-types", "unsealed")
	apart := []string{"data-only/unsealed", "replicas/cache", "replicas/sealed"}
	c.awaitState(1, api.StateSealed)
	c.awaitFiles(1, apart...)

	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	c.miner.ok("sectors", "unseal", "1", "--wait")
	c.awaitFiles(1, apart...)

	spoil(t, c.path("replicas", "sealed", sectorName(1)))
	c.miner.ok("sectors", "rebuild", "1", "--wait")
	c.awaitFiles(1, apart...)
	c.expectData("1", data)

	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "update", "2", "data", "--wait")
	c.awaitFiles(2, append(apart, "replicas/update", "replicas/update-cache")...)
	c.miner.ok("sectors", "check", "1", "2")
}

func TestAReplicaIsNotStoredOnAnotherBoxThanItsCache(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	c.startWorker("box", c.stamp(sealCircuit))
	keeper := c.startKeeper("keeper", "replicas", "--allow-types", "sealed")
	c.miner.ok("sectors", "pledge")
	c.awaitReason(1, api.StateFinalize, "may take the cache file: path "+c.pathID("replicas")+" has --allow-types sealed")

	c.startKeeper("other", "far-caches", "--allow-types", "cache")
	c.awaitReason(1, api.StateFinalize, "a PoSt reads a replica and its cache on one box")

	c.attachTo(keeper, "caches", "--store", "--allow-types", "cache")
	c.awaitState(1, api.StateSealed)
	c.awaitFiles(1, "caches/cache", "replicas/sealed")
}

func TestARefusalByAllowToNamesTheGroups(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", c.stamp(sealCircuit), "--no-local-storage")
	c.attachTo(box, "nvme", "--seal", "--groups", "rack1", "--allow-to", "rack1,pool")
	c.miner.ok("sectors", "pledge")
	c.awaitReason(1, api.StateFinalize, "--allow-to rack1,pool")
	c.miner.shows("sealing why 1", "path "+c.pathID("miner")+" is in no group", c.pathID("nvme"))

	c.miner.ok("storage", "attach", "--init", "--store", "--groups", "pool", "pool")
	c.awaitState(1, api.StateSealed)
	c.awaitFiles(1, "pool/cache", "pool/sealed")
}

func TestStoredSectorsLeaveAPathTheRoomToSeal(t *testing.T) {
	for _, poolOn := range []string{"box", "keeper"} {
		t.Run("with a pool on "+poolOn, func(t *testing.T) {
			c := startCluster(t)
			c.dropMinersPath()
			box := c.startWorker("box", c.stamp(sealCircuit), "--no-local-storage")
			// Two stored sectors would end all sealing on this path.
			c.attachTo(box, "both", "--seal", "--store", "--max-storage", "36KiB")
			if poolOn == "box" {
				c.attachTo(box, "pool", "--store")
			} else {
				c.startKeeper("keeper", "pool")
			}
			c.expectStoredOn("pool", 2)
		})
	}
}
