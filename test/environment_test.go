//go:build ffi

package test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
)

func TestTheLibrarysVariablesAreCleanedOrRefused(t *testing.T) {
	c := startCluster(t)
	for _, program := range []shell{c.workerShell("box"), c.miner.with("SEALYARD_MINER_PATH=" + c.path("second"))} {
		program.with("FIL_PROOFS_USE_MULTICORE_SDR=enabled").refuses("FIL_PROOFS_USE_MULTICORE_SDR", "run", "--listen", c.anyPort)
	}
	if got := c.workerShell("box").with("FIL_PROOFS_VERIFY_CACHE=2").try("doctor"); got.status != 1 || !strings.Contains(got.stdout, "FIL_PROOFS_VERIFY_CACHE") {
		t.Errorf("the doctor gave %+v", got)
	}
}

func TestASectorSealsUnderAnEnvironmentFileFromWindows(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", "--pc1-engine=library", "--pc1-passes=1",
		"FIL_PROOFS_USE_MULTICORE_SDR=0\r", "FIL_PROOFS_VERIFY_CACHE=\r", "FIL_PROOFS_SDR_PARENTS_CACHE_SIZE=\"2048\" \r")
	c.miner.ok("sectors", "pledge")
	sector := c.await(1, "its replica", func(s api.Sector) bool { return s.CommR != "" })
	expectAttempts(t, sector, "PC1 box done", "PC2 box done")
}

func TestNamesReachBothLogsEscaped(t *testing.T) {
	c := startCluster(t)
	box := c.startWorker("box", "--name=b\u202eox\u009b2J")
	c.daemon.awaitLog("worker attached")
	for _, log := range []string{c.daemon.output(), box.output()} {
		expectIn(t, log, `b\u202eox\u009b2J`)
		if strings.ContainsAny(log, "\u202e\u009b") {
			t.Errorf("the log has the name as it is: %q", log)
		}
	}
}

func TestDoctorAndFetchGoByTheWorkersTasks(t *testing.T) {
	c := startCluster(t)
	gateway := httptest.NewServer(http.NotFoundHandler())
	defer gateway.Close()
	box := c.workerShell("box").with("IPFS_GATEWAY=" + gateway.URL + "/")
	expectWindowOnly := func(args ...string) {
		t.Helper()
		if got := box.try(args...); got.status != 1 || !strings.Contains(got.stdout+got.stderr, "Window PoSt proving parameters") || strings.Contains(got.stdout, "C2 cannot") {
			t.Errorf("%q gave %+v", args, got)
		}
	}
	box.shows("doctor", "C2 cannot run", "PR2 cannot run")
	box.shows("params fetch --no-default --precommit1", "None of the worker's tasks")
	expectWindowOnly("doctor", "--windowpost")
	expectWindowOnly("params", "fetch", "--windowpost")

	c.startWorker("box", "--windowpost")
	expectWindowOnly("doctor")
	expectWindowOnly("params", "fetch")
}
