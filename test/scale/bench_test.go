//go:build ffi

package scale

import (
	"flag"
	"regexp"
	"slices"
	"testing"
	"time"
)

const warmUp = 3 * time.Second

var (
	fleetSize   = flag.Int("workers", 1000, "the size of BenchmarkLargeFleet's fleet")
	sectorCount = flag.Int("sectors", 100_000, "the length of its queue, and the sectors of BenchmarkSealedSectors")
)

var workerState = regexp.MustCompile(`(?m)^Worker (box-\d+) .* (enabled|disabled)$`)

// BenchmarkLargeFleet has 1,000 workers finish each task at once, with 100,000
// sectors queued. So the miner is saturated, and its rate is the most it can do.
func BenchmarkLargeFleet(b *testing.B) {
	// A disabled worker stays so until its next heartbeat, 10 s later, and so cannot slip between two looks.
	const looks, lookInterval = 4, 5 * time.Second
	workers, sectors := *fleetSize, *sectorCount
	m := startMiner(b, buildProgram(b, "miner"))
	f := m.attachFleet(workers, 1, 0)
	b.ReportMetric(m.pledge(sectors).Seconds(), "pledge-s")
	time.Sleep(warmUp)
	m.saveProfile("cpu", "profile?seconds=15")
	m.saveProfile("heap", "heap")

	var slowestList time.Duration
	disabled := map[string]bool{}
	began, startsBefore, cpuBefore := time.Now(), f.starts.Load(), m.cpuTime()
	for range looks * b.N {
		time.Sleep(lookInterval)
		list, took := m.run("sealing workers")
		slowestList = max(slowestList, took)
		states := workerState.FindAllStringSubmatch(list, -1)
		if len(states) != workers {
			b.Fatalf("`sealing workers` shows %d of %d", len(states), workers)
		}
		for _, state := range states {
			if state[2] == "disabled" {
				disabled[state[1]] = true
			}
		}
	}
	starts, cpu := float64(f.starts.Load()-startsBefore), m.cpuTime()-cpuBefore
	b.ReportMetric(starts/time.Since(began).Seconds(), "starts/s")
	b.ReportMetric(milliseconds(cpu)/starts, "cpu-ms/start")
	b.ReportMetric(float64(f.fetches.Load())/float64(f.starts.Load()), "fetches/start")
	b.ReportMetric(milliseconds(m.slowestPage()), "page-ms")
	b.ReportMetric(m.peakMiB(), "peak-MiB")
	b.ReportMetric(milliseconds(slowestList), "workers-ms")
	b.ReportMetric(float64(len(disabled)), "false-disables")
	b.ReportMetric(0, "ns/op")

	must(b, f.firstFault())
}

var pages = []string{
	"/dashboard/", "/dashboard/workers", "/dashboard/queue", "/dashboard/timeline", "/dashboard/sectors", "/dashboard/storage", "/debug/metrics",
}

// BenchmarkPages is the processor time that a page costs a miner with 1,000 busy workers and 100,000 sectors queued.
// No task ends meanwhile, so all that the figure includes besides the page is the workers' heartbeats.
func BenchmarkPages(b *testing.B) {
	const loads = 10
	m := startMiner(b, buildProgram(b, "miner"))
	m.attachFleet(*fleetSize, 1, time.Hour)
	m.pledge(*sectorCount)
	time.Sleep(warmUp)
	var dearest time.Duration
	for _, route := range pages {
		before := m.cpuTime()
		for range loads {
			m.get(route)
		}
		cost := (m.cpuTime() - before) / loads
		b.Logf("%s: %s", route, cost)
		dearest = max(dearest, cost)
	}
	b.ReportMetric(milliseconds(dearest), "page-cpu-ms")
	b.ReportMetric(0, "ns/op")
	m.saveProfileDuring("overview", func() { m.get(pages[0]) })
}

// slowestPage loads each page of the dashboard, and the metrics.
func (m *miner) slowestPage() (slowest time.Duration) {
	for _, route := range pages {
		page, took := m.get(route)
		m.b.Logf("%s: %d KiB in %s", route, len(page)>>10, took.Round(time.Millisecond))
		slowest = max(slowest, took)
	}
	return slowest
}

// BenchmarkHungWorker measures how long the other workers wait from the end of
// one task to the start of their next, with the miner far from saturated.
func BenchmarkHungWorker(b *testing.B) {
	const (
		workers, sectors = 20, 5000
		taskTime         = 100 * time.Millisecond
		window           = 6 * time.Second
	)
	program := buildProgram(b, "miner")
	for _, hang := range []string{"nothing", "starts", "everything"} {
		b.Run("hangs="+hang, func(b *testing.B) {
			m := startMiner(b, program, "--heartbeat", "1s")
			f := m.attachFleet(workers, 1, taskTime)
			m.pledge(sectors)
			time.Sleep(warmUp)

			hung, others := f.workers[0], f.workers[1:]
			hung.startsHang.Store(hang != "nothing")
			hung.checksHang.Store(hang == "everything")
			for _, w := range others {
				w.takeGaps()
			}
			measured := time.Duration(b.N) * window
			time.Sleep(measured)

			var gaps []time.Duration
			for _, w := range others {
				gaps = append(gaps, w.takeGaps()...)
			}
			if must(b, f.firstFault()); len(gaps) == 0 {
				b.Fatal("the other workers got no task")
			}
			slices.Sort(gaps)
			b.ReportMetric(float64(len(gaps))/measured.Seconds(), "starts/s")
			b.ReportMetric(milliseconds(gaps[len(gaps)/2]), "gap-p50-ms")
			b.ReportMetric(milliseconds(gaps[len(gaps)*99/100]), "gap-p99-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
