package sdr

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

var benchProof = flag.Int("proof", int(small), "the proof type that BenchmarkLabel labels; 7 is 512MiB")

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkFloor(b *testing.B) {
	if !Accelerated() {
		b.Skip("this CPU lacks the SHA extensions")
	}
	began := cpuTime()
	ChainRounds(b.N)
	b.ReportMetric(float64(cpuTime()-began)/float64(b.N), "cpu-ns/node")
}

// BenchmarkKernel has every parent in the CPU's cache.
func BenchmarkKernel(b *testing.B) {
	for name, k := range map[string]kernel{"best": bestKernel(), "portable": portableKernel} {
		b.Run(name, func(b *testing.B) {
			work, began := randomBatch(1, 2, maxBatch), cpuTime()
			for b.Loop() {
				k(work)
			}
			b.ReportMetric(float64(cpuTime()-began)/float64(b.N*maxBatch), "cpu-ns/node")
		})
	}
}

// scattered is an arena that is far larger than the CPU's caches.
func scattered(b *testing.B) arena {
	a, err := newArena(1 << 24)
	must(b, err)
	b.Cleanup(a.free)
	clear(a)
	return a
}

// BenchmarkScatteredKernel alternates with the floor, since a shared machine's speed drifts.
func BenchmarkScatteredKernel(b *testing.B) {
	if !Accelerated() {
		b.Skip("this CPU lacks the SHA extensions")
	}
	work := randomBatch(1, 2, maxBatch)
	work.arena = scattered(b)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var hashing, floor int64
	for b.Loop() {
		for node := range work.entries {
			for i := parents.BaseDegree - 2; i < parents.Degree; i++ {
				work.entries[node][i] = rand.Uint32N(1 << 24)
			}
		}
		began := threadTime()
		bestKernel()(work)
		between := threadTime()
		ChainRounds(maxBatch)
		hashing, floor = hashing+between-began, floor+threadTime()-between
	}
	b.ReportMetric(float64(hashing)/float64(floor), "floors")
}

func BenchmarkGather(b *testing.B) {
	const chunk, page = 1 << 23, 1 << 15
	a, offsets := scattered(b), make([]uint32, 64*page)
	for i := range offsets {
		offsets[i] = rand.Uint32N(chunk)
	}
	for name, copyLabels := range map[string]func(to, chunk []label, offsets []uint32){"portable": portableGather, "best": gather} {
		b.Run(name, func(b *testing.B) {
			began := cpuTime()
			for i := 0; b.Loop(); i = (i + page) % len(offsets) {
				copyLabels(a[chunk+i:], a[:chunk], offsets[i:][:page])
			}
			b.ReportMetric(float64(cpuTime()-began)/float64(b.N*page), "cpu-ns/label")
		})
	}
}

// BenchmarkLabel uses the box's parent cache, and counts the layers above the first.
func BenchmarkLabel(b *testing.B) {
	proof := abi.RegisteredSealProof(*benchProof)
	size, err := proof.SectorSize()
	must(b, err)
	for _, passes := range Passes() {
		b.Run(fmt.Sprint(passes), func(b *testing.B) {
			for b.Loop() {
				var began time.Duration
				var stats Stats
				engine := Engine{Passes: passes, Parents: parents.DefaultDir(), Progress: func(p Progress) {
					stats = p.Stats
					if p.Layer == 2 && began == 0 {
						began = cpuTime()
					}
				}}
				_, err := engine.Label(b.Context(), proof, ReplicaID{}, b.TempDir())
				must(b, err)
				b.ReportMetric(float64(cpuTime()-began)/float64(int(size)/labelSize*(LayerCount(size)-1)), "cpu-ns/node")
				b.ReportMetric(100*stats.Idle().Seconds()/stats.Labelling.Seconds(), "%idle")
				b.ReportMetric(stats.Checking.Seconds(), "checking-s")
				b.ReportMetric(stats.ReadRate/1e6, "read-MB/s")
			}
		})
	}
}
