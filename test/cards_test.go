//go:build ffi

package test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gofrs/flock"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/nvmltest"
	"github.com/sealyard/sealyard/internal/tool/doctor"
	"github.com/sealyard/sealyard/storiface"
)

// These tests have cards that compute nothing, and stand-ins for the tasks on them.

// onFirstCard is the worker's flag for a PC2 that runs a script first if it is given the first card.
func onFirstCard(driver *nvmltest.Driver, script string) string {
	return fmt.Sprintf(`--executor=PC2=if [ "$CUDA_VISIBLE_DEVICES" = %s ]; then %s; fi
		FIL_PROOFS_USE_GPU_TREE_BUILDER=0 exec "$SEALYARD_EXECUTOR_DEFAULT" execute`, driver.UUIDs[0], script)
}

const sayFallback = `echo 'no GPU found, falling back to CPU tree builder' >&2`

func (c *cluster) stats(name string) storiface.WorkerStats {
	c.t.Helper()
	workers, err := c.api.WorkerStats(c.t.Context())
	must(c.t, err)
	for _, worker := range workers {
		if worker.Info.Hostname == name {
			return worker
		}
	}
	c.t.Fatalf("there is no worker %s", name)
	return storiface.WorkerStats{}
}

// sealOneByOne gives each sector the choice of all cards.
func (c *cluster) sealOneByOne(count abi.SectorNumber) (sectors []api.Sector) {
	c.t.Helper()
	for number := range count {
		c.pledge("1")
		sectors = append(sectors, c.awaitState(number+1, api.StateWaitSeed))
	}
	return sectors
}

// sealUntilSetAside returns the sectors that were tried on a bad first card, which must be set aside
// after three. A strike can be missed, if a task ends before the miner has heard which card it has.
func (c *cluster) sealUntilSetAside() (tried []api.Sector) {
	c.t.Helper()
	for number := abi.SectorNumber(1); number < 10; number++ {
		c.pledge("1")
		sector := c.awaitState(number, api.StateWaitSeed)
		if slices.ContainsFunc(sector.Attempts, func(a api.Attempt) bool { return a.Outcome == api.OutcomeFailed }) {
			tried = append(tried, sector)
			continue
		}
		if len(tried) < 3 {
			c.t.Errorf("the bad card had only %d sectors", len(tried))
		}
		c.awaitWorkers("3 tasks in a row failed")
		return tried
	}
	c.t.Fatal("the bad card still gets tasks")
	return nil
}

func TestACardThatFellBackIsPassedOver(t *testing.T) {
	c := startCluster(t)
	driver := nvmltest.Build(t, 2)
	c.startWorker("box", append(driver.Env(), onFirstCard(driver, sayFallback), "PC2_GPU_UTILIZATION=1")...)
	for i, sector := range c.sealOneByOne(2) {
		if fellBack := strings.Contains(fmt.Sprint(sector.Attempts), "fell back"); fellBack != (i == 0) {
			t.Errorf("sector %d: %+v", sector.Number, sector.Attempts)
		}
	}
}

func TestARetryTakesAnotherCardAndTheBadOneIsSetAside(t *testing.T) {
	for name, settings := range map[string]struct{ script, flag, want string }{
		"it fails":      {"echo 'it broke'; exit 1", "--require-gpu=false", "it broke"},
		"it falls back": {sayFallback, "--require-gpu", "--require-gpu is set, and it was given GPU-00000000"},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			driver := nvmltest.Build(t, 2)
			c.startWorker("box", append(driver.Env(), onFirstCard(driver, settings.script), settings.flag, "PC2_GPU_UTILIZATION=1")...)
			for _, sector := range c.sealUntilSetAside() {
				expectAttempts(t, sector, "PC2 box failed", "PC2 box done")
				expectIn(t, fmt.Sprint(sector.Attempts), settings.want)
			}
		})
	}
}

func TestAFallbackShowsWhileTheTaskRuns(t *testing.T) {
	c := startCluster(t)
	driver, gate := nvmltest.Build(t, 1), newGate(t)
	executor := strings.Replace(gate.on("PC2"), "=PC2=", "=PC2="+sayFallback+"; ", 1)
	c.startWorker("box", append(driver.Env(), executor, "PC2_GPU_UTILIZATION=1")...)
	const series = `sealyard_cpu_fallbacks_total{worker="box"} `
	expectIn(t, c.minerMetrics(), series+"0")
	c.pledge("1")

	task := gate.next()
	const warning = "fell back to the CPU: no GPU found"
	warned := func(s api.Sector) bool { return strings.Contains(fmt.Sprint(s.Attempts), warning) }
	c.await(1, "a warning", warned)
	for _, command := range []string{"sectors status 1", "sectors list", "sealing jobs", "sealing workers"} {
		c.miner.shows(command, warning)
	}
	expectIn(t, c.minerMetrics(), series+"1")
	task.pass()
	if sector := c.awaitState(1, api.StateWaitSeed); !warned(sector) {
		t.Errorf("the attempt has lost its warning: %+v", sector.Attempts)
	}
}

func TestRequireGPUStopsAFallbackAtOnce(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	executor := strings.Replace(gate.on("PC2"), "=PC2=", "=PC2="+sayFallback+"; ", 1)
	c.startWorker("none", "--require-gpu", "PC2_GPU_UTILIZATION=1")
	c.pledge("1")
	c.awaitReason(1, api.StatePreCommit2, "--require-gpu is set, and this box has no GPU")

	c.startWorker("box", append(nvmltest.Build(t, 1).Env(), executor, "--require-gpu", "PC2_GPU_UTILIZATION=1")...)
	expectIn(t, c.awaitState(1, api.StateFailed).Error, "fell back to the CPU")
}

func TestTheLibraryGetsOnlyCardsThatItWillUse(t *testing.T) {
	for name, test := range map[string]struct {
		features string
		settings []string
		// PC2 and C2 are how much of a card the worker asks for them.
		pc2, c2 float64
	}{
		"a CUDA build":        {"cuda", nil, 1, 1},
		"a CPU build":         {"", nil, 0, 0},
		"an external PC2":     {"", []string{"--external-pc2=true"}, 1, 0},
		"GPU proving off":     {"cuda", []string{"--enable-gpu-proving=false"}, 0, 0},
		"an executor":         {"cuda", []string{"--enable-gpu-proving=false", "--executor=C2=true"}, 0, 1},
		"BELLMAN_NO_GPU":      {"cuda", []string{"BELLMAN_NO_GPU=1"}, 1, 0},
		"no GPU tree builder": {"cuda", []string{"FIL_PROOFS_USE_GPU_TREE_BUILDER=0"}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			if test.features != "" {
				c.useBuild(builtAs(t, test.features))
			}
			c.startWorker("box", slices.Concat(nvmltest.Build(t, 1).Env(), test.settings, []string{"PC2_GPU_UTILIZATION=1"})...)
			table := c.stats("box").Info.Resources.Resources
			for task, want := range map[storiface.TaskType]float64{storiface.TTPreCommit2: test.pc2, storiface.TTCommit2: test.c2} {
				if got := table.Need(task, abi.RegisteredSealProof_StackedDrg2KiBV1_1).GPUUtilization; got != want {
					t.Errorf("%s asks for %g of a card, want %g", task.Short(), got, want)
				}
			}
		})
	}
}

func TestDoctorTakesNoCardsWordForItsHealth(t *testing.T) {
	c := newCluster(t)
	c.useBuild(builtAs(t, "cuda"))
	got := c.workerShell("box").with(nvmltest.Build(t, 2).Env()...).try("doctor")
	if got.status != 1 || strings.Count(got.stdout, "failed a small real task") != 2 {
		t.Errorf("two cards that compute nothing gave %+v", got)
	}
	if report := view[doctor.Report](c.workerShell("box"), "doctor"); report.Failed() != nil {
		t.Errorf("a box without cards failed %q", report.Failed())
	}
}

// lockOf is the file that a held task's library would lock under a name.
func (h held) lockOf(name string) string { return h.getenv("TMPDIR") + "/" + name }

func isFree(t *testing.T, path string) bool {
	lock := flock.New(path)
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	must(t, err)
	return free
}

func TestC2sOnOneCardTakeTurnsAndYieldToLotus(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.stamp(sealCircuit)
	must(t, os.Mkdir(c.path("tmp"), 0o700))
	c.startWorker("box", slices.Concat(weightless, nvmltest.Build(t, 1).Env(),
		[]string{gate.on("C2"), "C2_GPU_UTILIZATION=0.5", "C2_MAX_PARALLELISM=0", "TMPDIR=" + c.path("tmp")})...)
	c.miner.ok("sectors", "pledge", "--count", "2")
	one, two := gate.next(), gate.next()

	turn := flock.New(one.lockOf("bellman.gpu.lock"))
	must(t, turn.Lock())
	if isFree(t, two.lockOf("bellman.gpu.lock")) {
		t.Error("both could size their buffers to the whole card at once")
	}
	must(t, turn.Close())

	lotus := flock.New(c.path("tmp", "bellman.priority.lock"))
	must(t, lotus.Lock())
	for _, task := range []held{one, two} {
		c.awaitReason(task.sector, api.StateCommit2, "a PoSt of Lotus's")
		c.eventually("the C2 yield", func() bool { return !isFree(t, task.lockOf("bellman.priority.lock")) })
	}
	must(t, lotus.Close())
	c.eventually("the C2s go on", func() bool { return isFree(t, one.lockOf("bellman.priority.lock")) })
}

func TestAC2ThatFailsAfterYieldingCostsItsSectorNothing(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.stamp(sealCircuit)
	c.startWorker("box", append(nvmltest.Build(t, 1).Env(), gate.on("C2"))...)
	c.miner.ok("sectors", "pledge")
	for range 3 {
		gate.next().fail("GPU acquired by a high priority process! Then the proof was wrong")
	}
	gate.next() // three failures of its own would have been the sector's end
}

// startProver starts a worker for a PoSt whose tasks come to the gate.
func (c *cluster) startProver(which circuit, flag string, gate *gate, settings ...string) {
	c.stamp(which)
	c.startWorker(which.task, append(settings, flag, gate.on(which.task))...)
}

// askInVain starts a command whose answer does not matter. It ends with the test, if not before.
func (c *cluster) askInVain(args ...string) (giveUp func()) {
	ctx, giveUp := context.WithCancel(c.t.Context())
	cmd := c.miner.command(ctx, args...)
	must(c.t, cmd.Start())
	c.t.Cleanup(func() { _ = cmd.Wait() })
	return giveUp
}

func (c *cluster) sealOne() {
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
}

func TestAWinningPoStDoesNotWaitForAWindowPoSt(t *testing.T) {
	c := startCluster(t)
	c.sealOne()
	driver, windows, winnings := nvmltest.Build(t, 1), newGate(t), newGate(t)
	c.startProver(windowCircuit, "--windowpost", windows, driver.Env()...)
	c.startProver(winningCircuit, "--winningpost", winnings, driver.Env()...)

	c.askInVain("proving", "window")
	window := windows.next()
	for _, name := range []string{"bellman.priority.lock", "bellman.gpu.lock"} {
		lock := flock.New(window.lockOf(name))
		must(t, lock.Lock()) // as its library does
		defer func() { _ = lock.Close() }()
	}
	c.askInVain("proving", "winning", "1")
	winning := winnings.next()
	if winning.getenv("CUDA_VISIBLE_DEVICES") != driver.UUIDs[0] ||
		!isFree(t, winning.lockOf("bellman.priority.lock")) || !isFree(t, winning.lockOf("bellman.gpu.lock")) {
		t.Error("the Winning PoSt lacks the card, or would wait for a lock")
	}
}

func TestAPoStTriesEachCardAndThenTheCPU(t *testing.T) {
	c := startCluster(t)
	c.sealOne()
	driver, gate := nvmltest.Build(t, 2), newGate(t)
	c.startProver(winningCircuit, "--winningpost", gate, driver.Env()...)
	c.askInVain("proving", "winning", "1")
	for _, want := range append(slices.Clone(driver.UUIDs), "") {
		task := gate.next()
		if got := task.getenv("CUDA_VISIBLE_DEVICES"); got != want {
			t.Errorf("it was given %q, want %q", got, want)
		}
		task.fail("the proof fails its check")
	}
}

func TestAPoStKeepsOffACardThatHungAndDoesWithoutOneThatIsLost(t *testing.T) {
	c := startCluster(t)
	c.sealOne()
	driver, gate := nvmltest.Build(t, 2), newGate(t)
	c.startProver(winningCircuit, "--winningpost", gate, append(driver.Env(), "--gpu-poll=200ms")...)
	hang := func(want string) {
		t.Helper()
		giveUp := c.askInVain("proving", "winning", "1")
		task := gate.next()
		if got := task.getenv("CUDA_VISIBLE_DEVICES"); got != want {
			t.Errorf("it was given %q, want %q", got, want)
		}
		giveUp()
		c.eventually("the worker idle", func() bool { return !task.alive() && c.stats("WNP").MemUsedMin == 0 })
	}
	hang(driver.UUIDs[0])
	hang(driver.UUIDs[1])
	for _, card := range driver.UUIDs {
		driver.Lose(card)
	}
	c.eventually("both cards lost", func() bool {
		return !slices.ContainsFunc(c.stats("WNP").Report.GPUs, func(gpu storiface.GPU) bool { return gpu.Fault == "" })
	})
	hang("")
}

func (c *cluster) minerMetrics() string {
	_, metrics := request(c.t, c.endpoint, c.token("read"), http.MethodGet, "/debug/metrics", "")
	return metrics
}
