//go:build ffi

package test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/testkit/nvmltest"
	"github.com/sealyard/sealyard/internal/tool/doctor"
)

func TestEachGPUTaskGetsItsOwnCard(t *testing.T) {
	c := startCluster(t)
	driver, gate := nvmltest.Build(t, 2), newGate(t)
	c.startWorker("box", slices.Concat(weightless, driver.Env(), []string{gate.on("PC2"), "--gpu-poll=200ms", "PC2_GPU_UTILIZATION=1"})...)
	c.pledge("3")

	kept, lost := gate.next(), gate.next()
	keptCard, lostCard := kept.getenv("CUDA_VISIBLE_DEVICES"), lost.getenv("CUDA_VISIBLE_DEVICES")
	expectList(t, slices.Sorted(slices.Values([]string{keptCard, lostCard})), slices.Sorted(slices.Values(driver.UUIDs))...)
	if kept.getenv("TMPDIR") == lost.getenv("TMPDIR") || kept.getenv("FIL_PROOFS_USE_GPU_TREE_BUILDER") != "1" {
		t.Error("the tasks share a TMPDIR, or lack the GPU tree builder")
	}
	c.awaitReason(others(3, kept, lost)[0], api.StatePreCommit2, "GPU")
	gate.expectArrivals(2)
	c.awaitWorkers("2 x "+nvmltest.Model, "2 of 2", fmt.Sprintf("PC2 of sector %d", kept.sector), fmt.Sprintf("PC2 of sector %d", lost.sector))

	driver.Lose(lostCard)
	c.awaitEnd(lost)
	c.awaitWorkers(lostCard+"  out of service", keptCard+"  healthy")
	c.eventually("the lost card in the registry", func() bool {
		return strings.Contains(c.miner.ok("machines", "list"), lostCard+"  out of service")
	})

	kept.pass()
	for range 2 {
		task := gate.next()
		if card := task.getenv("CUDA_VISIBLE_DEVICES"); card != keptCard {
			t.Errorf("sector %d was given %q", task.sector, card)
		}
		task.pass()
	}
	expectAttempts(t, c.awaitState(kept.sector, api.StateWaitSeed), "PC2 box done")
	retried := c.awaitState(lost.sector, api.StateWaitSeed)
	expectIn(t, fmt.Sprint(retried.Attempts), lostCard)
	gate.expectArrivals(4)
}

// Under --ignore-resources the miner sends more than fits, as one that cannot count devices would.
func TestTheWorkerItselfQueuesForACard(t *testing.T) {
	c := startCluster(t)
	driver, gate := nvmltest.Build(t, 1), newGate(t)
	c.startWorker("box", append(driver.Env(), gate.on("PC2"), "--ignore-resources", "PC2_GPU_UTILIZATION=0.5")...)
	c.pledge("3")

	first, second := gate.next(), gate.next()
	c.awaitReason(others(3, first, second)[0], api.StatePreCommit2, "queued on box")
	gate.expectArrivals(2)
	first.pass()
	if card := gate.next().getenv("CUDA_VISIBLE_DEVICES"); card != driver.UUIDs[0] {
		t.Errorf("the third task was given %q", card)
	}
}

func TestWorkThatMissesTheGPUIsReportedOnTheMiner(t *testing.T) {
	c := startCluster(t)
	// A CPU-only library never tries the GPU, so the executor says what a GPU build would.
	const fallBack = `--executor=PC2=echo 'no GPU found, falling back to CPU' >&2; exec "$SEALYARD_EXECUTOR_DEFAULT" execute`
	c.startWorker("box", append(nvmltest.Build(t, 1).Env(), fallBack, "PC2_GPU_UTILIZATION=1")...)
	c.pledge("1")
	c.awaitState(1, api.StateWaitSeed)
	c.awaitWorkers("CPU-only build", "fell back to the CPU")
	c.miner.shows("sectors status 1", "fell back to the CPU")
}

func TestPC1ChildrenGetDisjointCores(t *testing.T) {
	host, err := hardware.ReadHost()
	must(t, err)
	for _, test := range []struct {
		name  string
		env   []string
		cores int
	}{
		{"single core", nil, 1},
		{"multicore", []string{"FIL_PROOFS_USE_MULTICORE_SDR=1", "FIL_PROOFS_MULTICORE_SDR_PRODUCERS=1"}, 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			if host.CPUs < test.cores {
				t.Skipf("needs %d CPUs", test.cores)
			}
			c := startCluster(t)
			gate := newGate(t)
			c.startWorker("box", append(test.env, "AP_MAX_PARALLELISM=0", gate.on("PC1"))...)
			c.pledge("2")

			var taken []int
			for range min(2, host.CPUs/test.cores) {
				cpus := affinity(t, gate.next().pid)
				if len(cpus) != test.cores || slices.ContainsFunc(cpus, func(cpu int) bool { return slices.Contains(taken, cpu) }) {
					t.Errorf("a child runs on %v and the other on %v, want %d CPUs each", cpus, taken, test.cores)
				}
				taken = append(taken, cpus...)
			}
		})
	}
}

func affinity(t *testing.T, pid int) (cpus []int) {
	var mask unix.CPUSet
	must(t, unix.SchedGetaffinity(pid, &mask))
	for cpu := 0; len(cpus) < mask.Count(); cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func TestASilentMachineIsShownDead(t *testing.T) {
	const id = "0d9c3f4e-8a55-4c1b-9d52-6a1f0e7b2c11"
	c := startCluster(t, "--worker-timeout", "5s")
	c.startWorker("stays")
	goes := c.startWorker("goes", "SEALYARD_MACHINE_ID="+id)
	dead := func() (states []string) {
		for _, machine := range view[[]api.Machine](c.miner, "machines", "list") {
			states = append(states, fmt.Sprint(machine.Name, " ", machine.Dead))
		}
		return slices.Sorted(slices.Values(states))
	}
	c.eventually("both machines", func() bool { return slices.Equal(dead(), []string{"goes false", "stays false"}) })
	c.miner.shows("machines list", id, "alive", "CPUs")

	goes.stop(syscall.SIGKILL)
	c.eventually("one dead machine", func() bool { return slices.Equal(dead(), []string{"goes true", "stays false"}) })
}

func TestDoctor(t *testing.T) {
	c := newCluster(t)
	driver := nvmltest.Build(t, 2)
	box := c.workerShell("box").with(driver.Env()...)
	box.shows("doctor", "box ID", "2 x "+nvmltest.Model, driver.UUIDs[1], "CPU-only build", "worker params", "open files", "SHA", "disk")
	if report := view[doctor.Report](box, "doctor", "--ignore-gpu", driver.UUIDs[0]); len(report.GPUs) != 1 {
		t.Errorf("got %+v, want one GPU", report.GPUs)
	}
	const unknownError = 999
	driver.FailInit(unknownError)
	box.shows("doctor", "nvmlInit")

	got := box.with("PC1_MIN_MEMORY=lots").try("doctor", "--json")
	var report doctor.Report
	must(t, json.Unmarshal([]byte(got.stdout), &report))
	if got.status != 1 {
		t.Errorf("a malformed override gave status %d", got.status)
	}
	expectList(t, report.Failed(), "overrides")

	c.startMiner()
	c.startWorker("one")
	c.startWorker("two")
	box.shows("doctor", "running on this box: one, two")
}
