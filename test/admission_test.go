//go:build ffi

package test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/storiface"
)

func TestAWorkerWithACopiedAddressStopsAndSaysWhy(t *testing.T) {
	c := startCluster(t)
	first := c.startWorker("first")
	endpoint, err := repo.Endpoint(first.repo)
	must(t, err)

	got := c.workerShell("copy").try("run", "--listen", c.anyPort, "--advertise", endpoint.Host())
	if got.status != 1 || strings.Contains(got.stderr, "attached to the miner") {
		t.Errorf("got %+v", got)
	}
	expectIn(t, got.stderr, "reached another worker at "+endpoint.Host(), "--advertise")
	if strings.Contains(c.miner.ok("storage", "list"), c.path("copy")) || strings.Count(c.miner.ok("storage", "list", "--json"), endpoint.Host()) != 1 {
		t.Errorf("the copy's path is still listed at the other's address:\n%s", c.miner.ok("storage", "list", "--json"))
	}
}

func TestBothSidesCountEveryProofTypeAgainstOneLimit(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	box := c.startWorker("box", append(weightless, gate.on("PC1"), "PC1_MAX_CONCURRENT=1")...)
	c.pledge("1")
	first := gate.next()

	c.miner.ok("sectors", "pledge", "--seed", "later", "--synthetic")
	c.awaitReason(2, api.StatePreCommit1, "concurrency")
	first.pass()
	gate.next().pass()
	expectAttempts(t, c.awaitState(2, api.StateWaitSeed), "PC1 box done")
	if strings.Contains(box.output(), "task delayed") {
		t.Errorf("the miner sent a task that had to wait on the worker:\n%s", box.output())
	}
}

// A lotus-miner that has restarted sends tasks beyond the limit, as this test does.
func TestAnAdoptedTaskCountsAgainstTheWorkersLimit(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.stamp(sealCircuit)
	settings := []string{gate.on("C2"), "C2_MAX_CONCURRENT=1"}
	box := c.startWorker("box", settings...)
	c.miner.ok("sectors", "pledge")
	gate.next()
	box.stop(syscall.SIGKILL)
	box = c.startWorker("box", settings...)

	other := storiface.SectorRef{ID: abi.SectorID{Miner: 1000, Number: 2}, ProofType: abi.RegisteredSealProof_StackedDrg2KiBV1_1}
	_, err := c.dial(box).SealCommit2(t.Context(), other, []byte("{}"))
	must(t, err)
	box.awaitLog("a turn under C2_MAX_CONCURRENT=1")
	gate.expectArrivals(1)
}
