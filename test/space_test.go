//go:build ffi

package test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

var scratchPerSector = (storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache).Space(2<<10, storiface.PathSealing)

// startCramped starts a worker with a scratch path for each of the caps, which are in sectors of 2 KiB at their largest.
func (c *cluster) startCramped(caps []float64, settings ...string) worker {
	box := c.startWorker("box", append(append(settings, weightless...), "--no-local-storage", c.stamp(sealCircuit), c.stamp(updateCircuit))...)
	for i, sectors := range caps {
		box.ok("storage", "attach", "--init", "--seal", fmt.Sprint("scratch", i), "--max-storage", strconv.Itoa(int(sectors*float64(scratchPerSector))))
	}
	return box
}

func (c *cluster) expectNoRefusal(box worker, count abi.SectorNumber) {
	c.t.Helper()
	for number := abi.SectorNumber(1); number <= count; number++ {
		for _, attempt := range c.awaitState(number, api.StateSealed).Attempts {
			if attempt.Error != "" {
				c.t.Errorf("the %s of sector %d failed: %s", attempt.Task, number, attempt.Error)
			}
		}
	}
	if strings.Contains(box.output(), "no space") {
		c.t.Error("the worker refused a task for want of space")
	}
}

func TestTheMinerStartsNothingThatACrampedWorkerRefuses(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		caps         []float64
		empty, deals int
		settings     []string
	}{
		"one sector":               {caps: []float64{1}, empty: 2, deals: 1},
		"two paths, native engine": {caps: []float64{2, 1}, empty: 2, deals: 2, settings: []string{native}},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			box := c.startCramped(test.caps, test.settings...)
			c.file("data", 1500)
			c.miner.ok("sectors", "pledge", "--count", strconv.Itoa(test.empty))
			for range test.deals {
				c.miner.ok("sectors", "seal", "data")
			}
			c.expectNoRefusal(box, abi.SectorNumber(test.empty+test.deals))
		})
	}
}

func TestTheMinerKnowsTheRoomThatAPC2HasJustTaken(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startCramped([]float64{1.6}, gate.on("PC2"), "--precommit2=false")
	c.miner.ok("sectors", "pledge")
	c.awaitState(1, api.StatePreCommit2)
	box.ok("tasks", "disable", "PC1")
	c.miner.ok("sectors", "pledge")
	c.awaitState(2, api.StatePreCommit1)

	box.ok("tasks", "enable", "PC2")
	first := gate.next()
	box.ok("tasks", "enable", "PC1")
	// The first sector counts in full, and the second has its unsealed file and would get its sealed one.
	c.awaitReason(2, api.StatePreCommit1, units.Bytes(uint64(scratchPerSector*16/10-scratchPerSector-2*2048))+" free")
	first.pass()
	gate.next().pass()
	c.expectNoRefusal(box, 2)
}

func TestUpdatesAndUnsealingShareACrampedPath(t *testing.T) {
	c := startCluster(t)
	box := c.startCramped([]float64{1.1})
	data := c.file("data", 1500)
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "seal", "data", "--wait")
	c.miner.ok("sectors", "release-unsealed", "2", "--wait")

	c.miner.ok("sectors", "pledge")
	c.miner.ok("sectors", "update", "1", "data")
	c.expectData("2", data)
	c.expectNoRefusal(box, 3)
	expectAttempts(t, c.awaitState(1, api.StateSealed), "RU box done")
}
