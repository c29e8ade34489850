package sdr

import (
	"flag"
	"fmt"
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

// BenchmarkLabel uses the box's parent cache, and counts the layers above the first.
func BenchmarkLabel(b *testing.B) {
	proof := abi.RegisteredSealProof(*benchProof)
	size, err := proof.SectorSize()
	must(b, err)
	for _, passes := range Passes() {
		b.Run(fmt.Sprint(passes), func(b *testing.B) {
			for b.Loop() {
				var began time.Duration
				engine := Engine{Passes: passes, Parents: parents.DefaultDir(), Progress: func(p Progress) {
					if p.Layer == 2 && began == 0 {
						began = cpuTime()
					}
				}}
				layers, err := engine.Label(b.Context(), proof, ReplicaID{}, b.TempDir())
				must(b, err)
				b.ReportMetric(float64(cpuTime()-began)/float64(int(size)/labelSize*(LayerCount(size)-1)), "cpu-ns/node")
				b.ReportMetric(100*layers.Idle().Seconds()/layers.Labelling.Seconds(), "%idle")
				b.ReportMetric(layers.Checking.Seconds(), "checking-s")
				b.ReportMetric(layers.ReadRate/1e6, "read-MB/s")
			}
		})
	}
}
