//go:build ffi

package test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// startTroubledCluster has sector 1 failed in PC2, and sector 2 waiting behind a cordon.
func startTroubledCluster(t *testing.T) (*cluster, worker) {
	c := startCluster(t)
	c.startWorker("first", "--precommit2=false")
	box := c.startWorker("second", "--addpiece=false", "--precommit1=false", `--executor=PC2=echo "<b>out of luck</b>" >&2; exit 9`)
	c.miner.ok("sectors", "pledge")
	c.awaitState(1, api.StateFailed)
	c.miner.ok("sealing", "cordon", "first")
	c.miner.ok("sectors", "pledge")
	c.awaitReason(2, api.StateAddPiece, "cordoned")
	return c, box
}

func TestMetricsDashboardAndLogTellOfTrouble(t *testing.T) {
	c, box := startTroubledCluster(t)

	_, ofMiner := request(t, c.endpoint, c.token("read"), http.MethodGet, "/debug/metrics", "")
	expectIn(t, ofMiner, `sealyard_sectors{state="Failed"} 1`, `sealyard_queue_tasks{reason=`, `sealyard_worker_cordoned{worker="first"} 1`,
		`sealyard_attempt_duration_seconds_count{outcome="failed",task="PC2"} 3`, `sealyard_attempt_wait_seconds_count{task="PC1"} 1`,
		`sealyard_worker_capacity{resource="threads",worker="second"}`, `sealyard_path_available_bytes{`)
	endpoint, err := repo.Endpoint(box.repo)
	must(t, err)
	_, ofWorker := request(t, endpoint, c.token("read"), http.MethodGet, "/debug/metrics", "")
	expectIn(t, ofWorker, `sealyard_call_duration_seconds_count{outcome="failed",task="PC2"} 3`)
	if !regexp.MustCompile(`sealyard_transfer_bytes_total\{direction="in"\} [1-9]`).MatchString(ofWorker) {
		t.Errorf("no fetch was counted:\n%s", ofWorker)
	}
	expectAlertsToUseOnly(t, ofMiner)

	c.miner.shows("sectors log 1", "PC2 on second", "\n<b>out of luck</b>\n")
	c.miner.refuses("no attempt of sector 2 has failed", "sectors", "log", "2")

	jar, _ := cookiejar.New(nil)
	browser := http.Client{Jar: jar}
	page := func(response *http.Response, err error) string {
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}
	expectIn(t, page(browser.Get(strings.TrimSpace(c.miner.ok("dashboard")))), "1 failed", "cordoned")
	expectIn(t, page(browser.Get(c.endpoint.URL("/dashboard/timeline"))), "PC1 of sector 1: done")
	expectIn(t, page(browser.Get(c.endpoint.URL("/dashboard/workers"))), "Scratch", "second")
	expectIn(t, page(browser.Get(c.endpoint.URL("/dashboard/sectors/1"))), "&lt;b&gt;out of luck")
	page(browser.PostForm(c.endpoint.URL("/dashboard/do/uncordon"), url.Values{"target": {"first"}}))
	c.awaitState(2, api.StatePreCommit2)
}

// expectAlertsToUseOnly catches a metric that was renamed, whose alert would never fire again.
func expectAlertsToUseOnly(t *testing.T, served string) {
	rules, err := os.ReadFile("../examples/prometheus/alerts.yml")
	must(t, err)
	for _, name := range regexp.MustCompile(`sealyard_\w+`).FindAllString(string(rules), -1) {
		hasNoGPU := name == "sealyard_gpu_healthy"
		if !hasNoGPU && !strings.Contains(served, "\n"+name+"{") {
			expectIn(t, served, "\n"+name+" ")
		}
	}
}
