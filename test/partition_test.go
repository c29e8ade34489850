//go:build ffi

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// A network is namespaces on a bridge, which is in the miner's. None has a link to the host.
type network struct {
	t *testing.T
	// prefix keeps apart the namespaces of tests that run at once.
	prefix string
}

var networks atomic.Int32

func newNetwork(t *testing.T) network {
	n := network{t, fmt.Sprintf("sealyard-%d-%d-", os.Getpid(), networks.Add(1))}
	if output, err := exec.Command("ip", "netns", "add", n.prefix+"miner").CombinedOutput(); err != nil {
		if os.Getenv("SEALYARD_TEST_NAMESPACES") == "1" {
			t.Fatalf("no network namespace can be made: %v: %s", err, output)
		}
		t.Skipf("network namespaces need root and iproute2: %v: %s", err, output)
	}
	n.prepare("miner")
	n.ipIn("miner", "link add bridge0 type bridge")
	n.ipIn("miner", "address add 10.0.0.1/24 dev bridge0")
	n.ipIn("miner", "link set bridge0 up")
	return n
}

func (n network) ip(command string) {
	n.t.Helper()
	if output, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
		n.t.Fatalf("ip %s: %v: %s", command, err, output)
	}
}

func (n network) ipIn(name, command string) {
	n.t.Helper()
	n.ip("-netns " + n.prefix + name + " " + command)
}

func (n network) prepare(name string) {
	n.t.Cleanup(func() { n.ip("netns delete " + n.prefix + name) })
	n.ipIn(name, "link set lo up")
}

func (n network) join(name, address string) {
	n.ip("netns add " + n.prefix + name)
	n.prepare(name)
	n.ipIn("miner", "link add "+name+" up master bridge0 type veth peer name eth0 netns "+n.prefix+name)
	n.ipIn(name, "address add "+address+"/24 dev eth0")
	n.ipIn(name, "link set eth0 up")
}

// inside returns a shell whose program runs in a namespace.
func (n network) inside(name string, s shell) shell {
	script := fmt.Sprintf("#!/bin/sh\nexec nsenter --net=%s %s \"$@\"\n", quote("/run/netns/"+n.prefix+name), quote(binary(s.program)))
	s.program = n.prefix + name
	// Another process writes it: a fork by a parallel test could keep our descriptor open, and the file busy.
	install := exec.Command("install", "/dev/stdin", binary(s.program))
	install.Stdin = strings.NewReader(script)
	must(n.t, install.Run())
	return s
}

func TestAPartitionLongerThanTheWorkerTimeoutHeals(t *testing.T) {
	c, lan := newCluster(t), newNetwork(t)
	c.miner = lan.inside("miner", c.miner)
	c.miner.start("miner", "run", "--listen", "10.0.0.1:2345", "--heartbeat", chaosHeartbeat.String(), "--worker-timeout", "5s").awaitLog("listening")
	endpoint, err := repo.Endpoint(c.path("miner"))
	must(t, err)
	startWorker := func(name, address string, flags ...string) shell {
		lan.join(name, address)
		s := lan.inside(name, c.workerShell(name).with("MINER_API_INFO="+endpoint.String()))
		s.start(name, append([]string{"run", "--name", name}, flags...)...).awaitLog("attached to the miner")
		return s
	}
	// The test itself cannot reach the miner.
	await := func(number string, state api.SectorState) (sector api.Sector) {
		c.eventually("sector "+number+" at "+string(state), func() bool {
			sector = view[api.Sector](c.miner, "sectors", "status", number)
			return sector.State == state
		})
		return sector
	}

	gate := newGate(t)
	startWorker("box-a", "10.0.0.2", "--precommit2=false", gate.on("PC1"))
	c.file("data", 1000)
	c.miner.ok("sectors", "seal", "data", "--seed", "later")
	stranded := gate.next()
	b := startWorker("box-b", "10.0.0.3")

	// The link stays up and its packets vanish, so that neither side is told.
	lan.ipIn("miner", "link set box-a nomaster")
	expectAttempts(t, await("1", api.StateWaitSeed), "PC1 box-a lost", "PC1 box-b done")
	if !stranded.alive() {
		t.Error("the worker ended its task while it could not hear the miner")
	}

	lan.ipIn("miner", "link set box-a master bridge0")
	c.awaitEnd(stranded)
	c.eventually("the old copies gone", func() bool {
		return slices.Equal(c.filesOf(1), []string{"box-b/cache", "box-b/sealed", "box-b/unsealed"})
	})
	c.miner.ok("sectors", "seed", "1", someSeed)
	expectAttempts(t, await("1", api.StateCommit2), "C1 box-b done")

	// The worker that was away is of use again, and its files cross the bridge.
	b.ok("tasks", "disable", "AP", "PC1")
	c.pledge("1")
	gate.next().pass()
	expectAttempts(t, await("2", api.StateWaitSeed), "PC1 box-a done", "PC2 box-b done")
	if left, _ := filepath.Glob(c.path("box-a", "cache", "s-*")); len(left) > 0 {
		t.Errorf("the source keeps %q", left)
	}
}
