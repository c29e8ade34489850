//go:build ffi

package test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
)

func TestABadSubmissionChangesNothing(t *testing.T) {
	c := startCluster(t)
	c.file("good", 1100)
	c.file("large", 2033)
	c.file("empty", 0)
	must(t, syscall.Mkfifo(c.path("pipe"), 0o600))
	c.miner.ok("sectors", "pledge", "--number", "5")

	for line, cause := range map[string]string{
		"seal large":                  "2032",
		"seal good good":              "does not fit",
		"seal good empty":             "empty is empty",
		"seal missing":                "missing does not exist",
		"seal .":                      "is a directory",
		"seal pipe":                   "not a regular file",
		"seal":                        "missing argument",
		"seal good --ticket abcd":     "ticket",
		"seal good --ticket later":    "ticket",
		"seal good --ticket=":         "--ticket is empty",
		"seal good --seed xyz":        "seed",
		"seal good --number 5":        "5",
		"seal good --proof V2":        "V1 or V1_1",
		"pledge --number 4 --count 2": "5",
		"pledge --count 0":            "--count",
		"pledge --count 999999999999": "",
		"pledge --number -1":          "--number",
		"pledge good":                 "unexpected argument",
		"pledge --cuont 2":            "unknown flag --cuont",
		"pledg":                       "unknown command",
		"status 6":                    "6",
		"status six":                  "not a sector number",
		"remove 6":                    "6",
		"retry 5":                     "5",
	} {
		c.miner.refuses(cause, append([]string{"sectors"}, strings.Fields(line)...)...)
	}
	if sectors := view[[]api.Sector](c.miner, "sectors", "list"); len(sectors) != 1 {
		t.Errorf("got %+v, want only the first sector", sectors)
	}
	if next := c.miner.ok("sectors", "pledge"); next != "6\n" {
		t.Errorf("the next number is %q", next)
	}
}

func TestLargeSectorsGetNothingMadeUp(t *testing.T) {
	c := startCluster(t, "--sector-size", "32 gib", "--actor", "T01234")
	c.miner.refuses("ticket", "sectors", "pledge")
	c.miner.refuses("seed", "sectors", "pledge", "--ticket", someTicket)
	c.miner.refuses("8MiB", "params", "generate", "32GiB")
	for _, line := range []string{"sectors list", "sealing jobs", "machines list"} {
		if got := c.miner.ok(strings.Fields(line + " --json")...); got != "[]\n" {
			t.Errorf("%s printed %q", line, got)
		}
	}

	c.miner.ok("sectors", "pledge", "--ticket", someTicket, "--seed", "later")
	c.miner.ok("stop")
	c.miner.refuses("no miner is running", "sectors", "list")
	c.miner.refuses("32", "run", "--listen", c.anyPort, "--sector-size", "2KiB")
	c.miner.refuses("1234", "run", "--listen", c.anyPort, "--actor", "f01000")
}

func TestADaemonThatCannotStartCreatesNothing(t *testing.T) {
	c := startCluster(t)
	taken := c.listen().Addr().String()
	miner, worker := c.miner.with("SEALYARD_MINER_PATH="+c.path("new")), c.workerShell("new")
	forged := api.Endpoint{Address: c.endpoint.Address, Token: forgedToken(t)}
	reader := api.Endpoint{Address: c.endpoint.Address, Token: c.token("read")}

	miner.refuses("in use", "run", "--listen", taken)
	miner.refuses("not a sector size", "run", "--listen", c.anyPort, "--sector-size", "4KiB")
	miner.refuses("f01000", "run", "--listen", c.anyPort, "--actor", "f1abc")
	worker.refuses("in use", "run", "--listen", taken)
	worker.refuses("PC9", "run", "--listen", c.anyPort, "--task-timeout", "PC9=1h")
	worker.with("PC1_MIN_MEMORY=lots").refuses("PC1_MIN_MEMORY", "run", "--listen", c.anyPort)
	worker.with("MINER_API_INFO=nonsense").refuses("MINER_API_INFO", "run", "--listen", c.anyPort)
	worker.with("MINER_API_INFO="+forged.String()).refuses("token", "run", "--listen", c.anyPort)
	worker.with("MINER_API_INFO="+reader.String()).refuses("--perm worker", "run", "--listen", c.anyPort)
	if _, err := os.Stat(c.path("new")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a repo was created: %v", err)
	}

	c.miner.with("MINER_API_INFO="+forged.String()).refuses("token", "sectors", "list")
	c.miner.with("MINER_API_INFO="+reader.String()).refuses("permission", "sectors", "pledge")
	c.miner.refuses("already running", "run", "--listen", c.anyPort)
	c.startWorker("box").refuses("already running", "run", "--listen", c.anyPort)
}

func TestAPeersTextCannotSteerTheTerminal(t *testing.T) {
	c := startCluster(t)
	gate := newGate(t)
	c.startWorker("box", "--name=box\x1b[2J", gate.on("AP"))
	c.file("name\x1b[2J", 10)
	c.miner.ok("sectors", "seal", "name\x1b[2J")
	gate.next().fail("error\x1b[2J")
	gate.next()
	for _, line := range []string{"sealing workers", "sealing jobs", "sectors status 1", "sectors list", "machines list"} {
		if shown := c.miner.ok(strings.Fields(line)...); strings.Contains(shown, "\x1b") || !strings.Contains(shown, "box") {
			t.Errorf("%s printed %q", line, shown)
		}
	}
}
