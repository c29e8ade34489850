//go:build ffi

package test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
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

// The miner counts each proof type by itself, and so sends the second PC1.
func TestAnAdoptedTaskCountsAgainstTheWorkersLimit(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	settings := []string{gate.on("PC1"), "PC1_MAX_CONCURRENT=1"}
	box := c.startWorker("box", settings...)
	c.miner.ok("sectors", "pledge")
	adopted := gate.next()
	box.stop(syscall.SIGKILL)
	box = c.startWorker("box", settings...)

	c.miner.ok("sectors", "pledge", "--synthetic")
	box.awaitLog("a turn under PC1_MAX_CONCURRENT=1")
	gate.expectArrivals(1)
	adopted.pass()
	gate.next().pass()
	for _, number := range []abi.SectorNumber{1, 2} {
		expectAttempts(t, c.await(number, "its replica", func(s api.Sector) bool { return s.CommR != "" }), "PC1 box done")
	}
}
