package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/sealyard/sealyard/peer/rig"
)

// These sections have no counterpart in Lotus.
// They read the figures of Go benchmarks in the root module.

func measureCore(t *testing.T, results *table) {
	for _, fleet := range []struct{ name, benchmark string }{{"split", "CoreEvent"}, {"uniform", "CoreUniform"}} {
		metric := goBenchmark(t, "./internal/decide/placement", fleet.benchmark)
		long, short := fleet.benchmark+"/waiting=100000", fleet.benchmark+"/waiting=10000"
		p99 := time.Duration(metric(long, "p99-ns"))
		results.add(row{measure: fleet.name + ", p99 of an event, 100,000 waiting", ours: p99.String(), target: "< 1ms", verdict: verdictOf(p99 < time.Millisecond)})
		many, few := metric(long, "ns/op"), metric(short, "ns/op")
		results.add(row{fleet.name + ", mean of an event, 100,000 waiting", time.Duration(many).String(), "10,000 waiting " + time.Duration(few).String(),
			many / few, "≤ 2", verdictOf(many <= 2*few)})
	}
}

func measureMiner(t *testing.T, results *table) {
	metric := goBenchmark(t, "./test/scale", "LargeFleet", "-benchtime=1x")
	for _, figure := range []struct {
		measure, unit, format, target string
		met                           func(float64) bool
	}{
		{"task starts", "starts/s", "%.0f/s", "≥ 1600/s", func(n float64) bool { return n >= 1600 }},
		{"peak memory", "peak-MiB", "%.0f MiB", "< 1024 MiB", func(n float64) bool { return n < 1024 }},
		{"slowest `sealing workers`", "workers-ms", "%.0f ms", "≤ 1000 ms", func(n float64) bool { return n <= 1000 }},
		{"false disables", "false-disables", "%.0f", "0", func(n float64) bool { return n == 0 }},
	} {
		value := metric("LargeFleet", figure.unit)
		results.add(row{measure: figure.measure, ours: fmt.Sprintf(figure.format, value), target: figure.target, verdict: verdictOf(figure.met(value))})
	}
	results.add(row{measure: "slowest page of the dashboard or the metrics", ours: fmt.Sprintf("%.0f ms", metric("LargeFleet", "page-ms"))})
	results.notef("The workers share the miner's cores.")
}

func measureSealedSectors(t *testing.T, results *table) {
	metric := goBenchmark(t, "./test/scale", "SealedSectors", "-benchtime=1x")
	for _, figure := range []struct {
		measure, unit, format string
		limit                 float64
	}{
		{"the miner's peak memory", "peak-MiB", "%.0f MiB", 400},
		{"CPU time of one drain status", "drain-cpu-ms", "%.0f ms", 50},
		{"CPU time of `sectors list`", "list-cpu-s", "%.1f s", 4.7},
		{"CPU time of the worker's attach", "attach-cpu-s", "%.1f s", 15.7},
	} {
		value := metric("SealedSectors", figure.unit)
		target := "< " + fmt.Sprintf(figure.format, figure.limit)
		results.add(row{measure: figure.measure, ours: fmt.Sprintf(figure.format, value), target: target, verdict: verdictOf(value < figure.limit)})
	}
	results.notef("Each CPU time is that of the miner and of the other program together.")
}

func measureHungWorker(t *testing.T, results *table) {
	metric := goBenchmark(t, "./test/scale", "HungWorker", "-benchtime=1x")
	describe := func(hangs string) (string, float64) {
		name := "HungWorker/hangs=" + hangs
		starts := metric(name, "starts/s")
		return fmt.Sprintf("%.0f starts/s, idle p50 %.1f ms, p99 %.1f ms", starts, metric(name, "gap-p50-ms"), metric(name, "gap-p99-ms")), starts
	}
	calm, usual := describe("nothing")
	for _, hangs := range []string{"starts", "everything"} {
		ours, starts := describe(hangs)
		results.add(row{"it hangs on " + hangs, ours, "none hangs " + calm, starts / usual, fmt.Sprintf("≥ %.1f", 1-noise), verdictOf(starts/usual >= 1-noise)})
	}
}

// goBenchmark runs one, and returns a way to look up what it reported.
func goBenchmark(t *testing.T, dir, name string, flags ...string) func(benchmark, unit string) float64 {
	workspace, err := filepath.Abs(filepath.Join(rig.Root, ".build", "go.work"))
	rig.Must(t, err)
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"test", dir, "-run=^$", "-bench=^Benchmark" + name + "$"}, flags...)...)
	cmd.Dir, cmd.Env = rig.Root, append(os.Environ(), "GOWORK="+workspace)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return func(benchmark, unit string) float64 {
		t.Helper()
		found := regexp.MustCompile(`(?m)^Benchmark` + benchmark + `(?:-\d+)?\s(?:.*\s)?(\S+) ` + unit + `(?:\s|$)`).FindSubmatch(output)
		if found == nil {
			t.Fatalf("%s reported no %s:\n%s", benchmark, unit, output)
		}
		value, err := strconv.ParseFloat(string(found[1]), 64)
		rig.Must(t, err)
		return value
	}
}
