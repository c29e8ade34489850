//go:build ffi

package test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
)

// A slowChain is a cluster for a chain, with a worker called slow whose PC1s end only when the test says so.
type slowChain struct {
	*cluster
	lotus *chaintest.Lotus
	gate  *gate
	slow  worker
	flags []string
}

func startSlowChain(t *testing.T) *slowChain {
	c := &slowChain{cluster: newCluster(t), lotus: chaintest.New(t), gate: newGate(t)}
	c.lotus.Set(func(s *chaintest.Settings) { s.HoldAt = "WaitSeed" })
	node, lotusMiner := c.lotus.Serve(t)
	c.flags = []string{"--fullnode", node.String(), "--lotus-miner", lotusMiner.String()}
	c.startMiner(c.flags...)
	c.slow = c.startWorker("slow", append(weightless, c.gate.on("PC1"))...)
	return c
}

// outlastTicket lets the chain pass the ticket of a PC1 that is at the gate, once the miner knows that the PC1 computes.
func (c *slowChain) outlastTicket(task held) {
	c.t.Helper()
	c.eventually("the PC1 in the worker's report", func() bool {
		report := c.stats("slow").Report
		return report != nil && len(report.Calls) == 1 && report.Calls[0].Waiting == "" && !report.Calls[0].Done
	})
	c.lotus.Skip(sector.MaxTicketAge - lotus.TicketLookback)
	c.awaitEnd(task)
}

func (c *slowChain) awaitReplica(number abi.SectorNumber) api.Sector {
	c.t.Helper()
	return c.await(number, "its replica", func(s api.Sector) bool { return s.CommR != "" })
}

func TestSectorsLeaveABoxWhosePC1OutlastsTheTicket(t *testing.T) {
	c := startSlowChain(t)
	c.miner.ok("sectors", "pledge")
	first := c.gate.next()
	goodGate := newGate(t)
	c.startWorker("good", append(weightless, goodGate.on("PC1"), "PC1_MAX_CONCURRENT=1")...)
	c.outlastTicket(first)
	c.awaitWorkers("too slow for a ticket", "miner sealing uncordon slow")
	again := goodGate.next()

	c.miner.ok("sectors", "pledge")
	c.awaitReason(2, api.StatePreCommit1, "too slow for a ticket")
	again.pass()
	goodGate.next().pass()
	expectAttempts(t, c.awaitReplica(1), "PC1 slow lost", "PC1 good done")
	expectAttempts(t, c.awaitReplica(2), "PC1 good done")
}

func TestTheOperatorIsToldWhenNoBoxIsFastEnoughForATicket(t *testing.T) {
	c := startSlowChain(t)
	c.miner.ok("sectors", "pledge")
	c.outlastTicket(c.gate.next())
	second := c.gate.next()
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner(c.flags...)
	c.awaitWorkers("too slow for a ticket", "1 PC1")
	c.outlastTicket(second)

	if waiting := c.awaitReason(1, api.StatePreCommit1, "2 PC1s in a row outlasted theirs"); !waiting.NeverFits {
		t.Errorf("got %+v, want it marked as fitting nowhere", waiting)
	}
	c.awaitWorkers("gets no PC1 for the chain")
	c.gate.expectArrivals(2)

	c.miner.ok("sealing", "uncordon", "slow")
	c.gate.next().pass()
	expectAttempts(t, c.awaitReplica(1), "PC1 slow lost", "PC1 slow lost", "PC1 slow done")
	if shown := c.miner.ok("sealing", "workers"); strings.Contains(shown, "too slow") {
		t.Errorf("the warning stays:\n%s", shown)
	}
}
