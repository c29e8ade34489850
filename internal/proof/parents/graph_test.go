package parents

import (
	"bytes"
	"encoding/binary"
	"flag"
	"io"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

var largest = flag.Uint64("largest", 8<<20, "check the published digests up to this sector size")

func TestGraphsHaveTheirPublishedDigests(t *testing.T) {
	for proof, want := range published {
		g, err := GraphOf(proof)
		must(t, err)
		if g.nodes*nodeSize > *largest {
			continue
		}
		if got, _ := g.Generate(io.Discard); got != want {
			t.Errorf("proof type %d: got %s, want %s", proof, got, want)
		}
	}
}

// entries fills a buffer that has been used before.
func (e *expander) entries(first uint64, nodes int) []byte {
	part := bytes.Repeat([]byte{0xff}, nodes*entrySize)
	e.fill(part, first)
	return part
}

// Edges and positions pass 32 bits only at the production sizes.
func TestANodeOfTheProductionGraph(t *testing.T) {
	g, err := GraphOf(abi.RegisteredSealProof_StackedDrg32GiBV1_1)
	must(t, err)
	if got, want := g.fileName(), "v28-sdr-parent-21981246c370f9d76c7a77ab273d94bde0ceb4e938292334960bce05585dc117.cache"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var got [BaseDegree + ExpanderDegree]uint32
	_, err = binary.Decode(g.expander().entries(1000, 1), binary.LittleEndian, &got)
	must(t, err)
	want := [...]uint32{999, 999, 993, 999, 987, 994, 610880257, 52958456, 114467229, 442886740, 935021104, 986163808, 486080124, 611062435}
	if got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestBatchesAgreeWithSingleNodes(t *testing.T) {
	for _, proof := range []abi.RegisteredSealProof{abi.RegisteredSealProof_StackedDrg32GiBV1, abi.RegisteredSealProof_StackedDrg64GiBV1_1} {
		g, err := GraphOf(proof)
		must(t, err)
		e, entries := g.expander(), make([]Entry, 203)
		first := g.nodes - uint64(len(entries))
		_, err = binary.Decode(e.entries(first, len(entries)), binary.LittleEndian, entries)
		must(t, err)
		for i, got := range entries {
			if want := e.entry(first + uint64(i)); got != want {
				t.Fatalf("proof type %d, node %d: got %d, want %d", proof, first+uint64(i), got, want)
			}
		}
	}
}

func TestStreamsAreTheSameWithoutVectorInstructions(t *testing.T) {
	g, err := GraphOf(abi.RegisteredSealProof_StackedDrg64GiBV1_1)
	must(t, err)
	best, portable := g.newStreams(), g.newStreams()
	for _, first := range []uint64{0, 1001, g.nodes - lanes} {
		best.draw(first)
		portable.drawEach(first)
		if used := 2 * len(draws{}); !slices.Equal(best.words[:used], portable.words[:used]) {
			t.Errorf("from node %d: got %x, want %x", first, best.words[:used], portable.words[:used])
		}
	}
}

// BenchmarkNode computes entries of the 32GiB graph, whose tables are the largest.
func BenchmarkNode(b *testing.B) {
	g, _ := GraphOf(abi.RegisteredSealProof_StackedDrg32GiBV1_1)
	e, chunk := g.expander(), make([]byte, chunkNodes*entrySize)
	began := cpuTime()
	for first := g.nodes / 2; b.Loop(); first = (first + chunkNodes) % g.nodes {
		e.fill(chunk, first)
	}
	b.ReportMetric(float64(cpuTime()-began)/float64(b.N*chunkNodes), "cpu-ns/node")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
