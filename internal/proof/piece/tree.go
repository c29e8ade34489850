package piece

import "github.com/prysmaticlabs/gohashtree"

const (
	// A piece's commitment is the root of a binary tree over its padded bytes. A
	// parent is the SHA-256 of its two children, cut to 254 bits.
	nodeSize = 32
	// batchSize is the bytes of parents that are made at once. The hasher cannot be preempted.
	batchSize = 128 * nodeSize
)

// Parents replaces an even number of nodes with the level above them.
func Parents(nodes []byte) []byte {
	batch := make([]byte, min(batchSize, len(nodes)/2))
	for from := 0; from < len(nodes); from += 2 * batchSize {
		children := nodes[from:min(from+2*batchSize, len(nodes))]
		made := batch[:len(children)/2]
		if err := gohashtree.HashByteSlice(made, children); err != nil {
			panic(err) // only for an odd number
		}
		for last := nodeSize - 1; last < len(made); last += nodeSize {
			made[last] &= 0xff >> (8*nodeSize - elementBits)
		}
		copy(nodes[from/2:], made)
	}
	return nodes[:len(nodes)/2]
}

// rootOf reduces a whole level, which it overwrites.
func rootOf(nodes []byte) []byte {
	for len(nodes) > nodeSize {
		nodes = Parents(nodes)
	}
	return nodes
}

// rootWithZeros finds the root of a piece from the first nodes of one level,
// each of which covers width bytes. The rest of the piece is zeros.
func rootWithZeros(nodes []byte, width, pieceSize uint64) []byte {
	zeros := make([]byte, nodeSize, 2*nodeSize)
	for covered := uint64(nodeSize); covered < pieceSize; covered *= 2 {
		if covered >= width {
			if len(nodes)/nodeSize%2 == 1 {
				nodes = append(nodes, zeros...)
			}
			nodes = Parents(nodes)
		}
		zeros = Parents(append(zeros, zeros...))
	}
	if len(nodes) == 0 {
		return zeros
	}
	return nodes
}
