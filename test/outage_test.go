//go:build ffi

package test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// hangPath makes each read of a path's sectorstore.json and watermark hang, as on a dead mount, until mend is called.
func (c *cluster) hangPath(dir string) (mend func()) {
	names, err := filepath.Glob(c.path(dir, "*.json"))
	must(c.t, err)
	for _, name := range names {
		must(c.t, errors.Join(os.Rename(name, name+".kept"), syscall.Mkfifo(name, 0o644)))
	}
	return func() {
		for _, name := range names {
			writer, err := os.OpenFile(name, os.O_RDWR, 0)
			must(c.t, errors.Join(err, os.Rename(name+".kept", name), writer.Close()))
		}
	}
}

func (c *cluster) awaitPathHealth(id string, healthy int) {
	c.t.Helper()
	want, token := fmt.Sprintf("sealyard_path_healthy{path=%q} %d\n", id, healthy), c.token("read")
	c.eventually(want, func() bool {
		_, metrics := request(c.t, c.endpoint, token, http.MethodGet, "/debug/metrics", "")
		return strings.Contains(metrics, want)
	})
}

func TestBothDaemonsStartAndWorkBesideLostPaths(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box")
	ids := map[string]string{}
	for dir, daemon := range map[string]shell{"hung-pool": c.miner, "unmounted-pool": c.miner, "hung-scratch": box.shell, "unmounted-scratch": box.shell} {
		daemon.ok("storage", "attach", "--init", "--seal", "--store", "--weight", "1000", dir)
		ids[dir] = c.pathID(dir)
	}
	box.stop(syscall.SIGTERM)
	c.daemon.stop(syscall.SIGTERM)
	mendPool, mendScratch := c.hangPath("hung-pool"), c.hangPath("hung-scratch")
	for _, dir := range []string{"unmounted-pool", "unmounted-scratch"} {
		must(t, os.Rename(c.path(dir), c.path(dir+".away")))
	}

	c.startMiner()
	box = c.startWorker("box")
	c.pledge("1")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
	expectList(t, c.filesOf(1), "box/cache", "box/sealed", "box/unsealed")
	c.miner.shows("storage list", "has not answered", "not mounted")
	expectIn(t, box.output(), "a path is lost")
	for _, id := range ids {
		c.awaitPathHealth(id, 0)
		expectIn(t, c.daemon.output(), `a path is failing	{"path": "`+id)
	}

	mendPool()
	mendScratch()
	for _, dir := range []string{"unmounted-pool", "unmounted-scratch"} {
		must(t, os.Rename(c.path(dir+".away"), c.path(dir)))
	}
	for _, id := range ids {
		c.awaitPathHealth(id, 1)
	}
	box.awaitLog("a path is back in service")
}

func TestATaskThatEndsDuringAnUnmountStillCounts(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", "--no-local-storage", "--precommit2=false",
		`--executor=PC1=`+quote(binary("worker"))+` execute && mv `+quote(c.path("scratch"))+` `+quote(c.path("unmounted")))
	box.ok("storage", "attach", "--init", "--seal", "scratch")
	c.pledge("1")
	box.awaitLog("a finished task waits for its path")
	must(t, os.Rename(c.path("unmounted"), c.path("scratch")))
	box.ok("tasks", "enable", "PC2")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
}

func TestAPathThatLotusWroteWorksAndItsSlipsAreNamed(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", "--no-local-storage")
	must(t, os.Mkdir(c.path("scratch"), 0o755))
	must(t, os.WriteFile(c.path("scratch", "sectorstore.json"), []byte(`{"ID": "rack 1 nvme 0", "Weight": 10, "CanSeal": true,
		"DenyType": ["update"]}`), 0o644))
	const slip = `line 2: "DenyType" is not a setting, and has no effect: did you mean DenyTypes?`
	expectIn(t, box.try("storage", "attach", "scratch").stderr, slip)
	box.stop(syscall.SIGTERM)
	box = c.startWorker("box", "--no-local-storage")
	expectIn(t, box.output(), slip)
	c.pledge("1")
	c.awaitState(1, api.StateWaitSeed)
	expectList(t, c.filesOf(1), "scratch/cache", "scratch/sealed", "scratch/unsealed")
	expectList(t, []string{string(view[[]storiface.StoragePath](box.shell, "storage", "list")[0].ID)}, "rack 1 nvme 0")
}

func TestTasksThatFailDuringAnUnmountDoNotFailTheirSector(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	box := c.startWorker("box", "--no-local-storage", gate.on("PC1"))
	box.ok("storage", "attach", "--init", "--seal", "scratch")
	c.pledge("1")
	for range 3 {
		task := gate.next()
		must(t, os.Rename(c.path("scratch"), c.path("unmounted")))
		before := len(c.awaitState(1, api.StatePreCommit1).Attempts)
		task.fail("no such file")
		c.await(1, "the attempt's end", func(s api.Sector) bool { return s.Attempts[before-1].Outcome == api.OutcomeFailed })
		must(t, os.Rename(c.path("unmounted"), c.path("scratch")))
	}
	gate.next().pass()
	c.awaitState(1, api.StateWaitSeed)
}
