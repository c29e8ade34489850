//go:build ffi

package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

// awaitMoves waits until the latest job's status has a text.
func (c *cluster) awaitMoves(text string) {
	c.t.Helper()
	c.eventually("the moves to show "+text, func() bool {
		jobs := strings.Split(c.miner.ok("storage", "moves"), "Job ")
		return strings.Contains(jobs[len(jobs)-1], text)
	})
}

func TestADiskIsReplacedWhileItsSectorsAreProven(t *testing.T) {
	c := startCluster(t)
	box, data := c.sealOnVault()
	c.miner.ok("sectors", "pledge", "--count", "5", "--wait")
	c.startWorker("prover", "--windowpost", c.stamp(windowCircuit))
	c.startWorker("keeper", "--no-default", "--no-local-storage").ok("storage", "attach", "--init", "--store", "new")
	old, before := c.pathID("vault"), c.contentsUnder("vault")

	got := c.miner.try("storage", "evacuate", old, "--dry-run")
	expectIn(t, got.stdout+got.stderr, "Moves that would be made: 6", "still takes new sectors")
	c.expectUnchanged(before)
	c.write("vault/sectorstore.json", strings.Replace(before["vault/sectorstore.json"], `"CanStore": true`, `"CanStore": false`, 1))
	box.ok("storage", "redeclare", "--all")

	evacuation := c.miner.start("evacuation", "storage", "evacuate", old, "--rate", "8kB/s", "--wait")
	for proofs := 0; evacuation.running() || proofs == 0; proofs++ {
		post := view[api.PoSt](c.miner, "proving", "window")
		expectProven(t, post, 1, 2, 3, 4, 5, 6)
	}
	if status := evacuation.wait(); status != 0 || !strings.Contains(evacuation.output(), "6 of 6 moved") {
		t.Errorf("got %d: %s", status, evacuation.output())
	}
	c.awaitFiles(1, "new/cache", "new/sealed", "new/unsealed")
	c.awaitFiles(6, "new/cache", "new/sealed")
	c.awaitDescriptions("new", 6, 1)
	c.miner.shows("storage trash list", old)
	if got := box.try("storage", "detach", c.path("vault")); got.status != 0 || got.stderr != "" {
		t.Errorf("got %+v", got)
	}
	c.miner.shows("sectors check", "In order: 6")
	c.expectData("1", data)
}

func TestMovesOutliveBothDaemonsAndWaitForTheirPaths(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "3", "--wait")
	keeper := c.startWorker("keeper", "--no-default", "--no-local-storage")
	keeper.ok("storage", "attach", "--init", "--store", "new")

	c.miner.shows("storage move 1-3 --rate 1kB/s --to "+c.pathID("new"), "Job 1 has begun")
	c.awaitMoves("being copied")
	keeper.stop(syscall.SIGKILL)
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	c.awaitMoves("path " + c.pathID("new") + " is out of reach")
	c.miner.shows("sectors check", "In order: 3")
	c.startWorker("keeper", "--no-default", "--no-local-storage")
	c.awaitMoves("3 of 3 moved")
	for number := range abi.SectorNumber(3) {
		c.awaitFiles(number+1, "new/cache", "new/sealed")
	}
	c.miner.shows("sectors check", "In order: 3")
}

func TestAMoveKeepsWhatItCannotVerifyAndReplacesNothing(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "4", "--wait")
	c.miner.ok("storage", "attach", "--init", "--store", "new")
	flipBit(t, c.stored("sealed", 1))
	must(t, os.MkdirAll(c.path("new", "sealed"), 0o700))
	c.write(filepath.Join("new", "sealed", sectorName(2)), "another miner's")
	must(t, os.Remove(c.stored("sealed", 3)))
	kept := c.contentsUnder("miner/sealed/"+sectorName(1), "miner/sealed/"+sectorName(2), "new/sealed")

	got := c.miner.try("storage", "move", "1-4", "--to", c.pathID("new"), "--wait")
	expectIn(t, got.stdout, "1 of 4 moved", "3 failed", "differs from its checksum", "has another file in the place of", "Sector 3 is not moved")
	if got.status != 1 {
		t.Errorf("got %+v", got)
	}
	c.expectUnchanged(kept)
	expectList(t, c.filesOf(1), "miner/cache", "miner/sealed")
	c.awaitFiles(4, "new/cache", "new/sealed")

	c.miner.refuses("no path \"nowhere\" is attached", "storage", "move", "4", "--to", "nowhere")
	c.miner.refuses("not for long-term storage", "storage", "move", "4", "--to", c.pathID("box"))
	c.miner.refuses("there is no sector 9", "storage", "move", "4", "9", "--to", c.pathID("miner"))
	c.miner.refuses("with its unit", "storage", "move", "4", "--to", c.pathID("miner"), "--rate", "100M")
	c.miner.shows("storage move 4 --to "+c.pathID("new"), "nothing to move")
}

func TestAMoveWithinOneDirectoryDeletesNothing(t *testing.T) {
	c := startCluster(t)
	_, data := c.sealOnVault()
	c.miner.ok("storage", "attach", "--init", "--store", "alias")
	for _, kind := range []string{"sealed", "cache", "unsealed"} {
		must(t, os.RemoveAll(c.path("alias", kind)))
		must(t, os.Symlink(c.path("vault", kind), c.path("alias", kind)))
	}
	before := c.contentsUnder("vault/sealed", "vault/cache", "vault/unsealed")
	c.miner.try("storage", "move", "1", "--to", c.pathID("alias"), "--wait")
	c.letSweepsPass()
	c.expectUnchanged(before)
	c.miner.ok("sectors", "check", "1")
	c.expectData("1", data)
}

func TestAMoveWaitsForASectorThatIsWorkedOnAndCanBeCanceled(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	c.startWorker("box", c.stamp(sealCircuit), gate.on("UNS"))
	c.miner.ok("sectors", "pledge", "--count", "2", "--wait")
	c.miner.ok("storage", "attach", "--init", "--store", "new")
	c.miner.ok("sectors", "unseal", "1")
	task := gate.next()

	c.miner.ok("storage", "move", "1-2", "--to", c.pathID("new"))
	c.awaitMoves("1 of 2 moved")
	c.awaitMoves("the sector is in Unseal")
	expectIn(t, c.miner.try("storage", "move", "1", "--to", c.pathID("new")).stdout, "job 1 is moving it already")
	c.miner.shows("storage cancel-moves 1", "Moves canceled: 1")
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	task.pass()
	c.awaitState(1, api.StateSealed)
	c.awaitMoves("1 canceled")
	c.miner.shows("storage move 1 --dry-run --to "+c.pathID("new"), "sealed, cache")
}

func TestRebalancingEvensThePathsOutOnce(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	c.miner.ok("storage", "attach", "--init", "--store", "--max-storage", "1MiB", "full")
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "7", "--wait")
	c.miner.ok("storage", "attach", "--init", "--store", "--max-storage", "1MiB", "empty")

	c.miner.shows("storage rebalance --wait", "3 of 3 moved")
	c.eventually("the paths' reports", func() bool {
		return strings.Contains(c.miner.ok("storage", "rebalance", "--dry-run"), "nothing to move")
	})
	c.miner.shows("sectors check", "In order: 7")
}

func TestTheScrubFindsDamageAndRemembersIt(t *testing.T) {
	c := startCluster(t, "--scrub-interval", "300ms")
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "3", "--wait")
	flipBit(t, c.stored("sealed", 2))
	c.daemon.awaitLog("a stored sector is damaged")
	c.eventually("the metric", func() bool { return strings.Contains(c.minerMetrics(), "sealyard_sectors_damaged 1") })

	c.daemon.stop(syscall.SIGTERM)
	c.startMiner()
	c.miner.shows("info", "failed their latest check: 1")
	c.miner.shows("storage scrub", "The scrub is off", "Sector 2: sealed", "miner sectors rebuild 2")
	c.awaitWorkers("box")
	c.miner.ok("sectors", "rebuild", "2", "--wait")
	c.miner.ok("sectors", "check", "2")
	c.miner.shows("storage scrub", "latest check: 0")
}

func TestACommandDuringAMoveLeavesNoStrayCopy(t *testing.T) {
	for command, want := range map[string][]string{
		"release-unsealed 1 --wait": {"new/cache", "new/sealed"},
		"rebuild 1 --force --wait":  {"new/cache", "new/sealed", "new/unsealed"},
		"remove 1":                  nil,
	} {
		t.Run(strings.Fields(command)[0], func(t *testing.T) {
			c := startCluster(t)
			box, _ := c.sealOnVault()
			box.ok("storage", "attach", "--init", "--store", "--weight", "1", "new")
			c.miner.ok("storage", "move", "1", "--to", c.pathID("new"), "--rate", "1kB/s")
			c.awaitMoves("being copied")
			c.miner.shows("sectors " + command)
			c.eventually("the move's end", func() bool { return view[[]api.MoveJob](c.miner, "storage", "moves")[0].Waiting == 0 })
			c.awaitFiles(1, want...)
			if want != nil {
				c.miner.ok("sectors", "check", "1")
			}
		})
	}
}

func TestAMoveWaitsForAnOldPathThatIsUnmounted(t *testing.T) {
	c := startCluster(t)
	c.sealOnVault()
	c.miner.ok("storage", "attach", "--init", "--store", "new")
	c.miner.ok("storage", "move", "1", "--to", c.pathID("new"), "--rate", "1kB/s")
	c.awaitMoves("being copied")
	must(t, os.Rename(c.path("vault"), c.path("away")))
	c.awaitMoves("out of reach")
	must(t, os.Rename(c.path("away"), c.path("vault")))
	c.awaitMoves("1 of 1 moved")
}
