package sdr

import (
	"context"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

var productionChunks = flag.Int("production-chunks", 0,
	"label this many of the 128 chunks of a 32GiB sector's first layer; 17 pass 4 GiB. Each takes 0.7 GiB of disk, and the plan 3.6 GiB")

// headWriter keeps only the start of what it is written.
type headWriter struct {
	to   io.Writer
	left int64
}

func (w *headWriter) Write(data []byte) (int, error) {
	kept, err := w.to.Write(data[:min(w.left, int64(len(data)))])
	w.left -= int64(kept)
	return len(data), err
}

// Offsets pass 32 bits only at the production sizes. The plan is that of the whole graph, of which only a part is stored.
func TestPartOfAProductionSector(t *testing.T) {
	if *productionChunks == 0 {
		t.Skip("takes minutes and gigabytes: give -production-chunks")
	}
	const proof, published = abi.RegisteredSealProof_StackedDrg32GiBV1_1, "93deeac5e3052b6927467d4b2641bb782f05491de18d510147c93eeedd8672da"
	dir := t.TempDir()
	l, err := Engine{Passes: 1}.labellerFor(proof, knownReplica, dir)
	must(t, err)
	nodes := *productionChunks * l.chunk
	l.plan = &plan{shape: l.shape, index: new(planIndex), graph: create(t, dir, "graph"), file: create(t, dir, "plan")}

	began := cpuTime()
	must(t, buildPlan(l.plan.file, l.shape, func(planner io.Writer) error {
		digest, err := l.graph.Generate(io.MultiWriter(planner, &headWriter{l.plan.graph, int64(nodes+l.chunk) * entrySize}))
		if digest != published {
			t.Errorf("the graph has the digest %s", digest)
		}
		return err
	}))
	must(t, l.plan.readIndex())
	info, err := l.plan.file.Stat()
	must(t, err)
	needs, arena := NeedsOf(32<<30, 1), uint64(l.arenaLabels(l.plan.farPages()))*labelSize
	t.Logf("graph and plan: %s of CPU time; a plan of %d bytes; an arena of %d; needs are %+v", cpuTime()-began, info.Size(), arena, needs)
	if arena > needs.Memory || uint64(info.Size()+parents.FileSize(32<<30)) > needs.Shared {
		t.Error("the needs are too low")
	}

	l.passes, l.plan.passes = 32, 32 // for a smaller arena: the first layer is made alike
	path := labelFirstChunks(t, l, *productionChunks)
	sample := make([]int, 2000)
	for i := range sample {
		sample[i] = rand.IntN(nodes)
	}
	must(t, l.auditNodes(layerID{l.replica, 1}, path, append(sample, nodes-1)))
}

func create(t *testing.T, dir, name string) *os.File {
	file, err := os.Create(filepath.Join(dir, name))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// labelFirstChunks is makeLayer with a sparse file. The part of the arena for a layer before stays untouched.
func labelFirstChunks(t *testing.T, l *labeller, chunks int) (path string) {
	must(t, l.takeMemory())
	defer l.arena.free()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	l.progress = func(p Progress) {
		if p.Done*float64(l.layers*l.chunks()) > float64(chunks)-0.5 {
			stop()
		}
	}
	y := l.newLayer(1)
	y.file = create(t, l.dir, "layer")
	began := cpuTime()
	if err := y.fill(ctx, receipt{}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	took := cpuTime() - began
	_, err := y.file.WriteAt(view[byte](y.chunkLabels(chunks-1)), int64(chunks-1)*y.chunkSize()) // if the writer stopped first
	must(t, err)
	var usage unix.Rusage
	must(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	t.Logf("%d chunks: %s of CPU time, %s for a node; at most %d MiB of memory", chunks, took, took/time.Duration(chunks*l.chunk), usage.Maxrss>>10)
	return y.file.Name()
}
