package interop

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/lotus/build"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

func TestOurWorkerAdmitsNoMoreThanItHasAfterARestartOfLotus(t *testing.T) {
	host, err := hardware.ReadHost()
	rig.Must(t, err)
	overHalf := host.MemPhysical/2 + 1
	for limit, settings := range map[string][]string{
		"PC1_MAX_CONCURRENT=1": {"PC1_2K_MAX_CONCURRENT=1"},
		"of memory":            {fmt.Sprint("PC1_2K_MIN_MEMORY=", overHalf), fmt.Sprint("PC1_2K_MAX_MEMORY=", overHalf)},
	} {
		t.Run(limit, func(t *testing.T) {
			site, gate := newSite(t), rig.NewGate(t)
			first, worker := underLotus(t, site, append(settings, gate.On("PC1"))...)
			second := newSector(t, site, first.miner, 2)
			first.addData()
			second.addData()
			before := first.miner.Manager
			go func() { _, _ = before.SealPreCommit1(context.Background(), first.ref, ticket, first.pieces) }() // ends with the miner
			gate.Await()

			first.miner.Stop()
			first.miner.Start()
			worker.AwaitLog(rig.Attached(rig.Worker))
			ended := second.startPreCommit1()
			rig.Eventually(t, "the second PC1 waits or runs", func() bool {
				return gate.Arrivals() > 1 || strings.Contains(worker.Run("info", "--json"), limit+`"`)
			})
			expectRuns(t, gate, 1)

			gate.Open()
			rig.Must(t, <-ended)
			first.runPreCommit1()
			expectRuns(t, gate, 2)
		})
	}
}

// putEmptyParams writes 2KiB parameters that are well formed, and can prove nothing.
func putEmptyParams(t *testing.T, site *rig.Site) {
	const keyBytes, paramsBytes = 868, 888 // The fixed points, and then lists whose counts are zero.
	var manifest map[string]struct {
		SectorSize uint64 `json:"sector_size"`
	}
	rig.Must(t, json.Unmarshal(build.ParametersJSON(), &manifest))
	rig.Must(t, os.MkdirAll(site.Path("official-params"), 0o700))
	for name, file := range manifest {
		size := paramsBytes
		if strings.HasSuffix(name, ".vk") {
			size = keyBytes
		}
		if file.SectorSize == uint64(sectorSize) {
			rig.Must(t, os.WriteFile(site.Path("official-params", name), make([]byte, size), 0o600))
		}
	}
}

// hasWorkerFor reports whether Lotus would send a task to our worker.
func hasWorkerFor(site *rig.Site, miner *lotusminer.Miner, task sealtasks.TaskType) bool {
	for _, worker := range miner.WorkerStats(site.Context()) {
		if worker.Info.Hostname == "ours" && worker.Enabled && slices.Contains(worker.Tasks, task) {
			return true
		}
	}
	return false
}

func TestLotusIsOfferedC2OnceItsParametersAreThere(t *testing.T) {
	site, gate := newSite(t), rig.NewGate(t)
	s, worker := underLotus(t, site, gate.On("C2"), "C2_2K_BASE_MIN_MEMORY=0")
	if hasWorkerFor(site, s.miner, sealtasks.TTCommit2) || hasWorkerFor(site, s.miner, sealtasks.TTProveReplicaUpdate2) || !hasWorkerFor(site, s.miner, sealtasks.TTPreCommit1) {
		t.Fatal("without parameters, the worker should offer PC1, and neither C2 nor PR2")
	}
	expectText(t, worker.Run("tasks", "enable", "C2"), "C2")

	go func() { _, _ = s.miner.SealCommit2(t.Context(), s.ref, storiface.Commit1Out("{}")) }() // never passes the gate
	rig.Eventually(t, "C2 waits in Lotus's queue", func() bool {
		queue, err := s.miner.SchedDiag(site.Context(), false)
		rig.Must(t, err)
		return strings.Contains(fmt.Sprint(queue), string(sealtasks.TTCommit2))
	})
	putEmptyParams(t, site)
	gate.Await()
}

// With no PoSt worker that is enabled, Lotus proves by itself.
func TestLotusHasAPoStWorkerOnlyWhileItsParametersAreThere(t *testing.T) {
	for flag, task := range map[string]sealtasks.TaskType{"--windowpost": sealtasks.TTGenerateWindowPoSt, "--winningpost": sealtasks.TTGenerateWinningPoSt} {
		t.Run(flag, func(t *testing.T) {
			site := newSite(t)
			miner := lotusminer.Start(t, site, sectorSize)
			worker := site.LaunchWorker(rig.Worker, "ours", site.Address(), miner.Info(), flag)
			worker.AwaitLog("cannot run here yet")
			if workers := miner.WorkerStats(site.Context()); len(workers) != 1 {
				t.Fatalf("Lotus has %d workers, want only its own", len(workers))
			}

			putEmptyParams(t, site)
			rig.Eventually(t, "Lotus has the worker", func() bool { return hasWorkerFor(site, miner, task) })

			rig.Must(t, os.RemoveAll(site.Path("official-params")))
			rig.Eventually(t, "Lotus has disabled the worker", func() bool {
				for _, stats := range miner.WorkerStats(site.Context()) {
					if stats.Info.Hostname == "ours" {
						return !stats.Enabled
					}
				}
				return false
			})
		})
	}
}

func TestACopiedAddressIsRefusedUnderLotus(t *testing.T) {
	site := newSite(t)
	s, first := underLotus(t, site)
	copied := site.LaunchWorker(rig.Worker, "copy", site.Address(), s.miner.Info(), "--advertise="+first.Address)
	copied.AwaitLog("reached another worker at " + first.Address)
	s.addData()
	s.expectFiles("ours/unsealed")
}
