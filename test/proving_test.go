//go:build ffi

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

// stored is the path of a sector's file in the miner's own storage.
func (c *cluster) stored(fileType string, number abi.SectorNumber) string {
	return c.path("miner", fileType, storiface.SectorName(abi.SectorID{Miner: 1000, Number: number}))
}

// spoil changes every node of a file, so that no challenge can miss the damage.
func spoil(t *testing.T, path string) {
	content, err := os.ReadFile(path)
	must(t, err)
	for i := 0; i < len(content); i += 32 {
		content[i] ^= 1
	}
	must(t, os.WriteFile(path, content, 0o600))
}

func expectProven(t *testing.T, post api.PoSt, sectors ...abi.SectorNumber) {
	t.Helper()
	if !post.Verified || !slices.Equal(post.Sectors, sectors) || len(post.Proof) != (len(sectors)+1)/2*192 {
		t.Errorf("want a proof of %v, got %+v", sectors, post)
	}
}

func TestProvingSkipsWhatCannotBeRead(t *testing.T) {
	c := startCluster(t)
	c.miner.refuses("no sealed sector", "proving", "window")
	c.miner.refuses("64 hex digits", "proving", "window", "--randomness", "abc")
	c.miner.shows("proving workers", "No PoSt worker")
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "3", "--wait")
	c.miner.refuses("worker run --windowpost", "proving", "window")

	c.startWorker("window", "--windowpost", "SEALYARD_INSECURE_PARAMS="+c.path("none"))
	c.miner.refuses("miner params generate --sector-size 2KiB --circuits window", "proving", "window")
	stamp := c.stamp(windowCircuit)
	c.eventually("the worker's lack of parameters", func() bool {
		return strings.Contains(c.miner.try("proving", "window", "1").stderr, "worker params generate")
	})
	c.startWorker("window-2", "--windowpost", stamp)
	c.startWorker("winning", "--winningpost", c.stamp(winningCircuit))
	c.miner.shows("proving workers", "window-2", "WNP", "insecure", "no Window PoSt proving parameters")

	spoil(t, c.stored("sealed", 1))
	must(t, os.Remove(c.stored("sealed", 3)))
	post := view[api.PoSt](c.miner, "proving", "window")
	expectProven(t, post, 2)
	expectIn(t, fmt.Sprint(post.Skipped), "{1 ", "is damaged", "{3 ", "s-t01000-3")
	c.miner.shows("proving winning 2", "Winning PoSt of sector 2 is valid")
	if got := c.miner.try("proving", "winning", "1"); got.status != 1 {
		t.Errorf("got %+v", got)
	} else {
		expectIn(t, got.stdout+got.stderr, "is damaged", "sector 1 was drawn")
	}
	if moved, _ := filepath.Glob(c.path("win*", "*", "s-t0*")); len(moved) > 0 {
		t.Errorf("the PoSt workers have %q", moved)
	}
}

func TestProvingCoversAnAttachedPath(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.startWorker("window", "--windowpost", c.stamp(windowCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	for _, name := range []string{"s-t01000-7", "s-t01000-8", "s-t02000-9"} {
		must(t, os.CopyFS(c.path("old", "cache", name), os.DirFS(c.stored("cache", 1))))
		must(t, os.MkdirAll(c.path("old", "sealed"), 0o700))
		must(t, os.Link(c.stored("sealed", 1), c.path("old", "sealed", name)))
	}
	must(t, os.Remove(c.path("old", "cache", "s-t01000-8", "p_aux")))
	c.miner.ok("storage", "attach", "--init", "--store", "old")

	post := view[api.PoSt](c.miner, "proving", "window")
	expectProven(t, post, 1, 7)
	expectIn(t, fmt.Sprint(post.Skipped), "[{8 the miner has no record")
}

func TestProvingFailsOver(t *testing.T) {
	c := startCluster(t)
	sealing := newGate(t)
	c.startWorker("box", c.stamp(sealCircuit), sealing.on("PC1"))
	c.miner.ok("sectors", "pledge", "--count", "2")
	first := sealing.next()
	first.pass()
	c.awaitState(first.sector, api.StateSealed)
	defer sealing.next().fail("enough") // sealing is stuck throughout

	stamp, gate := c.stamp(windowCircuit), newGate(t)
	flaky := c.startWorker("flaky", "--windowpost", gate.on("WDP"))
	for _, test := range []struct {
		fault          func(held)
		patience, want string
	}{
		{func(task held) { task.fail("the GPU fell off") }, "1h", "the GPU fell off"},
		{func(held) {}, "1ms", "aborted"},
		{func(held) { flaky.stop(syscall.SIGKILL) }, "1h", "flaky"},
	} {
		proving := c.miner.start("proving", "proving", "window", "--patience", test.patience)
		task := gate.next()
		spare := c.startWorker("spare", "--windowpost", stamp)
		test.fault(task)
		if status := proving.wait(); status != 0 {
			t.Fatalf("status %d:\n%s", status, proving.output())
		}
		expectIn(t, proving.output(), test.want, "spare", "is valid")
		c.eventually("the first attempt's child end", func() bool { return !task.alive() })
		spare.stop(syscall.SIGTERM)
		c.eventually("the spare worker go", func() bool {
			return !slices.ContainsFunc(view[[]storiface.WorkerStats](c.miner, "proving", "workers"), func(w storiface.WorkerStats) bool {
				return w.Info.Hostname == "spare" && w.Enabled
			})
		})
	}
}

func TestRealProofsOfSpacetime(t *testing.T) {
	c := newCluster(t)
	c.provide(windowCircuit, params.WindowPoSt)
	c.provide(winningCircuit, params.WinningPoSt)
	c.startMiner()
	c.startWorker("box", c.stamp(sealCircuit), c.stamp(updateCircuit))
	c.startWorker("window", "--windowpost")
	c.startWorker("winning", "--winningpost")
	c.file("deal", 900)
	c.miner.ok("sectors", "pledge", "--count", "2", "--wait")
	c.miner.ok("sectors", "seal", "deal", "--synthetic", "--wait")
	c.miner.ok("sectors", "pledge", "--proof", "V1", "--wait")
	c.miner.ok("sectors", "update", "2", "deal", "--wait")
	c.miner.ok("sectors", "release-key", "2")

	spoil(t, c.stored("sealed", 1))
	expectProven(t, view[api.PoSt](c.miner, "proving", "window"), 2, 3, 4)
	expectProven(t, view[api.PoSt](c.miner, "proving", "winning", "2", "--randomness", strings.Repeat("ff", 32)), 2)
}
