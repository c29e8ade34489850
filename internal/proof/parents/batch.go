package parents

import "encoding/binary"

const (
	// lanes is how many nodes' random numbers are drawn at once.
	lanes = 8
	// batchNodes is how many nodes' edges are permuted at once.
	batchNodes = 8 * lanes
)

// entries is a part of the file. It gives what entry does, and is faster.
func (e *expander) entries(first, end uint64) []byte {
	file := make([]byte, (end-first)*entrySize)
	var edges [batchNodes * ExpanderDegree]uint64
	var random [lanes]draws
	for batch := first; batch < end; batch += batchNodes {
		nodes := min(batchNodes, end-batch)
		e.permuteAll(batch*ExpanderDegree, edges[:nodes*ExpanderDegree])
		for i := range nodes {
			if i%lanes == 0 {
				e.drawLanes(batch+i, &random)
			}
			entry := (*[entrySize]byte)(file[(batch+i-first)*entrySize:])
			for j, parent := range e.baseParents(batch+i, &random[i%lanes]) {
				binary.LittleEndian.PutUint32(entry[4*j:], parent)
			}
			for j, edge := range (*[ExpanderDegree]uint64)(edges[i*ExpanderDegree:]) {
				binary.LittleEndian.PutUint32(entry[4*(BaseDegree+j):], e.nodeOf(edge))
			}
		}
	}
	return file
}

func (g *Graph) drawEach(first uint64, random *[lanes]draws) {
	for lane := range random {
		random[lane] = g.draw(first + uint64(lane))
	}
}

// permuteAll permutes consecutive edges. Up to half must go through the network again, and no CPU can
// predict which. So each sweep lists those without a branch, apart from its lookups so that they overlap.
func (e *expander) permuteAll(first uint64, edges []uint64) {
	var list [batchNodes * ExpanderDegree]uint16
	pending := list[:len(edges)]
	for i := range edges {
		edges[i], pending[i] = first+uint64(i), uint16(i)
	}
	last := e.nodes*ExpanderDegree - 1
	for len(pending) > 0 {
		for _, i := range pending {
			edges[i] = e.network(edges[i])
		}
		again := 0
		for _, i := range pending {
			pending[again] = i
			again += int((last - edges[i]) >> 63) // 1 if it is past the last
		}
		pending = pending[:again]
	}
}
