//go:build ffi

package test

import (
	"database/sql"
	"os"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	_ "modernc.org/sqlite"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/plan"
	"github.com/sealyard/sealyard/storiface"
)

func (c *cluster) profileOf(name string) api.WorkerProfile {
	c.t.Helper()
	profiles, err := c.api.WorkerProfiles(c.t.Context())
	must(c.t, err)
	for _, profile := range profiles {
		if profile.Name == name {
			return profile
		}
	}
	c.t.Fatalf("%s is not among %+v", name, profiles)
	return api.WorkerProfile{}
}

// awaitStoredSpeed reads the database, since nothing else tells when the miner has saved a speed.
func (c *cluster) awaitStoredSpeed(task storiface.TaskType) {
	c.t.Helper()
	db, err := sql.Open("sqlite", "file:"+c.path("miner", "miner.db")+"?mode=ro")
	must(c.t, err)
	defer db.Close()
	c.eventually("a stored speed", func() bool {
		var found bool
		err := db.QueryRowContext(c.t.Context(), `SELECT count(*) > 0 FROM speeds WHERE instr(tasks, $1)`, string(task)).Scan(&found)
		return err == nil && found
	})
}

func TestLearnedSpeedsOutliveAKilledMiner(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box")
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
	c.awaitStoredSpeed(storiface.TTPreCommit2)
	before := c.profileOf("box").Durations
	if before[storiface.TTPreCommit1] == 0 {
		t.Fatalf("PC1 was not timed: %v", before)
	}

	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	c.awaitWorkers("Worker box")
	if diff := cmp.Diff(before, c.profileOf("box").Durations); diff != "" {
		t.Error(diff)
	}
}

func TestALiveClusterIsPlanned(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", "PC1_MAX_CONCURRENT=1")
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
	c.miner.shows("plan --from-cluster", "name = 'box'", "MAX_CONCURRENT = '1'", "assumed: C1, C2, FIN.")

	report := view[plan.Report](c.miner, "plan", "--from-cluster", "fleet.toml", "--sectors", "5", "--svg", "fleet.svg")
	if report.Sealed != 5 || report.Bottleneck == "" || len(report.OneMore) == 0 {
		t.Errorf("got %+v", report)
	}
	picture, err := os.ReadFile(c.path("fleet.svg"))
	must(t, err)
	expectIn(t, string(picture), "<svg", "box-1")

	c.daemon.stop(syscall.SIGTERM)
	c.miner.shows("plan fleet.toml", "5 sectors in", "Per day", "Bottleneck", "MEAN USE", "ONE MORE")
	c.miner.refuses("the fleet file itself", "plan", "fleet.toml", "--svg", "fleet.toml")
}

func TestATaskThatFitsNoWorkerIsFlagged(t *testing.T) {
	c := startCluster(t)
	c.startWorker("small", "PC1_2K_MIN_MEMORY=64TiB", "PC1_2K_MAX_MEMORY=64TiB")
	c.pledge("1")
	c.awaitReason(1, api.StatePreCommit1, "memory")
	c.miner.shows("sectors list", "fits no known worker")
	c.miner.shows("sealing why 1", "fits no known worker", "small: memory: needs 64 TiB")

	c.startWorker("large")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "PC1 large done")
}
