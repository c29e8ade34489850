//go:build ffi

package test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	devtools "github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/browsertest"
	"github.com/sealyard/sealyard/internal/testkit/nvmltest"
	"github.com/sealyard/sealyard/internal/tool/plan"
	"github.com/sealyard/sealyard/storiface"
)

// These tests hold the page in a browser, and the commands, to the same answers.

// A summary is the part of `miner info --json` that the overview shows too.
type summary struct {
	Workers    api.WorkerCounts
	Sealed     api.SealedHistory
	Bottleneck api.Bottleneck
}

func (c *cluster) signIn(certFiles ...string) *browsertest.Browser {
	c.t.Helper()
	b := browsertest.Open(c.t, certFiles...)
	b.Go(strings.TrimSpace(c.miner.ok("dashboard")))
	return b
}

func (c *cluster) page(name string) string { return c.endpoint.URL("/dashboard/" + name) }

func cardOf(name string) string { return fmt.Sprintf(".card[data-name=%q]", name) }

// taking is the worker's flag for a task that lasts some seconds longer than it needs.
func taking(task string, seconds float64) string {
	return fmt.Sprintf(`--executor=%s=sleep %g; exec "$SEALYARD_EXECUTOR_DEFAULT" execute`, task, seconds)
}

func TestThePageSaysWhatWaitsAndWhetherABoxIsSafeToStop(t *testing.T) {
	c := startCluster(t)
	b := c.signIn()
	c.startWorker("labels", "--precommit2=false", "--commit=false")
	c.miner.ok("sectors", "pledge", "--count", "4")
	for number := range abi.SectorNumber(4) {
		c.awaitState(number+1, api.StatePreCommit2)
	}
	b.Go(c.page("workers"))
	b.Tap(cardOf("labels") + " button.drain")
	b.Expect(cardOf("labels"), "draining", "Not safe to stop", "sector 1 (PreCommit2), sector 2 (PreCommit2)")
	c.miner.shows("sealing workers", "labels still has the files of sector 1, 2, 3, 4 (PreCommit2)")

	gate := newGate(t)
	c.startWorker("trees", "--addpiece=false", "--precommit1=false", "--ignore-resources", "PC2_MAX_CONCURRENT=2", gate.on("PC2"), c.stamp(sealCircuit))
	running := []held{gate.next(), gate.next()}
	b.Await(cardOf("trees"), "prepared")
	c.eventually("two tasks waiting, with a prepared one", func() bool {
		queue := view[[]api.QueueGroup](c.miner, "sealing", "queue")
		return strings.Contains(c.miner.ok("sealing", "jobs"), "prepared") && len(queue) == 1 && queue[0].Count == 2
	})
	b.Go(c.page(""))
	b.Expect("#waiting", "2 waiting for PC2")
	b.Expect("#waits", "PC2 waits: trees: concurrency")
	_, metrics := request(t, c.endpoint, c.endpoint.Token, http.MethodGet, "/debug/metrics", "")
	expectIn(t, metrics, `sealyard_queue_tasks{reason="concurrency",task="PC2"} 2`)

	b.Go(c.page("workers"))
	for _, task := range running {
		task.pass()
	}
	gate.next().pass()
	gate.next().pass()
	b.Expect(cardOf("labels"), "Safe to stop")
	c.miner.shows("sealing drain labels --no-wait", "labels is safe to stop")
}

// Most of the queue waits for PC1 here, although PC1 could do twice what PC2 does.
func TestThePageNamesThePlannersBottleneck(t *testing.T) {
	c := startCluster(t)
	b := c.signIn()
	b.Expect("#bottleneck", "Unknown")
	c.startWorker("labels", "--precommit2=false", "--commit=false", "PC1_MAX_CONCURRENT=4", "PC1_MAX_PARALLELISM=0", taking("PC1", 4))
	c.startWorker("trees", "--addpiece=false", "--precommit1=false", "PC2_MAX_CONCURRENT=1", taking("PC2", 2))
	c.pledge("20")
	c.eventually("a timed PC2", func() bool { return c.profileOf("trees").Durations[storiface.TTPreCommit2] > 0 })

	b.Expect("#bottleneck strong", "PC2")
	report := view[plan.Report](c.miner, "plan", "--from-cluster", "fleet.toml", "--sectors", "5", "--quick")
	if shown := view[summary](c.miner, "info").Bottleneck; report.Bottleneck != "PC2" || shown.Resource != "PC2" || shown.Detail != report.BottleneckDetail {
		t.Errorf("the plan says %s (%s), and the miner %+v", report.Bottleneck, report.BottleneckDetail, shown)
	}
}

func TestADeadWorkerStaysListedUntilItIsForgotten(t *testing.T) {
	const timeout = "--worker-timeout=3s"
	c := startCluster(t, timeout)
	b := c.signIn()
	box := c.startWorker("box", "--commit=false")
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
	c.startWorker("beside", "--commit=false") // which keeps their box alive
	c.miner.refuses("box is attached", "sealing", "forget", "box")

	b.Go(c.page("workers"))
	b.Type("input[type=search]", "bo")
	box.stop(syscall.SIGKILL)
	b.Await(cardOf("box"), "dead")
	if typed := browsertest.Eval[string](b, "document.activeElement.value"); typed != "bo" || b.Text("#link") != "live" {
		t.Errorf("the cursor is after %q, and the page is %q", typed, b.Text("#link"))
	}

	c.daemon.stop(syscall.SIGKILL)
	b.Await("#link", "the miner does not answer")
	c.startMiner(timeout)
	b.Expect(cardOf("box"), "dead", "it is not attached", "PC1 takes", "PC2 of sector 1 done")
	c.awaitWorkers("Worker beside", "Not attached: box", "dead", "PC1 takes")
	b.Go(c.page(""))
	b.Expect("#workers", "1 in trouble, of which 1 dead")
	if got, want := view[summary](c.miner, "info").Workers, (api.WorkerCounts{Known: 3, Attached: 2, Enabled: 2, InTrouble: 1, Dead: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if some, all := view[[]api.WorkerStatus](c.miner, "sealing", "workers"), view[[]api.WorkerStatus](c.miner, "sealing", "workers", "--all"); len(some) != 2 || len(all) != 3 {
		t.Errorf("the JSON has %d workers, and with --all %d", len(some), len(all))
	}
	b.Go(c.page("storage"))
	b.Expect(".paths", "its worker box is dead")
	c.miner.shows("storage list --all", "its worker box is dead")
	b.Go(c.page("timeline?period=5m"))
	b.Tap(`.row[data-key=box] .name a`)
	b.Expect("#history", "AP of sector 1", "PC1 of sector 1")

	b.Tap("button.forget")
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner(timeout)
	b.Go(c.page(""))
	b.Expect("#workers", "none in trouble")
	c.miner.shows("sealing history box", "PC1", "done")
	c.miner.refuses(`no worker is called "box"`, "sealing", "forget", "box")
	c.startWorker("box", "--commit=false")
	b.Await("#workers strong", "3")
}

func TestOnlyASectorThatIsStoredCountsAsSealed(t *testing.T) {
	c := startCluster(t)
	b := c.signIn()
	c.dropMinersPath()
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "3")
	for number := range abi.SectorNumber(3) {
		c.await(number+1, "the end of FIN", func(s api.Sector) bool {
			return slices.ContainsFunc(s.Attempts, func(a api.Attempt) bool { return a.Task == "FIN" && a.Outcome == api.OutcomeDone })
		})
	}
	expectSealed := func(count int) {
		t.Helper()
		b.Go(c.page(""))
		b.Expect("#sealed, #sectors, #month", fmt.Sprint("Sealed in 24 hours ", count), fmt.Sprint(count, " sealed"), fmt.Sprint(count, " in 30 days"))
		if history := view[summary](c.miner, "info").Sealed; history.Last24Hours != count || history.Last30Days != count {
			t.Errorf("want %d sealed, got %+v", count, history)
		}
	}
	expectSealed(0)
	b.Await("#storage", "no long-term path is in reach")

	c.miner.ok("storage", "attach", "--init", "--store", "--max-storage", "10MiB", c.path("pool"))
	for number := range abi.SectorNumber(3) {
		c.awaitState(number+1, api.StateSealed)
	}
	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	expectSealed(3)
	health, err := c.api.StorageHealth(t.Context())
	must(t, err)
	_, pace, filling := strings.Cut(health.Filling.String(), ", at ")
	if !filling {
		t.Fatalf("the pool is not filling: %+v", health)
	}
	b.Go(c.page("storage?name=pool"))
	b.Expect(".paths", "healthy", "long-term", "full in", pace)
	c.miner.shows("storage list", "full in", pace)

	c.miner.ok("sectors", "remove", "--really-do-it", "3")
	expectSealed(2)
}

func TestAnAbortOnASilentWorkerIsPendingUntilItEnds(t *testing.T) {
	c := startCluster(t)
	b, gate := c.signIn(), newGate(t)
	box := c.startWorker("a-box-with-a-long-name.rack-12.datacentre.example.org", gate.on("PC1"))
	c.pledge("1")
	gate.next()
	t.Cleanup(func() { _ = box.cmd.Process.Signal(syscall.SIGCONT) }) // or it could not be stopped
	must(t, box.cmd.Process.Signal(syscall.SIGSTOP))

	b.Go(c.page("sectors/1"))
	b.Expect("main", "running")
	b.Tap("button.abort")
	b.Expect("main table", "Abort pending")
	c.miner.shows("sealing jobs", "abort pending")
	c.miner.shows("sectors status 1", "abort pending")
	c.miner.shows("info", "1 PreCommit1")
	call := view[[]struct{ Call string }](c.miner, "sealing", "jobs")[0].Call
	c.miner.shows("sealing abort --no-wait "+call, "Abort pending: PC1 of sector 1")
	b.Go(c.page("workers"))
	b.Expect(".jobs", "PC1 1 abort pending")

	b.Go(c.page("sectors/1"))
	must(t, box.cmd.Process.Signal(syscall.SIGCONT))
	b.Expect("main .tag", "Failed", "aborted")

	// The attempt was short beside the timeline's six hours.
	b.Go(c.page("timeline"))
	b.Expect("#failures", "PC1 of sector 1 aborted")
	b.Tap("a.mark")
	b.Await("h1", "Sector 1")
}

func TestThePageHasTheCommandsWarningsAndCounts(t *testing.T) {
	c := startCluster(t)
	b, driver := c.signIn(), nvmltest.Build(t, 2)
	c.startWorker("cards", append(driver.Env(), "--no-default", "--precommit2", "--gpu-poll=200ms")...)
	b.Expect("#load, #workers", "GPUs 0 of 2", "none in trouble")

	c.startWorker("post", "--windowpost")
	driver.Lose(driver.UUIDs[0])
	b.Expect("#load, #workers", "GPUs 0 of 1", "2 in trouble")
	c.miner.shows("info", "2 in trouble")
	c.miner.shows("sealing workers", "0 of 1")
	c.miner.shows("plan --from-cluster", "gpus = 1")

	b.Go(c.page("workers"))
	for _, w := range view[[]api.WorkerStatus](c.miner, "sealing", "workers") {
		b.Await(cardOf(w.Name), w.Troubles...)
	}
	b.Expect(cardOf("cards"), driver.UUIDs[0]+" is out of service", "GPUs 0 of 1", "PC2")
	b.Expect(cardOf("post"), "it cannot run WDP", "Takes WDP")
	c.miner.shows("proving workers", "it cannot run WDP")
}

func TestASignInAndASignOutOutlastATakeover(t *testing.T) {
	c, _ := postgresCluster(t)
	c.startMiner(lease, "--shared", c.path("shared"))
	b, second := c.signIn(), c.startStandby()
	c.startWorker("box", "--commit=false", c.bothMiners(second))
	c.miner.ok("sectors", "pledge", "--seed", "later", "--wait")
	c.startWorker("lost", "--commit=false").stop(syscall.SIGKILL)
	b.Await("main", "WaitSeed")

	c.daemon.stop(syscall.SIGKILL)
	b.Expect("#link", "the miner does not answer; shown as of")
	c.follow(second)
	// Both miners have one host name here, as they would behind a floating address.
	b.Go(c.endpoint.URL("/"))
	b.Expect("main", "WaitSeed", "1 in trouble", "lost missing")
	b.Go(c.page("workers"))
	b.Tap(cardOf("box") + " button.cordon")
	b.Expect(cardOf("box"), "cordoned", "Not safe to stop")

	b.Tap("button.sign-out")
	b.Expect("main", "not signed in", "miner dashboard")
	b.Go(c.endpoint.URL("/dashboard"))
	b.Await("main", "not signed in")
}

// expectThePageUnderTLS is for a cluster that has a worker "first", and a sector in PreCommit2.
func (c *cluster) expectThePageUnderTLS(t *testing.T, cert string) {
	b, link := browsertest.Open(t, cert), strings.TrimSpace(c.miner.ok("dashboard"))
	b.Go(link)
	b.Go(link) // a used link leads on a browser that is signed in
	b.Expect("main", "PreCommit2")
	b.Go(c.endpoint.URL("/"))
	b.Tap(`nav a[href$=workers]`)
	b.Tap(cardOf("first") + " button.cordon")
	b.Expect(cardOf("first"), "cordoned")
	c.miner.ok("sealing", "drain", "first", "--no-wait")
	b.Await(cardOf("first"), "draining")

	cookies, err := chromedp.Call(b.Context(), devtools.GetCookies, devtools.GetCookiesParams{})
	must(t, err)
	if !strings.HasPrefix(link, "https://") || len(cookies.Cookies) != 1 || !cookies.Cookies[0].Secure {
		t.Errorf("the link %s has left the cookies %+v", link, cookies.Cookies)
	}
}

// A miner that has just started does not know what lies on a path until the path's worker has scanned it.
func TestABoxIsNotSafeToStopWhileItsFilesAreUnknown(t *testing.T) {
	c := startCluster(t)
	b := c.signIn()
	box := c.startWorker("box", "--precommit2=false", "--commit=false", "--no-local-storage")
	box.ok("storage", "attach", "--init", "--seal", c.path("disk"))
	c.pledge("2")
	c.awaitState(1, api.StatePreCommit2)
	c.awaitState(2, api.StatePreCommit2)
	drain := c.miner.start("drain", "sealing", "drain", "box")
	drain.awaitLog("box still has the files of sector 1, 2")

	box.stop(syscall.SIGTERM)
	c.daemon.stop(syscall.SIGKILL)
	must(t, os.Rename(c.path("disk"), c.path("unmounted")))
	c.startMiner()
	drain.awaitLog("box is not attached; waiting for it")
	c.miner.refuses("The drain is stored", "sealing", "drain", "box", "--no-wait")
	c.miner.shows("storage list --all", "Sectors   2 had files there")

	c.startWorker("box", "--precommit2=false", "--commit=false", "--no-local-storage")
	b.Go(c.page("workers"))
	b.Expect(cardOf("box"), "is not mounted", "Not safe to stop", "sector 1 (PreCommit2), sector 2 (PreCommit2)")
	c.miner.shows("sealing drain box --no-wait", "box still has the files of sector 1, 2")
	b.Go(c.page("storage?name=box"))
	b.Expect(".paths", "out of reach")
	b.Expect(".paths td.number", "2")

	c.miner.ok("sectors", "remove", "--really-do-it", "1-2")
	drain.awaitLog("box is safe to stop")
}

func TestASectorThatWaitsWithoutATaskIsInTheQueue(t *testing.T) {
	c := startCluster(t)
	b := c.signIn()
	c.startWorker("box", "--commit=false")
	c.miner.ok("sectors", "pledge", "--count", "2", "--seed", "later", "--wait")
	b.Go(c.page(""))
	b.Expect("#waiting", "no task waits", "2 sectors wait for something else")
	b.Go(c.page("queue"))
	b.Expect("main", "WaitSeed", "it needs its seed")
	c.miner.shows("sealing queue", "WaitSeed  2", "1 2", "it needs its seed")
}

func TestAFullPathIsCalledFull(t *testing.T) {
	c := startCluster(t)
	b := c.signIn()
	c.dropMinersPath()
	c.miner.ok("storage", "attach", "--init", "--store", "--max-storage", "1KiB", c.path("pool"))
	c.miner.ok("storage", "attach", "--init", "--store", "--allow-types", "unsealed", c.path("copies"))
	b.Expect("#storage", "1 KiB", "full: no room for a sector")
	c.miner.shows("info", "1 KiB of 1 KiB available on long-term paths; full: no room for a sector")
	b.Go(c.page("storage?name=pool"))
	b.Expect(".paths", "full: no room for a sector")
	c.miner.shows("storage list", "full: no room for a sector")
}

func TestAGPUThatTwoWorkersShareCountsOnce(t *testing.T) {
	c := startCluster(t)
	b, driver := c.signIn(), nvmltest.Build(t, 2)
	c.startWorker("trees", append(driver.Env(), "--no-default", "--precommit2")...)
	c.startWorker("beside", append(driver.Env(), "--no-default", "--precommit2")...)
	b.Expect("#load, #workers", "GPUs 0 of 2", "Workers 3")
}
