//go:build ffi

package test

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

var recordRelease = flag.Bool("released.record", false, "write testdata/released from the programs under test; see record.sh there")

const releasedRepos = "testdata/released/repos.tar.gz"

// The sectors in the released repos.
const (
	sealedSector abi.SectorNumber = 1 + iota
	updatedSector
	removedSector
	failedSector
	seedlessSector
	// This one's C2 ended while the miner was down, and the worker kept the result.
	unreportedSector
	// This one's PC2 ended while the worker was down too.
	uncollectedSector
	// These two lost their tasks' processes, as in a reboot.
	killedPC1Sector
	killedPC2Sector
	// This one's data is still with the miner.
	queuedSector
)

// newMovableCluster has a directory whose name is always equally long, and the same
// machine ID everywhere. Its files can so be moved by replacing the name in them.
func newMovableCluster(t *testing.T) *cluster {
	dir := "/tmp/sealyard-" + rand.Text()[:16]
	must(t, os.Mkdir(dir, 0o700))
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	c := newCluster(t)
	for i, variable := range c.miner.env {
		c.miner.env[i] = strings.Replace(variable, c.dir, dir, 1)
	}
	c.dir, c.miner.dir = dir, dir
	c.miner = c.miner.with("SEALYARD_MACHINE_ID=5ea1ed00-0000-4000-8000-000000000001", "TZ=UTC")
	return c
}

// dataOf writes a sector's data to a file that has the sector's number as its name.
func (c *cluster) dataOf(number abi.SectorNumber) (name string, content []byte) {
	return number.String(), c.file(number.String(), 500+100*int(number))
}

// releasedQueries are the commands whose answers are kept with the repos, by the name of the file.
func releasedQueries() map[string][]string {
	queries := map[string][]string{"tokens.json": {"auth", "list"}, "machines.json": {"machines", "list"}}
	for number := sealedSector; number <= queuedSector; number++ {
		if number != removedSector {
			queries[fmt.Sprintf("sector-%d.json", number)] = []string{"sectors", "status", number.String()}
		}
	}
	return queries
}

func TestRecordTheReleasedRepos(t *testing.T) {
	if !*recordRelease {
		t.Skip("only testdata/released/record.sh runs this")
	}
	c, gate := newMovableCluster(t), newGate(t)
	c.startMiner()
	box := c.startWorker("box", "--ignore-resources", gate.on("PC1"), gate.on("PC2"), gate.before(c.stamp(sealCircuit)), c.stamp(updateCircuit))
	seal := func(number abi.SectorNumber, flags ...string) {
		name, _ := c.dataOf(number)
		c.miner.ok(append([]string{"sectors", "seal", name}, flags...)...)
	}
	pass := func(tasks int) {
		for range tasks {
			gate.next().pass()
		}
	}

	seal(sealedSector)
	pass(3)
	c.awaitState(sealedSector, api.StateSealed)
	c.miner.ok("sectors", "pledge")
	pass(3)
	c.awaitState(updatedSector, api.StateSealed)
	deal, _ := c.dataOf(updatedSector)
	c.miner.ok("sectors", "update", updatedSector.String(), deal, "--wait")
	seal(removedSector)
	pass(3)
	c.awaitState(removedSector, api.StateSealed)
	c.miner.ok("sectors", "remove", removedSector.String())
	c.awaitFiles(removedSector)

	seal(failedSector)
	gate.next()
	attempts := view[api.Sector](c.miner, "sectors", "status", failedSector.String()).Attempts
	c.miner.ok("sealing", "abort", attempts[len(attempts)-1].Call.String())
	c.awaitState(failedSector, api.StateFailed)
	seal(seedlessSector, "--seed", "later")
	pass(2)
	c.awaitState(seedlessSector, api.StateWaitSeed)

	tasksDone := map[abi.SectorNumber]int{unreportedSector: 2, uncollectedSector: 1, killedPC2Sector: 1}
	inFlight := map[abi.SectorNumber]held{}
	for number := unreportedSector; number <= killedPC2Sector; number++ {
		seal(number)
		pass(tasksDone[number])
		inFlight[number] = gate.next()
	}
	c.miner.ok("sealing", "cordon", "box")
	seal(queuedSector)

	keep := func(name, text string) { must(t, os.WriteFile(c.path("kept", name), []byte(text), 0o600)) }
	must(t, os.Mkdir(c.path("kept"), 0o700))
	keep("directory", c.dir)
	for _, role := range []string{"read", "worker", "admin"} {
		keep(role+".token", strings.TrimSpace(c.miner.ok("auth", "create-token", "--perm", role, "--name", role)))
	}
	c.miner.ok("auth", "revoke", string(readFile(t, c.path("kept", "admin.token"))))
	for name, args := range releasedQueries() {
		keep(name, c.miner.ok(append(args, "--json")...))
	}

	c.daemon.stop(syscall.SIGTERM)
	inFlight[unreportedSector].pass()
	c.eventually("the result in the journal", func() bool {
		records, _ := filepath.Glob(filepath.Join(box.repo, "calls", "*", "call.json")) // the pattern is valid
		return slices.ContainsFunc(records, func(path string) bool { return bytes.Contains(readFile(t, path), []byte(`"Result":{`)) })
	})
	box.stop(syscall.SIGTERM)
	inFlight[uncollectedSector].pass()
	inFlight[killedPC1Sector].killWithSupervisor()
	inFlight[killedPC2Sector].killWithSupervisor()
	c.awaitNoTasks(box)

	archive, err := filepath.Abs(releasedRepos)
	must(t, err)
	runTar(t, c.dir, "--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--file", archive, "miner", "box", "kept")
}

// before changes a worker's --executor flag, so that its task must first pass the gate.
func (g *gate) before(flag string) string {
	task, command, _ := strings.Cut(strings.TrimPrefix(flag, "--executor="), "=")
	return strings.Replace(g.on(task), "exec ", "SEALYARD_EXECUTOR_DEFAULT=true ", 1) + " && " + command
}

func (h held) killWithSupervisor() {
	_, rest, _ := strings.Cut(string(readFile(h.t, fmt.Sprintf("/proc/%d/status", h.pid))), "PPid:")
	supervisor, err := strconv.Atoi(strings.Fields(rest)[0])
	must(h.t, err)
	if command := string(readFile(h.t, fmt.Sprintf("/proc/%d/cmdline", supervisor))); !strings.Contains(command, "supervise") {
		h.t.Fatalf("the task's parent is %q", command)
	}
	must(h.t, syscall.Kill(supervisor, syscall.SIGKILL))
	_ = syscall.Kill(h.pid, syscall.SIGKILL) // it may have died with its supervisor
}

func runTar(t *testing.T, dir string, args ...string) {
	t.Helper()
	if output, err := exec.Command("tar", append([]string{"--directory", dir}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, output)
	}
}
