//go:build ffi

package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

// failsWith checks that a command's standard output is one JSON error, beside the usual line and status.
func (s shell) failsWith(code cli.Code, line string) {
	s.t.Helper()
	got := s.try(append(strings.Fields(line), "--json")...)
	var printed struct{ Error cli.Failure }
	if err := json.Unmarshal([]byte(got.stdout), &printed); err != nil || printed.Error.Code != code || got.status != 1 || !strings.Contains(got.stderr, printed.Error.Message) {
		s.t.Errorf("%s: got %+v, want the code %s", line, got, code)
	}
}

func TestErrorsHaveCodesUnderJSON(t *testing.T) {
	c := newCluster(t)
	for _, line := range []string{"nonsense", "sectors list --nonsense", "sectors status", "sectors status x", "sectors retry 7-3"} {
		c.miner.failsWith(cli.CodeUsage, line)
	}
	c.miner.failsWith(cli.CodeNotRunning, "info")
	c.miner.failsWith(cli.CodeNotRunning, "wait-api --timeout 1ms")
	c.workerShell("box").failsWith(cli.CodeNotRunning, "wait-api --timeout 1ms")
	c.configure("box", "colour = 1")
	c.workerShell("box").failsWith(cli.CodeSettings, "config show")
	c.miner.failsWith(cli.CodeFailed, "database accept")

	c.startMiner()
	c.miner.ok("sectors", "pledge")
	as := func(token string) shell {
		return c.miner.with("MINER_API_INFO=" + api.Endpoint{Address: c.endpoint.Address, Token: token}.String())
	}
	as(forgedToken(t)).failsWith(cli.CodeUnauthorized, "wait-api --timeout 0")
	as(c.token("read")).failsWith(cli.CodeUnauthorized, "sectors retry 1")
	c.miner.failsWith(cli.CodeNoSector, "sectors status 9")
	c.miner.failsWith(cli.CodeNoPiece, "pieces status 9")
	c.miner.failsWith(cli.CodeNoWorker, "sealing cordon nobody")
	c.miner.failsWith(cli.CodeNoWorker, "sealing tasks enable PC1 --all")
	c.miner.failsWith(cli.CodeRefused, "sectors retry 1")
	c.miner.with("MINER_API_INFO="+serveStock(t, &api.Miner{}, "MinerInfo").endpoint.String()).failsWith(cli.CodeUnsupported, "info")

	waiting := c.miner.start("a wait", "sectors", "pledge", "--wait", "--json")
	waiting.awaitLog("sector 2: ")
	waiting.stop(syscall.SIGINT)
	waiting.awaitLog(`{"Error":{"Code":"interrupted"`)

	c.daemon.stop(syscall.SIGKILL)
	c.miner.failsWith(cli.CodeUnreachable, "info")
	as(c.endpoint.Token).failsWith(cli.CodeUnreachable, "wait-api --timeout 1ms")
}

func TestACommandOnSeveralSectorsGoesPastOneThatFails(t *testing.T) {
	c := startCluster(t)
	c.miner.ok("sectors", "pledge", "--count", "5")
	if got := c.miner.ok("sectors", "remove", "1"); got != "Removed sector 1.\n" {
		t.Errorf("for one sector, got %q", got)
	}

	got := c.miner.try("sectors", "remove", "1-2,4", "--json")
	var outcomes []struct {
		Number int
		Result struct{ Done string }
		Error  struct{ Code cli.Code }
	}
	must(t, json.Unmarshal([]byte(got.stdout), &outcomes)) // which refuses a second value
	if want := "[{1 {} {no_such_sector}} {2 {Removed sector 2.} {}} {4 {Removed sector 4.} {}}]"; fmt.Sprint(outcomes) != want || got.status != 1 {
		t.Errorf("got %+v", got)
	}
	if !strings.HasSuffix(got.stderr, `{"Error":{"Code":"some_failed","Message":"it failed for 1 of 3 sectors"}}`+"\n") {
		t.Errorf("standard error is %q", got.stderr)
	}
	c.miner.shows("sectors status 3 5", "Sector 3", "Sector 5")
	if alone := view[[]struct{ Result api.Sector }](c.miner, "sectors", "status", "3-3"); len(alone) != 1 || alone[0].Result.Number != 3 {
		t.Errorf("for a range of one, got %+v", alone)
	}

	reader := c.miner.with("MINER_API_INFO=" + api.Endpoint{Address: c.endpoint.Address, Token: c.token("read")}.String())
	reader.refuses("stopped at sector 3: missing permission", "sectors", "retry", "3,5")
}

func TestSeveralSectorsAllBeginBeforeAnyIsWaitedFor(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	c.startWorker("box", gate.on("PC1"), "--ignore-resources")
	c.miner.ok("sectors", "pledge", "--count", "2", "--seed", "later")
	for range 2 {
		gate.next()
	}
	jobs, err := c.api.WorkerJobs(t.Context())
	must(t, err)
	for _, running := range jobs {
		for _, job := range running {
			must(t, c.api.SealingAbort(t.Context(), job.ID))
		}
	}
	c.awaitState(1, api.StateFailed)
	c.awaitState(2, api.StateFailed)

	retry := c.miner.start("retry", "sectors", "retry", c.miner.ok("sectors", "list", "--state", "Failed", "--numbers"), "--wait")
	first, second := gate.next(), gate.next()
	first.pass()
	second.pass()
	if status := retry.wait(); status != 0 {
		t.Errorf("got status %d", status)
	}
	expectIn(t, retry.output(), "sector 1: WaitSeed", "sector 2: WaitSeed")
}

func TestSectorsAreListedByFilters(t *testing.T) {
	c := startCluster(t)
	c.file("data", 100)
	c.miner.ok("sectors", "seal", "data")
	c.miner.ok("sectors", "pledge", "--count", "3")
	for filters, want := range map[string]string{
		"":                               "[1 2 3 4]",
		"2,4-9":                          "[2 4]",
		"--empty 1-3":                    "[2 3]",
		"--empty=false":                  "[1]",
		"--state sealed,addpiece 1":      "[1]",
		"--state Failed":                 "[]",
		"--not-state AddPiece 1":         "[]",
		"--worker nobody":                "[]",
		"--out-of-reach":                 "[]",
		"--not-state Sealed --empty 4-5": "[4]",
	} {
		if got := view[[]int](c.miner, strings.Fields("sectors list --numbers "+filters)...); fmt.Sprint(got) != want {
			t.Errorf("%q: got %v, want %s", filters, got, want)
		}
	}
	c.miner.refuses("is none of AddPiece", "sectors", "list", "--state", "done")
	c.miner.refuses("--state is empty", "sectors", "list", "--state", "")

	info := view[struct {
		Actor   string
		Sectors map[string]int
		Chain   *api.ChainStatus
	}](c.miner, "info")
	if info.Actor != "f01000" || info.Sectors["AddPiece"]+info.Sectors["PreCommit1"] != 4 || info.Chain != nil {
		t.Errorf("got %+v", info)
	}
}

func TestTheLogsLevelIsSetWhileADaemonRuns(t *testing.T) {
	c := startCluster(t)
	c.miner.shows("log list", "miner")
	c.miner.refuses("use debug, info", "log", "set-level", "loud")
	c.miner.refuses(`no subsystem "mine"`, "log", "set-level", "--system", "mine", "debug")
	c.miner.ok("log", "set-level", "ERROR")
	quiet := c.startWorker("quiet")
	c.awaitWorkers("quiet")
	c.miner.ok("log", "set-level", "--system", "miner", "info")
	c.startWorker("heard")
	c.daemon.awaitLog(`"heard"`)
	if strings.Contains(c.daemon.output(), `"quiet"`) {
		t.Error("the miner logged a worker at the level error")
	}
	quiet.shows("log set-level --system worker warn", "warn for worker")
}
