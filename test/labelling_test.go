//go:build ffi

package test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/hardware"
)

// ownParents gives the cluster's later daemons a parent cache of their own.
func (c *cluster) ownParents() (dir string) {
	dir = c.path("parents")
	must(c.t, os.Mkdir(dir, 0o700))
	c.miner = c.miner.with("FIL_PROOFS_PARENT_CACHE=" + dir)
	return dir
}

// mountTmpfs puts a file system of a size on a directory, until the test ends.
func mountTmpfs(t *testing.T, dir, size string) {
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skip("needs the right to mount:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
}

func TestAPC1ShowsItsWaitForTheParentCache(t *testing.T) {
	c := startCluster(t)
	builder := flock.New(filepath.Join(c.ownParents(), "sealyard.lock"))
	must(t, builder.Lock())
	c.startWorker("box")
	c.pledge("1")
	const reason = "waiting for another task to build the parent cache"
	c.awaitReason(1, api.StatePreCommit1, reason)
	if jobs := c.miner.ok("sealing", "jobs"); !strings.Contains(jobs, reason) || strings.Contains(jobs, "running") {
		t.Errorf("the jobs are:\n%s", jobs)
	}
	c.miner.shows("sealing queue", "PC1 is queued on box: "+reason)
	must(t, builder.Close())
	c.awaitState(1, api.StateWaitSeed)
}

func TestAFullParentCacheDiskIsNamed(t *testing.T) {
	c := startCluster(t)
	dir := c.ownParents()
	mountTmpfs(t, dir, "4k")
	filler := filepath.Join(dir, "filler")
	must(t, os.WriteFile(filler, []byte("x"), 0o600))
	cause := "the parent cache needs 3.5 KiB in " + dir
	c.workerShell("box").shows("doctor", cause)
	c.workerShell("box").shows("doctor --sector-size 32GiB", "the parent cache needs 56 GiB")

	c.startWorker("box")
	c.pledge("1")
	c.awaitReason(1, api.StatePreCommit1, cause)
	c.awaitWorkers("PC1 cannot run here: " + cause)
	must(t, os.Remove(filler))
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box done")

	// That sector's file has filled the disk, and a synthetic sector needs another.
	c.miner.ok("sectors", "pledge", "--seed", "later", "--synthetic")
	c.awaitReason(2, api.StatePreCommit1, cause)
}

func TestANativeWorkerWaitsForRoomForItsPlan(t *testing.T) {
	c := startCluster(t)
	dir := c.ownParents()
	mountTmpfs(t, dir, "4k") // which holds the graph
	c.workerShell("box").shows("doctor --sector-size 32GiB --pc1-passes 16 "+native, "the parent cache needs 91.")

	c.startWorker("box", native)
	c.pledge("1")
	c.awaitReason(1, api.StatePreCommit1, "the parent cache needs")
	must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, "size=1m"))
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box done")
}

func TestADamagedParentCacheIsMadeAgainBeforeItIsUsed(t *testing.T) {
	c := startCluster(t)
	dir := c.ownParents()
	c.startWorker("box")
	c.sealOneByOne(1)
	graphs, _ := filepath.Glob(filepath.Join(dir, "*.cache"))
	right, err := os.ReadFile(graphs[0])
	must(t, err)
	flipped := slices.Clone(right)
	flipped[len(flipped)-4] ^= 1
	must(t, os.WriteFile(graphs[0], flipped, 0o600))

	c.pledge("1")
	expectAttempts(t, c.awaitState(2, api.StateWaitSeed), "PC1 box done", "PC2 box done")
	if used, err := os.ReadFile(graphs[0]); !slices.Equal(used, right) {
		t.Errorf("the sector was sealed with the damaged cache (%v)", err)
	}
}

func TestAWorkerThatLacksMulticoreSDRSaysSoAndReservesOneCore(t *testing.T) {
	c := startCluster(t)
	c.useBuild(builtAs(t, "cuda"))
	const asked, warning = "FIL_PROOFS_USE_MULTICORE_SDR=1", "this build lacks multicore SDR"
	c.workerShell("box").with(asked).shows("doctor", warning)
	gate := newGate(t)
	c.startWorker("box", asked, gate.on("PC1"))
	c.pledge("1")
	if cpus := affinity(t, gate.next().pid); len(cpus) != 1 || c.stats("box").CpuUse != 1 {
		t.Errorf("its PC1 has the CPUs %v, and the miner counts %d", cpus, c.stats("box").CpuUse)
	}
	c.awaitWorkers(warning)
}

// labellingMasks runs an 8MiB PC1, and returns the counts of CPUs that its threads had while it made its layers.
func labellingMasks(t *testing.T, settings ...string) (widths map[int]bool) {
	c := startCluster(t, "--sector-size", "8MiB")
	gate := newGate(t)
	c.startWorker("box", append(settings, gate.on("PC1"), "--precommit2=false")...)
	c.pledge("1")
	task := gate.next()
	task.pass()

	widths = map[int]bool{}
	for {
		threads, err := hardware.GroupAffinity(task.pid)
		must(t, err)
		if len(threads) == 0 {
			break
		}
		// The library writes tree-d just before it starts on the layers.
		if begun, _ := filepath.Glob(c.path("box", "cache", "fetching", "*", "*", "*tree-d*")); len(begun) > 0 {
			for cpus := range maps.Values(threads) {
				widths[len(cpus)] = true
			}
		}
	}
	c.awaitState(1, api.StatePreCommit2)
	return widths
}

func TestOnlyTheLabellingIsPinned(t *testing.T) {
	box := len(affinity(t, os.Getpid()))
	if box < 2 {
		t.Skip("needs 2 CPUs")
	}
	multicore := []string{"FIL_PROOFS_USE_MULTICORE_SDR=1", "FIL_PROOFS_MULTICORE_SDR_PRODUCERS=1"}
	for name, test := range map[string]struct {
		settings []string
		want     []int
	}{
		"one core": {nil, []int{1, box}},
		// Left to itself, the library would narrow each thread to one CPU, and not always one of its own.
		"multicore":               {multicore, slices.Compact([]int{2, box})},
		"more threads than cores": {append(slices.Clone(multicore), "PC1_MAX_PARALLELISM=1"), []int{box}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := slices.Sorted(maps.Keys(labellingMasks(t, test.settings...))); !slices.Equal(got, test.want) {
				t.Errorf("its threads had masks of %v CPUs, want %v", got, test.want)
			}
		})
	}
}
