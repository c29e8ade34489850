//go:build ffi

package test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// weightless lets tasks overlap on a box with however few CPUs.
var weightless = []string{"AP_MAX_PARALLELISM=0", "PC1_MAX_PARALLELISM=0", "PC2_MAX_PARALLELISM=0"}

func (c *cluster) pledge(count string) {
	c.miner.ok("sectors", "pledge", "--seed", "later", "--count", count)
}

// others lists the sectors from 1 to count that are not among the held ones.
func others(count abi.SectorNumber, tasks ...held) (rest []abi.SectorNumber) {
	for number := abi.SectorNumber(1); number <= count; number++ {
		if !slices.ContainsFunc(tasks, func(task held) bool { return task.sector == number }) {
			rest = append(rest, number)
		}
	}
	return rest
}

func TestOverridesLimitConcurrency(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", append(weightless, gate.on("PC1"), "PC1_MAX_CONCURRENT=2", "PC2_2K_MAX_MEMORY=1.5 GB\r")...)
	c.pledge("3")

	first, second := gate.next(), gate.next()
	last := others(3, first, second)[0]
	c.awaitReason(last, api.StatePreCommit1, "concurrency")
	gate.expectArrivals(2)
	c.miner.shows("sealing why "+last.String(), "box", "concurrency")
	c.miner.shows("sealing workers", "2 PC1", "PC1_MAX_CONCURRENT=2", "PC2_2K_MAX_MEMORY=1.5GiB", "CPU", "RAM", "VMEM", "GPU")
	c.miner.shows("sealing jobs", "PC1", "running")

	want := storiface.Setting{Name: "PC1_32G_MAX_CONCURRENT", Value: "2", Source: "PC1_MAX_CONCURRENT"}
	if settings := view[[]storiface.Setting](c.workerShell("box"), "resources"); !slices.Contains(settings, want) {
		t.Errorf("got %+v, want %+v from the running worker", settings, want)
	}
	box.shows("resources --default", "PC1_32G_MAX_CONCURRENT=0")

	first.pass()
	if third := gate.next(); third.sector != last {
		t.Errorf("sector %d came next", third.sector)
	}
}

func TestALateWorkerTakesQueuedTasks(t *testing.T) {
	c := startCluster(t)
	early, late := newGate(t), newGate(t)
	c.startWorker("early", append(weightless, early.on("PC1"), "PC1_MAX_CONCURRENT=1")...)
	c.pledge("2")
	c.awaitState(others(2, early.next())[0], api.StatePreCommit1)

	c.startWorker("late", append(weightless, late.on("PC1"))...)
	taken := late.next()
	taken.pass()
	expectAttempts(t, c.awaitState(taken.sector, api.StateWaitSeed), "AP early done", "PC1 late done")
	early.expectArrivals(1)
}

func TestAFailingExecutorIsRetriedAndThenFailsItsSector(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.startWorker("box", gate.on("PC1"))
	waiting := c.miner.start("pledge", "sectors", "pledge", "--seed", "later", "--wait")
	for range 3 {
		gate.next().fail("the disk is on fire")
	}
	if status := waiting.wait(); status != 1 {
		t.Errorf("--wait ended with status %d", status)
	}
	expectIn(t, waiting.output(), "sector 1 failed", "status 3", "the disk is on fire")

	c.miner.ok("sectors", "retry", "1")
	gate.next().pass()
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box failed", "PC1 box failed", "PC1 box failed", "PC1 box done")
}

func TestAbortAndRemoveKillTheChild(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.startWorker("box", gate.on("PC1"))
	c.pledge("1")

	child := gate.next()
	jobs := view[[]struct{ Call string }](c.miner, "sealing", "jobs")
	c.miner.refuses("no call", "sealing", "abort", "zz")
	if !child.alive() {
		t.Fatal("the child did not wait")
	}
	c.miner.ok("sealing", "abort", strings.ToUpper(jobs[0].Call[:6]))
	if child.alive() {
		t.Error("the child outlived the abort")
	}
	expectAttempts(t, c.awaitState(1, api.StateFailed), "PC1 box aborted")

	c.miner.ok("sectors", "retry", "1")
	child = gate.next()
	c.miner.ok("sectors", "remove", "--really-do-it", "1")
	if child.alive() {
		t.Error("the child outlived its sector")
	}
	expectList(t, c.filesOf(1))
	c.miner.refuses("1", "sectors", "status", "1")
}

func TestAQueuedTaskCanBeAborted(t *testing.T) {
	c := startCluster(t)
	c.pledge("1")
	var queue []api.SchedRequest
	c.eventually("a queued task", func() bool {
		queue = view[api.SchedDiag](c.miner, "sealing", "sched-diag").SchedInfo.Requests
		return len(queue) == 1
	})
	c.miner.shows("sealing sched-diag", queue[0].SchedID.String(), "AP")
	c.miner.ok("sealing", "abort", "--sched", queue[0].SchedID.String()[:8])
	c.awaitState(1, api.StateFailed)
}

func TestAWorkerIsTakenOutOfServiceByHand(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", gate.on("PC1"))

	box.refuses("not one of", "tasks", "disable", "PC1", "GET")
	box.shows("tasks list", "PC1")
	box.ok("tasks", "disable", "pc1")
	c.awaitWorkers("PC2 PR1")
	c.pledge("1")
	c.awaitReason(1, api.StatePreCommit1, "box")
	gate.expectArrivals(0)
	box.ok("tasks", "enable", "--all")
	task := gate.next()

	box.ok("set", "--enabled=false")
	c.awaitWorkers("disabled")
	box.shows("info", "disabled", "PC1 of sector 1", box.repo)
	quiet := box.start("wait-quiet", "wait-quiet")
	if box.ok("info"); !quiet.running() {
		t.Error("wait-quiet returned while a task was held")
	}
	task.pass()
	if status := quiet.wait(); status != 0 {
		t.Errorf("wait-quiet ended with status %d", status)
	}
	c.awaitReason(1, api.StatePreCommit2, "disabled")

	box.ok("set", "--enabled=true")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 box done")
	box.ok("stop")
	box.refuses("no worker is running", "info")
	if status := box.wait(); status != 0 {
		t.Errorf("the worker ended with status %d", status)
	}
}

func TestWatchingEndsWithAnInterrupt(t *testing.T) {
	c := startCluster(t)
	watch := c.miner.start("watch", "sealing", "workers", "--watch")
	watch.awaitLog("Worker miner")
	c.startWorker("box")
	watch.awaitLog("Worker box")
	if status := watch.stop(syscall.SIGINT); status != 0 || strings.Contains(watch.output(), "\x1b") {
		t.Errorf("it ended with status %d", status)
	}
}
