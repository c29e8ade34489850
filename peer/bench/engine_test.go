package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/pc1bench"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	engineProof = abi.RegisteredSealProof_StackedDrg512MiBV1_1
	engineSize  = 512 << 20
	// untouched is what the program maps and never uses, which counts against a limit on private mappings.
	untouched = 128 << 20
)

// memoryTargets are in layers, by the number of passes.
var memoryTargets = map[int]float64{1: 1.35, 16: 0.85, 32: 0.6}

func measureEngine(t *testing.T, results *table) {
	t.Setenv(parents.Variable, t.TempDir())
	sector := newSector(t, engineProof, true)
	library, err := sector.Label(t.Context(), 0, executor(0))
	rig.Must(t, err)
	outOfMemory := libraryRunsOut(t, sector)
	results.add(row{"The library under the limit for 1 pass", "", fmt.Sprint("out of memory: ", outOfMemory), 0, "fails", verdictOf(outOfMemory)})

	var onePass pc1bench.Run
	for _, passes := range sdr.Passes() {
		var run pc1bench.Run
		floor := floorDuring(func() { run, err = sector.Label(t.Context(), passes, executor(memoryTargets[passes])) })
		rig.Must(t, err)
		if passes == 1 {
			onePass = run
		}
		addRun(results, run, onePass, library, floor)
	}
	measureGraph(t, results)
	compareOtherSectors(t, results)
	results.notef("One run each, of an empty sector. CPU time is all of the task's, with tree-d, over the nodes of both layers.")
	results.notef("The floor is the rounds of the 19 blocks that depend on the node before, sampled during each run.")
	results.notef("The native runs have a limit on private mappings (ulimit -d): their memory target, and 128 MiB for what is mapped and never touched.")
}

// libraryRunsOut reads the whole log, since an error has only the end of the crash report.
func libraryRunsOut(t *testing.T, sector *pc1bench.Sector) bool {
	log := filepath.Join(t.TempDir(), "log")
	_, err := sector.Label(t.Context(), 0, executor(memoryTargets[1])+" 2>"+quoted(log))
	said, _ := os.ReadFile(log)
	return err != nil && strings.Contains(string(said), "memory allocation of")
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func newSector(t *testing.T, proof abi.RegisteredSealProof, empty bool) *pc1bench.Sector {
	sector, err := pc1bench.NewSector(t.Context(), t.TempDir(), proof, empty)
	rig.Must(t, err)
	return sector
}

// executor runs our worker under a limit of some layers, or of none. Unused stack would count against it.
func executor(layers float64) string {
	worker, _ := filepath.Abs(filepath.Join("..", "..", string(rig.Worker))) // tests have a directory
	command := "exec " + quoted(worker) + " execute"
	if layers == 0 {
		return command
	}
	return fmt.Sprintf("ulimit -s 256 && ulimit -d %d && %s", (int(layers*engineSize)+untouched)>>10, command)
}

func addRun(results *table, run, onePass, library pc1bench.Run, floor time.Duration) {
	add := func(measure, ours, against string, ratio float64, target string, met bool) {
		r := row{run.Engine() + ": " + measure, ours, against, ratio, target, ""}
		if target != "" {
			r.verdict = verdictOf(met)
		}
		results.add(r)
	}
	nanoseconds := func(d time.Duration) string { return fmt.Sprintf("%d ns", d) }
	over := func(d time.Duration) float64 { return run.NodeTime.Seconds() / d.Seconds() }
	percent := func(part, whole time.Duration) (string, float64) {
		share := part.Seconds() / whole.Seconds()
		return fmt.Sprintf("%.1f%%", 100*share), share
	}

	add("bytes", fmt.Sprint("same: ", run.SameBytes(library)), "the library", 0, "same", run.SameBytes(library))
	if run.Passes == 1 {
		if floor > 0 {
			add("CPU time for a node", nanoseconds(run.NodeTime), "the floor "+nanoseconds(floor), over(floor), "≤ 1.35", over(floor) <= 1.35)
		}
		add("CPU time for a node", nanoseconds(run.NodeTime), "the library "+nanoseconds(library.NodeTime), over(library.NodeTime), "≤ 0.556", over(library.NodeTime) <= 1/1.8)
	} else {
		target := map[int]string{16: "≤ 1.15"}[run.Passes]
		add("CPU time for a node", nanoseconds(run.NodeTime), "1 pass "+nanoseconds(onePass.NodeTime), over(onePass.NodeTime), target, over(onePass.NodeTime) <= 1.15)
	}
	layers := float64(run.Memory) / engineSize
	add("private memory", fmt.Sprintf("%.2f layers", layers), fmt.Sprintf("the library %.2f", float64(library.Memory)/engineSize),
		float64(run.Memory)/float64(library.Memory), fmt.Sprint("≤ ", memoryTargets[run.Passes], " layers"), layers <= memoryTargets[run.Passes])
	idle, share := percent(run.Stats.Idle(), run.Stats.Labelling)
	add("hasher idle", idle, fmt.Sprintf("a disk that read %.0f MB/s", run.Stats.ReadRate/1e6), 0, map[int]string{16: "< 10%"}[run.Passes], share < 0.1)
	checking, share := percent(run.Stats.Checking, run.CPU)
	add("self-checks", checking, "", 0, "< 3%", share < 0.03)
}

// floorDuring samples the floor for a node all through some work, since a shared machine's speed drifts. It is zero without SHA extensions.
func floorDuring(work func()) time.Duration {
	const nodes = 4096
	done, floor := make(chan struct{}), make(chan time.Duration)
	go func() {
		runtime.LockOSThread()
		var samples []time.Duration
		for ticks, working := time.Tick(200*time.Millisecond), true; working; {
			var took time.Duration
			if sdr.Accelerated() {
				took = cpuTimeOf(unix.CLOCK_THREAD_CPUTIME_ID, func() { sdr.ChainRounds(nodes) })
			}
			samples = append(samples, took/nodes)
			select {
			case <-ticks:
			case <-done:
				working = false
			}
		}
		floor <- median(samples)
	}()
	func() {
		defer close(done)
		work()
	}()
	return <-floor
}

func cpuTimeOf(clock int32, work func()) time.Duration {
	var before, after unix.Timespec
	_ = unix.ClockGettime(clock, &before) // Linux has both clocks
	work()
	_ = unix.ClockGettime(clock, &after)
	return time.Duration(after.Nano() - before.Nano())
}

// measureGraph is at 8MiB, since the library takes minutes at 512MiB. Its time is what a PC1 takes more without the file.
func measureGraph(t *testing.T, results *table) {
	graphs, dir := t.TempDir(), t.TempDir()
	pc1 := func() (took time.Duration) {
		timer := exec.Command(filepath.Join("..", "..", ".build", "lotus", "proofs-timer"), "pc1", fmt.Sprint(int(smallProof)), dir)
		timer.Env, timer.Stderr = []string{parents.Variable + "=" + graphs}, os.Stderr
		printed, err := timer.Output()
		rig.Must(t, err)
		_, err = fmt.Sscan(string(printed), &took)
		rig.Must(t, err)
		return took
	}
	without := pc1()
	library := without - pc1()
	ours := cpuTimeOf(unix.CLOCK_PROCESS_CPUTIME_ID, func() {
		graph, err := parents.Dir(t.TempDir()).Open(smallProof, func(string) {})
		rig.Must(t, err)
		rig.Must(t, graph.Close())
	})
	const nodes = 8 << 20 / 32
	results.add(row{"The graph at 8MiB, written and checked: CPU time for a node", fmt.Sprintf("%d ns", ours/nodes), fmt.Sprintf("the library %d ns", library/nodes),
		ours.Seconds() / library.Seconds(), "≤ 0.033", verdictOf(30*ours <= library)})
}

// compareOtherSectors has what the timed runs lack: data, and the synthetic graph.
func compareOtherSectors(t *testing.T, results *table) {
	const synthetic = abi.RegisteredSealProof_StackedDrg512MiBV1_1_Feat_SyntheticPoRep
	compareSector(t, results, "plain and with data", newSector(t, engineProof, false))
	compareSector(t, results, "synthetic and with data", newSector(t, synthetic, false))
	compareSector(t, results, "synthetic and empty", newSector(t, synthetic, true))
}

func compareSector(t *testing.T, results *table, kind string, sector *pc1bench.Sector) {
	library, err := sector.Label(t.Context(), 0, executor(0))
	rig.Must(t, err)
	for _, passes := range sdr.Passes() {
		run, err := sector.Label(t.Context(), passes, executor(0))
		rig.Must(t, err)
		results.add(row{run.Engine() + ": bytes, " + kind, fmt.Sprint("same: ", run.SameBytes(library)), "the library", 0, "same", verdictOf(run.SameBytes(library))})
	}
	rig.Must(t, sector.Close())
}
