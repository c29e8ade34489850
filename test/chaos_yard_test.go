//go:build ffi

package test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
)

var chaosMishaps = flag.Int("chaos.mishaps", 0, "the mishaps of TestChaosInFullForStoredData; three for every two sectors unless set")

const (
	yardTimeout = 4 * time.Second
	// yardBacklog bounds the sectors that are on their way. They come in step with the mishaps, so that each finds work in progress.
	yardBacklog = 6
	auditPause  = 250 * time.Millisecond
)

// yardMounts gives each daemon its paths. Two workers share one, for sealing and for storage.
var yardMounts = map[string][]string{"miner": {"pool"}, "a": {"shared"}, "b": {"shared"}, "c": {"scratch", "vault"}}

var yardUses = map[string][]string{"pool": {"--store"}, "shared": {"--seal", "--store"}, "scratch": {"--seal"}, "vault": {"--store"}}

func TestChaosForStoredData(t *testing.T) {
	t.Parallel()
	sealAmidMishaps(t, 12, len(mishaps))
}

func TestChaosInFullForStoredData(t *testing.T) {
	if os.Getenv("SEALYARD_TEST_CHAOS") != "1" {
		t.Skip("takes a quarter of an hour: run `make chaos`")
	}
	count := *chaosMishaps
	if count == 0 {
		count = *chaosSectors * 3 / 2
	}
	sealAmidMishaps(t, *chaosSectors, count)
}

// sealAmidMishaps seals 2KiB sectors while boxes, disks and their operator misbehave. All but the SNARKs are real.
func sealAmidMishaps(t *testing.T, sectors, count int) {
	var right map[abi.SectorNumber]rightBytes
	t.Run("undisturbed", func(t *testing.T) {
		t.Run("reference", func(t *testing.T) { right = sealUndisturbed(newCluster(t), sectors) })
	})
	if t.Failed() {
		return
	}
	t.Run(fmt.Sprint("seed ", *chaosSeed), func(t *testing.T) {
		y := startYard(newCluster(t), right)
		defer func() {
			t.Logf("with -chaos.seed=%d, %d mishaps struck: %v", *chaosSeed, y.total(), y.struck)
		}()
		for round := 0; y.total() < count; round++ {
			y.feed(min(sectors, 1+y.total()*sectors/count))
			y.strike(mishaps[y.order[round%len(y.order)]])
		}
		y.finish()
	})
}

func sealUndisturbed(c *cluster, sectors int) map[abi.SectorNumber]rightBytes {
	run := chaosRun{sectors: sectors, patience: 10 * patience}
	c.startMiner("--heartbeat", chaosHeartbeat.String())
	data := run.submit(c)
	c.startWorker("box")
	right := map[abi.SectorNumber]rightBytes{}
	for _, sector := range run.await(c, func() {}) {
		read := func(names ...string) []byte { return readFile(c.t, c.path("box", filepath.Join(names...))) }
		name := sectorName(sector.Number)
		r := rightBytes{data: data[sector.Number], unsealed: read("unsealed", name), sealed: read("sealed", name), cache: map[string][]byte{}}
		for _, file := range provingFiles {
			r.cache[file] = read("cache", name, file)
		}
		right[sector.Number] = r
	}
	return right
}

// A yard is a cluster with an operator. Each path is a link in mounts/ to a directory in disks/.
type yard struct {
	*cluster
	*auditor
	gate   *gate
	nodes  map[string]*node
	random *rand.Rand
	order  []int
	struck map[string]int

	submitted int
	// states is as the miner last told them.
	states map[abi.SectorNumber]api.SectorState
	// rolledBack has the sectors that were on their way in a database that was put back, and whether each has had its one retry.
	rolledBack map[abi.SectorNumber]bool
}

func startYard(c *cluster, right map[abi.SectorNumber]rightBytes) *yard {
	y := &yard{
		cluster: c, gate: newGate(c.t), nodes: map[string]*node{}, random: rand.New(rand.NewPCG(*chaosSeed, 1)), struck: map[string]int{},
		states: map[abi.SectorNumber]api.SectorState{}, rolledBack: map[abi.SectorNumber]bool{},
		auditor: &auditor{staging: c.path("miner", "staging"), right: right, acknowledged: map[abi.SectorNumber]bool{}, foreign: map[string][]byte{}},
	}
	y.order = y.random.Perm(len(mishaps))
	flags := []string{"--heartbeat", chaosHeartbeat.String(), "--worker-timeout", yardTimeout.String()}
	stamp := c.stamp(sealCircuit)
	c.startMiner(flags...)
	c.dropMinersPath()
	y.nodes["miner"] = &node{name: "miner", shell: c.miner, process: c.daemon, args: append([]string{"run", "--listen", c.endpoint.Host()}, flags...)}
	for _, name := range []string{"a", "b", "c"} {
		w := c.startWorker(name, "--no-local-storage", stamp, executor(c.t, "PC1", "mishap.sh", y.gate.dir), executor(c.t, "PC2", "mishap.sh", y.gate.dir))
		y.nodes[name] = &node{name: name, repo: w.repo, shell: w.shell, process: w.process, args: w.cmd.Args[1:]}
	}
	for _, name := range slices.Sorted(maps.Keys(yardMounts)) {
		for _, path := range yardMounts[name] {
			y.attach(y.nodes[name], path, yardUses[path]...)
		}
	}
	return y
}

func (y *yard) disk(path string) string  { return y.path("disks", path) }
func (y *yard) mount(path string) string { return y.path("mounts", path) }

// attach makes the path first, unless another daemon has.
func (y *yard) attach(n *node, path string, uses ...string) {
	args := []string{"storage", "attach", y.mount(path)}
	if !slices.Contains(y.disks, y.disk(path)) {
		must(y.t, os.MkdirAll(y.disk(path), 0o755))
		y.relink(path, y.disk(path))
		y.locked(func() { y.disks = append(y.disks, y.disk(path)) })
		args = slices.Concat(args, []string{"--init"}, uses)
	}
	n.shell.ok(args...)
}

// relink changes in one step what a path's directory leads to.
func (y *yard) relink(path, target string) {
	must(y.t, os.MkdirAll(y.path("mounts"), 0o755))
	must(y.t, os.Symlink(target, y.mount("next")))
	must(y.t, os.Rename(y.mount("next"), y.mount(path)))
}

func (y *yard) total() (count int) {
	for _, struck := range y.struck {
		count += struck
	}
	return count
}

func (y *yard) strike(m mishap) {
	y.t.Logf("%s %s", time.Now().Format("15:04:05.000"), m.name)
	if m.strike(y) {
		y.struck[m.name]++
	}
	y.look()
}

// ask bounds a question to a miner that may be in trouble.
func (y *yard) ask() context.Context {
	ctx, cancel := context.WithTimeout(y.t.Context(), patience)
	y.t.Cleanup(cancel)
	return ctx
}

// submit starts the next sector, and reports whether there was one left.
func (y *yard) submit() (number abi.SectorNumber, ok bool) {
	number = abi.SectorNumber(y.submitted + 1)
	right, ok := y.right[number]
	if !ok {
		return 0, false
	}
	request := api.SealRequest{Count: 1, Number: &number, Ticket: api.Randomness(someTicket), Seed: api.Randomness(someSeed)}
	if right.data != nil {
		request.Files = []api.File{{Name: "data", Size: int64(len(right.data))}}
	}
	_, err := y.api.SectorSubmit(y.ask(), request, bytes.NewReader(right.data))
	must(y.t, err)
	y.submitted, y.states[number] = y.submitted+1, api.StateAddPiece
	y.locked(func() { y.acknowledged[number] = false })
	return number, true
}

// feed has some number of sectors submitted, and waits for room in the backlog to do so.
func (y *yard) feed(sectors int) {
	for y.submitted < sectors {
		y.until("room for another sector", func() bool { return len(y.unfinished()) < yardBacklog })
		y.submit()
	}
}

// unfinished leaves out the sectors that a database which was put back has stopped.
func (y *yard) unfinished() (numbers []abi.SectorNumber) {
	for number, state := range y.states {
		if state != api.StateSealed && (state != api.StateFailed || !y.rolledBack[number]) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// look notes the sectors' states if the miner answers, and audits the disks.
func (y *yard) look() (sectors []api.Sector) {
	y.t.Helper()
	sectors, _ = y.api.SectorList(y.ask(), 0, len(y.right))
	y.locked(func() {
		for _, sector := range sectors {
			y.states[sector.Number] = sector.State
			y.acknowledged[sector.Number] = y.acknowledged[sector.Number] || sector.State == api.StateSealed
		}
	})
	if lost := y.audit(); len(lost) > 0 {
		y.t.Fatalf("LOST after %d mishaps:\n%s", y.total(), strings.Join(lost, "\n"))
	}
	return sectors
}

// pass lets time go by under audit.
func (y *yard) pass(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(min(auditPause, time.Until(end))) {
		y.look()
	}
}

// until audits the disks and looks after failed sectors, until something holds.
func (y *yard) until(what string, holds func() bool) {
	y.t.Helper()
	for deadline := time.Now().Add(3 * patience); !holds(); time.Sleep(auditPause) {
		sectors := y.look()
		for _, sector := range sectors {
			if sector.State == api.StateFailed {
				y.mend(sector)
			}
		}
		if time.Now().After(deadline) {
			for _, sector := range sectors {
				if slices.Contains(y.unfinished(), sector.Number) {
					y.t.Error(history(sector))
				}
			}
			y.t.Fatalf("never saw %s", what)
		}
	}
}

// mend is what an operator does with a failed sector. A refusal is met again at the next look.
func (y *yard) mend(sector api.Sector) {
	retried, rolledBack := y.rolledBack[sector.Number]
	switch {
	case len(sector.Stored) > 0:
		_ = y.api.SectorCancel(y.ask(), sector.Number)
	case retried:
	default:
		_ = y.api.SectorRetry(y.ask(), sector.Number)
		if rolledBack {
			y.rolledBack[sector.Number] = true
			y.states[sector.Number] = api.StateAddPiece // until the next look tells
		}
	}
}

// start brings a daemon back that has ended, and returns once it serves.
func (y *yard) start(n *node) {
	n.start()
	if n.name == "miner" {
		n.process.awaitLog("listening")
	} else {
		n.process.awaitLog("attached to the miner")
	}
}

// finish takes the foreign files away, lets every sector end, and reads each one's data through the miner.
func (y *yard) finish() {
	y.look()
	y.dropForeign()
	y.feed(len(y.right))
	y.until("every sector end", func() bool { return len(y.unfinished()) == 0 })
	var sealed int
	for _, sector := range y.look() {
		if sector.State != api.StateSealed {
			continue
		}
		sealed++
		if data := y.right[sector.Number].data; data != nil {
			y.expectData(sector.Number.String(), data)
		}
	}
	y.look()
	y.t.Logf("%d audits found nothing lost. Of %d sectors, %d are Sealed; an old database has stopped the others, and their data is whole",
		y.audits, len(y.right), sealed)
	for _, name := range []string{"a", "b", "c"} {
		y.nodes[name].process.stop(syscall.SIGTERM)
	}
}
