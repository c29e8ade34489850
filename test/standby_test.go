//go:build ffi

package test

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/testkit/pgtest"
)

// lease is short enough to wait for, and long enough for a loaded machine to renew.
const lease = "--db-lease=5s"

// postgresCluster starts nothing but a database, which its miners find through their variable.
func postgresCluster(t *testing.T) (*cluster, *pgtest.Server) {
	c, server := newCluster(t), pgtest.New(t)
	c.miner = c.miner.with("SEALYARD_DB=" + server.Database(t))
	return c, server
}

// A standby is a second miner, with a repo of its own.
type standby struct {
	*process
	shell    shell
	repo     string
	endpoint api.Endpoint
}

// startStandby gives it a new repo, and tells it nothing of the first miner's directories.
func (c *cluster) startStandby(flags ...string) standby {
	c.t.Helper()
	port := c.listen()
	must(c.t, port.Close())
	s := standby{repo: c.path("standby"), endpoint: api.EndpointAt(port.Addr().String(), "")}
	s.shell = c.miner.with("SEALYARD_MINER_PATH=" + s.repo)
	s.process = s.shell.start("standby", append([]string{"run", "--listen", s.endpoint.Host(), "--heartbeat", heartbeat.String()}, flags...)...)
	s.awaitLog("standing by")
	return s
}

// follow waits for a standby to take over, and sends the cluster's commands to it.
func (c *cluster) follow(s standby) {
	c.t.Helper()
	s.awaitLog("listening")
	var err error
	c.endpoint, err = repo.Endpoint(s.repo)
	must(c.t, err)
	var hangUp func()
	c.api, hangUp = api.DialMiner(c.endpoint)
	c.t.Cleanup(hangUp)
	c.miner, c.daemon = s.shell, s.process
}

// bothMiners is a worker's variable that names the standby first.
func (c *cluster) bothMiners(s standby) string {
	token := c.token("read", "worker")
	return "MINER_API_INFO=" + token + ":" + s.endpoint.Address + "," + token + ":" + c.endpoint.Address
}

func expectHealth(t *testing.T, miner api.Endpoint, check string, want int) {
	t.Helper()
	response, err := (&http.Client{Transport: api.Transport(), Timeout: patience}).Get(miner.URL("/health/" + check))
	must(t, err)
	if must(t, response.Body.Close()); response.StatusCode != want {
		t.Errorf("%s: got %s, want %d", check, response.Status, want)
	}
}

func TestAStandbyTakesOverARunningTask(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			c, _ := postgresCluster(t)
			c.startMiner(lease, "--shared", c.path("shared"))
			c.miner.ok("storage", "attach", "--init", "--store", c.path("pool"))
			second := c.startStandby()
			expectHealth(t, second.endpoint, "livez", http.StatusOK)
			expectHealth(t, second.endpoint, "readyz", http.StatusServiceUnavailable)

			gate := newGate(t)
			box := c.startWorker("box", gate.on("PC1"), c.bothMiners(second))
			content := c.file("data", 1000)
			c.miner.ok("sectors", "seal", "data", "--seed", "later")
			task := gate.next()
			c.awaitWorkers("1 PC1")

			first, firstShell, firstEndpoint := c.daemon, c.miner, c.endpoint
			t.Cleanup(func() { _ = first.cmd.Process.Signal(syscall.SIGCONT) }) // or it could not be stopped
			must(t, first.cmd.Process.Signal(signal))
			c.follow(second)
			box.awaitLog("attached to the miner")
			c.awaitWorkers("1 PC1")
			c.miner.shows("storage list", c.path("shared"), c.path("pool"))

			if signal == syscall.SIGSTOP {
				// This request waits in the frozen miner's socket.
				remove := firstShell.start("remove", "sectors", "remove", "1")
				must(t, first.cmd.Process.Signal(syscall.SIGCONT))
				if remove.wait() == 0 {
					t.Error("the deposed miner removed a sector")
				}
				first.awaitLog("stepped down")
				first.awaitLog("standing by")
				expectHealth(t, firstEndpoint, "readyz", http.StatusServiceUnavailable)
			}

			task.pass()
			expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
			gate.expectArrivals(1)
			// With its only worker gone, the data can come only from the first miner's staged copy.
			box.stop(syscall.SIGTERM)
			if c.miner.ok("sectors", "read", "1") != string(content) {
				t.Error("the file came back changed")
			}

			if signal == syscall.SIGSTOP {
				c.miner.ok("stop")
				first.awaitLog("listening")
				firstShell.shows("sectors list", "WaitSeed")
			}
			if strings.Contains(first.output()+second.output(), pgtest.Password) {
				t.Error("the password is in a log")
			}
		})
	}
}

func TestTheMinerComesBackAfterAnOutageOfPostgreSQL(t *testing.T) {
	c, server := postgresCluster(t)
	c.startMiner(lease)
	gate := newGate(t)
	box := c.startWorker("box", gate.on("PC1"))
	c.pledge("1")
	task := gate.next()
	c.awaitWorkers("1 PC1")

	server.Stop()
	task.pass()
	c.daemon.awaitLog("stepped down")
	server.Start(t)
	c.daemon.awaitLog("listening")
	box.awaitLog("attached to the miner")
	expectAttempts(t, c.awaitState(1, api.StateWaitSeed), "AP box done", "PC1 box done", "PC2 box done")
	gate.expectArrivals(1)
}

func TestAStandbyWarnsOfWhatIsNotSharedAndFindsItLater(t *testing.T) {
	c, _ := postgresCluster(t)
	c.startMiner("--shared", c.path("shared"))
	c.miner.ok("storage", "attach", "--init", "--store", c.path("pool"))
	c.pledge("1")
	c.miner.with("SEALYARD_MINER_PATH="+c.path("other")).refuses("belongs to actor f01000", "run", "--listen", c.anyPort, "--actor", "f01234")
	must(t, os.Rename(c.path("shared"), c.path("unmounted")))
	must(t, os.Rename(c.path("pool"), c.path("lost")))

	first, second := c.miner, c.startStandby()
	expectIn(t, second.output(), "staged data is not shared", "a path of the miner's is not shared", c.path("pool"))
	c.miner.ok("stop")
	c.follow(second)
	must(t, os.Rename(c.path("unmounted"), c.path("shared")))
	second.awaitLog("a missing path is back")
	c.miner.shows("storage list", c.path("shared"))

	c.miner.ok("storage", "detach", c.path("pool"))
	c.miner.ok("stop")
	c.miner = first
	c.startMiner()
	if strings.Contains(c.daemon.output(), "not shared") {
		t.Error("a detached path is still missed")
	}
}

func TestARepoNeverStartsEmptyOnTheOtherDatabase(t *testing.T) {
	c := startCluster(t)
	content := c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--seed", "later")
	asBefore := c.miner.with("MINER_API_INFO=" + c.endpoint.String())
	c.miner.ok("stop")
	c.daemon.wait()

	db := "--db=" + pgtest.New(t).Database(t)
	run := []string{"run", "--listen", c.anyPort}
	c.miner.refuses("add --db-import", append(run, db)...)
	c.miner.refuses("move what is in it", append(run, db, "--db-import", "--shared", c.path("shared"))...)
	c.miner.refuses("needs PostgreSQL", append(run, "--shared", c.path("shared"))...)
	c.miner.refuses("does not exist", append(run, strings.Replace(db, "/test1?", "/other?", 1))...)

	c.startMiner(db, "--db-import")
	if asBefore.ok("sectors", "read", "1") != string(content) {
		t.Error("the file came back changed")
	}
	c.miner.ok("stop")
	c.daemon.wait()
	c.miner.refuses("state is in PostgreSQL", run...)
}
