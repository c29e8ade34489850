//go:build ffi

package test

import (
	"os"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

func TestFilesGoWhereThePathsAllow(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", "--no-local-storage")
	box.ok("storage", "attach", "--init", "--seal", "others", "--weight", "1000", "--deny-miners", "F01000")
	box.ok("storage", "attach", "--init", "--seal", "tiny", "--weight", "1000", "--max-storage", "1 KB")
	c.pledge("1")
	c.awaitReason(1, api.StateAddPiece, "box")

	box.ok("storage", "attach", "--init", "--seal", "~/data", "--allow-types", "Unsealed")
	box.ok("storage", "attach", "--init", "--seal", "scratch", "--deny-types", "unsealed", "--groups", "nvme, rack-1")
	c.awaitState(1, api.StateWaitSeed)
	expectList(t, c.filesOf(1), "data/unsealed", "scratch/cache", "scratch/sealed")
	box.shows("storage list", c.path("data"), c.path("scratch"))
	c.miner.shows("storage list", "nvme, rack-1", "1 cache, 1 sealed", "of 1 KiB used", c.path("miner"))

	found := func() (types []string) {
		for _, path := range view[[]struct{ Types []string }](c.miner, "storage", "find", "1") {
			types = append(types, path.Types...)
		}
		return types
	}
	expectList(t, found(), "unsealed", "sealed", "cache")
	box.ok("storage", "detach", "scratch")
	expectList(t, found(), "unsealed")
	box.ok("storage", "attach", "scratch")
	must(t, os.Remove(c.path("data", "unsealed", "s-t01000-1")))
	box.ok("storage", "redeclare", "data")
	expectList(t, found(), "sealed", "cache")
}

func TestTheMinersPathsLastAcrossRestarts(t *testing.T) {
	c := startCluster(t)
	attach := func(args ...string) []string { return append([]string{"storage", "attach", "pool"}, args...) }
	c.miner.refuses("--seal, --store", attach("--init")...)
	c.miner.refuses("--store needs --init", attach("--store")...)
	c.miner.refuses("not a size", attach("--init", "--store", "--max-storage", "much")...)
	c.miner.refuses("seeled", attach("--init", "--store", "--allow-types", "seeled")...)
	c.miner.refuses("sectorstore.json", attach()...)
	if _, err := os.Stat(c.path("pool")); err == nil {
		t.Error("a refused path was created")
	}

	c.miner.ok(attach("--init", "--store")...)
	c.miner.refuses("already", attach("--init", "--store")...)
	c.miner.ok("stop")
	c.startMiner()
	c.miner.shows("storage list", c.path("pool"))
	c.miner.ok("storage", "redeclare", "--all")
	c.miner.ok("storage", "detach", "--really-do-it", "pool")
	if paths := view[[]storiface.StorageInfo](c.miner, "storage", "list"); len(paths) != 1 {
		t.Errorf("got %+v, want only the repo", paths)
	}
}
