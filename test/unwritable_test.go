//go:build ffi

package test

import (
	"os"
	"slices"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// startOnFailingDisk starts a worker whose scratch path can be made read-only, as the kernel does after a disk error.
func (c *cluster) startOnFailingDisk(name string, settings ...string) (box worker, remount func(flags uintptr)) {
	disk := c.path(name + "-disk")
	must(c.t, os.Mkdir(disk, 0o755))
	if err := unix.Mount(disk, disk, "", unix.MS_BIND, ""); err != nil {
		c.t.Skipf("mounting needs root: %v", err)
	}
	c.t.Cleanup(func() { must(c.t, unix.Unmount(disk, unix.MNT_DETACH)) })
	box = c.startWorker(name, append(settings, "--no-local-storage")...)
	box.ok("storage", "attach", "--init", "--seal", disk)
	return box, func(flags uintptr) { must(c.t, unix.Mount("", disk, "", unix.MS_REMOUNT|unix.MS_BIND|flags, "")) }
}

func TestASectorLeavesAScratchPathThatCannotBeWritten(t *testing.T) {
	c := startCluster(t)
	stamp := c.stamp(sealCircuit)
	bad, remount := c.startOnFailingDisk("bad", stamp)
	data := c.file("data", 1500)
	c.miner.ok("sectors", "seal", "data", "--seed", "later")
	c.awaitState(1, api.StateWaitSeed)
	bad.ok("tasks", "disable", "PC2")
	c.eventually("PC2 disabled", func() bool { return !slices.Contains(c.stats("bad").Tasks, storiface.TTPreCommit2) })
	c.miner.ok("sectors", "pledge")
	c.awaitState(2, api.StatePreCommit2)

	remount(unix.MS_RDONLY)
	bad.ok("tasks", "enable", "PC2")
	c.miner.ok("sectors", "seed", "1", someSeed)
	c.awaitReason(1, api.StateFinalize, "cannot be written")
	c.awaitReason(2, api.StatePreCommit2, "cannot be written")

	c.startWorker("good", stamp)
	for _, number := range []abi.SectorNumber{1, 2} {
		c.awaitState(number, api.StateSealed)
	}
	c.expectData("1", data)

	remount(0)
	c.awaitFiles(1, "miner/cache", "miner/sealed", "miner/unsealed")
	c.awaitFiles(2, "miner/cache", "miner/sealed")
}
