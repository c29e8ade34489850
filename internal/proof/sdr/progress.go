package sdr

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/proof/parents"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// Progress is how far the labelling has come, and how it has gone.
type Progress struct {
	storiface.Progress
	// Warning, unless empty, says what was found damaged and made again, or what slows the hasher.
	Warning string `json:",omitzero"`
	Stats   Stats
}

// Stats are where a run's time went.
type Stats struct {
	// Labelling is the time from the first node to the last. The hasher was idle for the three parts of it that follow.
	Labelling                                       time.Duration
	WaitedForReads, WaitedForWrites, WaitedForGraph time.Duration
	// LackedCPU is how long the process's threads were ready to run, and had no CPU.
	LackedCPU time.Duration
	// ReadRate and WriteRate are the layers' bytes a second, while the disk was being asked.
	ReadRate, WriteRate float64
	// Checking is the CPU time of the self-checks. It leaves out those that take less time than reading the clock:
	// one node of each batch, the far lists' checksums, and the tallies that are taken as labels are made or copied.
	Checking time.Duration
}

// Idle is how long the hasher waited.
func (s Stats) Idle() time.Duration { return s.WaitedForReads + s.WaitedForWrites + s.WaitedForGraph }

func (l *labeller) statsSoFar() Stats {
	stats := l.stats
	stats.Labelling, stats.ReadRate, stats.WriteRate = time.Since(l.began), l.reads.rate(), l.writes.rate()
	stats.Checking, stats.LackedCPU = l.checks.total(), runDelay()-l.delayBefore
	return stats
}

// report tells of a layer that has some chunks done.
func (l *labeller) report(layer, chunks int) {
	if l.progress == nil {
		return
	}
	stats := l.statsSoFar()
	done, all := (layer-1)*l.chunks()+chunks, l.layers*l.chunks()
	warnings := slices.Clone(l.damage)
	if slow := l.warning(stats, done); slow != "" {
		warnings = append(warnings, slow)
	}
	p := Progress{storiface.Progress{Layer: layer, Layers: l.layers, Done: float64(done) / float64(all)}, strings.Join(warnings, "; "), stats}
	if made := done - l.resumed*l.chunks(); made > 0 {
		p.Left = stats.Labelling / time.Duration(made) * time.Duration(all-done)
	}
	l.progress(p)
}

// The hasher must have been idle for this long, and for this share of its time, before that is worth a warning.
const (
	idleTimeLimit  = 2 * time.Second
	idleShareLimit = 0.1
)

// warning names what the hasher has mostly waited for, and what would help.
func (l *labeller) warning(stats Stats, chunksDone int) string {
	share := stats.Idle().Seconds() / stats.Labelling.Seconds()
	nodes := (chunksDone - l.resumed*l.chunks()) * l.chunk
	// Each layer begins with a wait for one pass, so less than a layer says nothing.
	if stats.Idle() < idleTimeLimit || share < idleShareLimit || nodes < l.nodes {
		return ""
	}
	waited := fmt.Sprintf("PC1 waits %.0f%% of its time", 100*share)
	// The disk's rates include those delays, so they say nothing then.
	if stats.LackedCPU >= stats.Idle() {
		return waited + " for its threads that read and write, which lack a free CPU: run fewer tasks at once"
	}
	switch max(stats.WaitedForReads, stats.WaitedForWrites, stats.WaitedForGraph) {
	case stats.WaitedForGraph:
		return fmt.Sprintf("%s for the parent cache: leave memory free to cache it, or set %s to a faster disk", waited, parents.Variable)
	case stats.WaitedForWrites:
		return fmt.Sprintf("%s for the scratch disk, which writes %s for it: run fewer at once, or use a faster disk", waited, units.DiskRate(stats.WriteRate))
	}
	waited = fmt.Sprintf("%s for the scratch disk, which reads %s for it", waited, units.DiskRate(stats.ReadRate))
	nodeTime := (stats.Labelling - stats.Idle()) / time.Duration(nodes)
	switch better := MostPasses(stats.ReadRate, nodeTime); {
	case better < l.passes:
		return fmt.Sprintf("%s, where %d passes need %s: use --pc1-passes %d", waited, l.passes, units.DiskRate(ReadRate(l.passes, nodeTime)), better)
	case l.passes > 1:
		return waited + ": that is enough, so the thread that reads may lack a free CPU"
	}
	return waited + ": run fewer at once, or use a faster disk"
}

// runDelay is Stats.LackedCPU since the process began, or zero if the kernel does not count it.
func runDelay() (delay time.Duration) {
	threads, _ := procfs.AllThreads(os.Getpid())
	for _, thread := range threads {
		stat, _ := thread.Schedstat() // it may just have ended
		delay += time.Duration(stat.WaitingNanoseconds)
	}
	return delay
}

// A diskMeter adds up reads or writes.
type diskMeter struct{ bytes, nanoseconds atomic.Int64 }

func (m *diskMeter) note(bytes int64, took time.Duration) {
	m.bytes.Add(bytes)
	m.nanoseconds.Add(int64(took))
}

func (m *diskMeter) rate() float64 {
	return float64(m.bytes.Load()) / time.Duration(max(m.nanoseconds.Load(), 1)).Seconds()
}

// A meter adds up CPU time. A nil one counts nothing.
type meter struct{ nanoseconds atomic.Int64 }

// A lap is a stretch of one goroutine's work, during which it keeps its thread.
type lap struct {
	meter *meter
	began int64
}

func (m *meter) start() lap {
	if m == nil {
		return lap{}
	}
	runtime.LockOSThread()
	return lap{m, threadTime()}
}

func (l lap) stop() {
	if l.meter != nil {
		l.meter.nanoseconds.Add(threadTime() - l.began)
		runtime.UnlockOSThread()
	}
}

func (m *meter) total() time.Duration { return time.Duration(m.nanoseconds.Load()) }

func threadTime() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // Linux always has this clock
	return now.Nano()
}
