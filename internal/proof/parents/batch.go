package parents

import "encoding/binary"

const (
	// batchNodes is how many nodes' edges are permuted at once.
	batchNodes = 8 * lanes
	batchEdges = batchNodes * ExpanderDegree
)

// fill writes the part of the file that begins with a node. It gives what entry does, and is faster.
func (e *expander) fill(part []byte, first uint64) {
	random := e.newStreams()
	var edges permutation
	for len(part) > 0 {
		nodes := min(batchNodes, len(part)/entrySize)
		edges.compute(e, first*ExpanderDegree, nodes*ExpanderDegree)
		for i := range nodes {
			node, entry := first+uint64(i), (*[entrySize]byte)(part[i*entrySize:])
			if i%lanes == 0 {
				random.draw(node)
			}
			e.putBaseParents(entry, node, random, i%lanes)
			for j, edge := range (*[ExpanderDegree]uint64)(edges.permuted[i*ExpanderDegree:]) {
				binary.LittleEndian.PutUint32(entry[4*(BaseDegree+j):], e.nodeOf(edge))
			}
		}
		part, first = part[nodes*entrySize:], first+uint64(nodes)
	}
}

func (g *Graph) putBaseParents(entry *[entrySize]byte, node uint64, random *streams, lane int) {
	if node < 2 {
		clear(entry[:4*BaseDegree])
		return
	}
	predecessor, drawn := g.baseOrder()
	binary.LittleEndian.PutUint32(entry[4*predecessor:], uint32(node-1))
	for i := range drawnParents {
		binary.LittleEndian.PutUint32(entry[4*(drawn+i):], drawParent(node, random.number(lane, 2*i), random.number(lane, 2*i+1)))
	}
}

// A permutation is that of a batch of consecutive edges.
type permutation struct {
	permuted [batchEdges]uint64
	// walking are the edges that have yet to go through the network, and places says whose each is.
	walking [batchEdges]uint64
	places  [batchEdges]uint16
}

// compute sweeps over the edges until none is past the last. Up to half must go through the network again, and no
// CPU can predict which. So each sweep lists those without a branch, apart from its lookups so that they overlap.
func (p *permutation) compute(e *expander, first uint64, count int) {
	for i := range count {
		p.walking[i], p.places[i] = first+uint64(i), uint16(i)
	}
	last := e.nodes*ExpanderDegree - 1
	for count > 0 {
		e.networkAll(p.walking[:count])
		again := uint64(0)
		for i, edge := range p.walking[:count] {
			place := p.places[i]
			p.permuted[place%batchEdges] = edge
			p.walking[again%batchEdges], p.places[again%batchEdges] = edge, place
			again += (last - edge) >> 63 // 1 if it is past the last
		}
		count = int(again)
	}
}

func (e *expander) networkAll(edges []uint64) {
	rounds, halfBits := e.rounds, e.halfBits
	for i, edge := range edges {
		edges[i] = rounds.network(edge, halfBits)
	}
}
