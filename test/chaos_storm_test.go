//go:build ffi

package test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sealyard/sealyard/api"
)

const chaosHeartbeat = 500 * time.Millisecond

// chaosWorkers makes the files of every sector travel between PC1 and PC2.
var chaosWorkers = map[string][]string{
	"pc1-a": {"--addpiece", "--precommit1"}, "pc1-b": {"--addpiece", "--precommit1"},
	"pc2-a": {"--precommit2", "--commit"}, "pc2-b": {"--precommit2", "--commit"},
}

// A storm is a cluster in which every task, transfer and link passes through the test.
type storm struct {
	*cluster
	run   chaosRun
	plan  *faultPlan
	gate  *gate
	nodes map[string]*node
	// finalized has the sectors whose next transfer is the move to long-term storage.
	finalized sync.Map
	// striking is shared by the faults in force, and taken for good by calm.
	striking sync.RWMutex
	// calm waits for the faults in force to end, and lets no other begin.
	calm func()
}

func startStorm(c *cluster, run chaosRun, seed uint64) *storm {
	s := &storm{cluster: c, run: run, gate: newGate(c.t), nodes: map[string]*node{}}
	s.calm = sync.OnceFunc(s.striking.Lock)
	kinds := []faultKind{killMiner, killWorker, cutLink, partition, killChild}
	if c.smallDisk("miner") {
		kinds = append(kinds, fillDisk)
	} else {
		c.t.Log("no disk will be filled: mounting small ones needs root")
	}
	s.plan = newFaultPlan(run, seed, kinds)

	flags := []string{"--heartbeat", chaosHeartbeat.String(), "--worker-timeout", run.workerTimeout.String()}
	c.startMiner(flags...)
	s.nodes["miner"] = &node{
		name: "miner", repo: c.path("miner"), shell: c.miner, process: c.daemon,
		args: append([]string{"run", "--listen", c.endpoint.Host()}, flags...),
	}
	for name, tasks := range chaosWorkers {
		s.nodes[name] = s.newWorker(name, tasks)
	}
	return s
}

func (s *storm) newWorker(name string, tasks []string) *node {
	n := &node{name: name, repo: s.path(name)}
	s.smallDisk(name)
	port := s.listen()
	must(s.t, port.Close())
	in := s.link(port.Addr().String(), func(request *http.Request) { s.holdTransfer(n, request) })
	out := s.link(s.endpoint.Host(), nil)
	n.links = []*link{in, out}
	n.shell = s.workerShell(name).with("MINER_API_INFO=" + api.EndpointAt(out.Addr().String(), s.token("read", "worker")).String())
	n.args = slices.Concat([]string{"run", "--name", name, "--listen", port.Addr().String(), "--advertise", in.Addr().String(), "--no-default"}, tasks)

	script, err := filepath.Abs("testdata/chaos.sh")
	must(s.t, err)
	for _, step := range slices.Concat(earlySteps, lateSteps) {
		if !step.isTransfer() {
			n.args = append(n.args, fmt.Sprintf("--executor=%s=exec sh %s %s %s", step, quote(script), quote(s.gate.dir), name))
		}
	}
	return n
}

// begin starts the workers, and with them the faults.
func (s *storm) begin() {
	for name := range chaosWorkers {
		s.nodes[name].start()
	}
	go s.watchTasks()
}

// note logs with the time, to be read beside the daemons' logs.
func (s *storm) note(format string, args ...any) {
	s.t.Helper()
	s.t.Logf("%s %s", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (s *storm) expectAlive() {
	for _, n := range s.nodes {
		if n.died() {
			s.t.Fatalf("%s ended by itself", n.name)
		}
	}
}

// history is a sector's attempts, for a failure's message.
func history(sector api.Sector) string {
	var text strings.Builder
	fmt.Fprintf(&text, "sector %d is at %s: %s%s", sector.Number, sector.State, sector.Waiting, sector.Error)
	for _, a := range sector.Attempts {
		fmt.Fprintf(&text, "\n  %s %s on %s: %s %s", a.Started.Local().Format("15:04:05.000"), a.Task, a.Worker, a.Outcome, a.Error)
	}
	return text.String()
}
