package sdr

import (
	"math"
	"math/bits"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

const (
	maxChunks = 128
	// maxBlocks is how many parts of the graph have a checksum each.
	maxBlocks = 16 * maxChunks
	// maxBatch is how many nodes a kernel hashes in one call, which cannot be preempted.
	maxBatch = 1024
	// blocksAhead is how many blocks of the graph are in memory.
	blocksAhead = 4
)

// A shape is how a layer is cut up. Its sizes count nodes, and all are powers of two.
type shape struct {
	nodes  int
	passes int
	// A chunk is written and read at once, a block of the graph is read at once,
	// and a page is the unit in which queues take memory.
	chunk, block, batch, page int
}

func shapeOf(nodes uint64, passes int) shape {
	s := shape{nodes: int(nodes), passes: passes}
	s.chunk = max(s.nodes/maxChunks, 4)
	s.block = max(s.nodes/maxBlocks, min(s.chunk, maxBatch))
	s.batch = min(s.block, maxBatch)
	s.page = max(s.chunk/256, min(s.chunk, 64))
	return s
}

func log2(powerOfTwo int) int { return bits.TrailingZeros(uint(powerOfTwo)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func (s shape) chunks() int { return s.nodes / s.chunk }

func (s shape) layerSize() int64 { return int64(s.nodes) * labelSize }

func (s shape) chunkSize() int64 { return int64(s.chunk) * labelSize }

// asked is how many times the next layer asks for a label of one chunk. The
// expander is a permutation, so every label is asked for exactly eight times.
func (s shape) asked() int { return parents.ExpanderDegree * s.chunk }

// passPages is the memory of the queues of the layer before.
//
// A pass fills each queue until the next pass reaches it, so on average a queue is half
// full: with 16 passes, 8/15/2 layers in all. The rest lets the reader run ahead, by a quarter
// of a pass. It must cover the queues' draining unevenly, or reader and hasher would wait
// for each other: six standard deviations are more than a quarter only at the test sizes.
func (s shape) passPages() int {
	full := float64(s.asked()) / float64(s.passes-1)
	ahead := max(full/4, 6*math.Sqrt(float64(s.asked()))/2)
	const partPages = 2 // at each end of a queue
	perQueue := ceilDiv(int(full/2+ahead), s.page) + partPages
	return s.chunks()*perQueue + ceilDiv(parents.ExpanderDegree*s.batch+int(full), s.page)
}

// beforeLabels is the memory for the layer before.
func (s shape) beforeLabels() int {
	if s.passes == 1 {
		return s.nodes
	}
	return s.chunk + s.passPages()*s.page
}

// arenaLabels is all the memory for labels, given the far queues' at their peak.
func (s shape) arenaLabels(farPages int) int { return 2*s.chunk + s.beforeLabels() + farPages*s.page }
