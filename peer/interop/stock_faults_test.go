package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/rig"
)

// A heldPC2 is our miner's first sector, in the middle of PC2 on a stock worker.
type heldPC2 struct {
	site  *rig.Site
	miner *rig.MinerDaemon
	stock rig.Daemon
	gate  rig.Gate
}

func holdPC2(t *testing.T, minerFlags ...string) heldPC2 {
	h := heldPC2{site: newSite(t), gate: rig.NewGate(t)}
	h.miner = h.site.StartMiner(minerFlags...)
	h.stock = h.site.StartWorker(rig.LotusWorker, "stock", h.miner.Info("worker"), externalPC2(t, h.gate))
	submit(h.site, h.miner)
	h.gate.Await()
	h.miner.Await(1, "a running PC2", func(s api.Sector) bool {
		return slices.ContainsFunc(s.Attempts, func(a api.Attempt) bool { return a.Task == "PC2" && a.Call != uuid.Nil })
	})
	return h
}

func (h heldPC2) finish() api.Sector {
	h.miner.AwaitState(1, api.StateWaitSeed)
	return commit1(h.miner)
}

func TestAStockWorkersTaskOutlivesARestartOfOurMiner(t *testing.T) {
	h := holdPC2(t)
	h.miner.Restart()
	h.gate.Open()
	expectAttempts(t, h.finish(), "AP stock done", "PC1 stock done", "PC2 stock done", "C1 stock done")
	expectRuns(t, h.gate, 1)
}

// Lotus's PC2 encodes in place, so one that was cut short cannot be repeated on the same files.
func TestAStockWorkerThatRestartsInPC2BeginsAgainAtPC1(t *testing.T) {
	h := holdPC2(t)
	h.stock.Kill()
	h.site.RunWorker(rig.LotusWorker, h.stock.Name, h.stock.Address, h.miner.Info("worker"))
	expectAttempts(t, h.finish(), "AP stock done", "PC1 stock done", "PC2 stock lost", "PC1 stock done", "PC2 stock done", "C1 stock done")
}

func TestADeadStockWorkersSectorIsSealedElsewhere(t *testing.T) {
	h := holdPC2(t, "--worker-timeout", "6s")
	h.stock.Kill()
	h.site.StartWorker(rig.Worker, "ours", h.miner.Info("worker"), "--commit=false")
	expectAttempts(t, h.finish(), "AP stock done", "PC1 stock done", "PC2 stock lost", "AP ours done", "PC1 ours done", "PC2 ours done", "C1 ours done")
}

func TestAnAbortedTaskHoldsItsStockWorkerUntilItEnds(t *testing.T) {
	h := holdPC2(t)
	busy := func() bool {
		stats, err := h.miner.API.WorkerStats(h.site.Context())
		rig.Must(t, err)
		for _, worker := range stats {
			if worker.MemUsedMin > 0 {
				return true
			}
		}
		return false
	}
	attempts := h.miner.AwaitState(1, api.StatePreCommit2).Attempts
	_, err := h.miner.Try("sealing", "abort", attempts[len(attempts)-1].Call.String())
	expectText(t, fmt.Sprint(err), "has not stopped it yet")
	if !busy() {
		t.Error("the worker counts as idle while its PC2 runs")
	}
	h.gate.Open()
	expectAttempts(t, h.miner.AwaitState(1, api.StateFailed), "AP stock done", "PC1 stock done", "PC2 stock aborted")
	rig.Eventually(t, "the worker counts as idle", func() bool { return !busy() })
}
