package interop

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/filecoin-project/lotus/storage/sealer"
	"github.com/filecoin-project/lotus/storage/sealer/sealtasks"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/lotusminer"
	"github.com/sealyard/sealyard/peer/rig"
)

func pathID(t *testing.T, site *rig.Site, repo string) string {
	t.Helper()
	content, err := os.ReadFile(site.Path(repo, "sectorstore.json"))
	rig.Must(t, err)
	var path storiface.LocalStorageMeta
	rig.Must(t, json.Unmarshal(content, &path))
	return string(path.ID)
}

func TestLotusMinersCommandsWorkOnOurMiner(t *testing.T) {
	site, gate := newSite(t), rig.NewGate(t)
	miner := site.StartMiner()
	site.StartWorker(rig.Worker, "ours", miner.Info("worker"), "--precommit2=false", gate.On("PC1"))
	stock := site.Shell(rig.LotusMiner).With("LOTUS_MINER_PATH=" + site.Path(miner.Name))
	data := submit(site, miner)
	gate.Await()

	expectText(t, stock.Run("sealing", "workers"), "host ours", "PC1(1)", "CPU:", "RAM:")
	expectText(t, stock.Run("storage", "list"), pathID(t, site, "ours"), pathID(t, site, miner.Name), "Unsealed: 1", "Use: Seal", "Use: Store")
	expectText(t, stock.Run("sealing", "data-cid", "data"), lotusPiece(t, data).PieceCID.String())
	byVariable := site.Shell(rig.LotusMiner).With(miner.Info("admin"))
	expectText(t, byVariable.Run("storage", "find", "1"), pathID(t, site, "ours"))

	jobs := stock.Run("sealing", "jobs")
	running := regexp.MustCompile(`(?m)^(\w{8}) +1 +\w{8} +ours +PC1 +running`).FindStringSubmatch(jobs)
	if running == nil {
		t.Fatalf("PC1 is missing from:\n%s", jobs)
	}
	stock.Run("sealing", "abort", running[1])
	aborted := miner.AwaitState(1, api.StateFailed)
	expectAttempts(t, aborted, "AP ours done", "PC1 ours aborted")

	gate.Open()
	miner.Run("sectors", "retry", "1")
	miner.AwaitState(1, api.StatePreCommit2) // for which there is no worker
	var diagnosis struct{ SchedInfo sealer.SchedDiagInfo }
	rig.Eventually(t, "sched-diag shows PC2", func() bool {
		rig.Must(t, json.Unmarshal([]byte(stock.Run("sealing", "sched-diag", "--force-sched")), &diagnosis))
		return slices.ContainsFunc(diagnosis.SchedInfo.Requests, func(r sealer.SchedDiagRequestInfo) bool {
			return r.TaskType == sealtasks.TTPreCommit2 && r.Sector.Number == 1
		})
	})
	stock.Run("sealing", "abort", "--sched", diagnosis.SchedInfo.Requests[0].SchedId.String())
	miner.AwaitState(1, api.StateFailed)
}

func TestLotusWorkersCommandsWorkOnOurWorker(t *testing.T) {
	for name, startMiner := range map[string]func(*testing.T, *rig.Site) string{
		"under our miner": func(_ *testing.T, site *rig.Site) string { return site.StartMiner().Info("worker") },
		"under Lotus":     func(t *testing.T, site *rig.Site) string { return lotusminer.Start(t, site, sectorSize).Info() },
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t)
			ours := site.StartWorker(rig.Worker, "ours", startMiner(t, site), "--no-default", "--precommit1")
			stock := site.Shell(rig.LotusWorker).With("LOTUS_WORKER_PATH=" + site.Path(ours.Name))
			expectText(t, stock.Run("info"), "Worker version:  1.7.0", "Enabled: true", "Hostname: ours", "PC1", pathID(t, site, ours.Name))

			stock.Run("tasks", "disable", "PC1")
			stock.Run("tasks", "enable", "PC2")
			tasks := regexp.MustCompile(`PC[12]`).FindAllString(stock.Run("info"), -1)
			expectList(t, tasks, "PC2")
			stock.Run("tasks", "enable", "--all")
			expectText(t, stock.Run("info"), "AP", "PC1", "UNS")

			stock.Run("storage", "attach", "--init", "--seal", site.Path("scratch"))
			expectText(t, ours.Run("info"), site.Path("scratch"))
			stock.Run("storage", "redeclare", "--all")
			stock.Run("stop")
			rig.Eventually(t, "our worker has stopped", func() bool { return !ours.Running() })
		})
	}
}
