package piece

import "crypto/sha256"

// A piece's commitment is the root of a binary tree over its padded bytes. A
// parent is the SHA-256 of its two children, cut to 254 bits.
const nodeSize = sha256.Size

// parents replaces an even number of nodes with the level above them.
func parents(nodes []byte) []byte {
	for i := 0; i < len(nodes); i += 2 * nodeSize {
		parent := sha256.Sum256(nodes[i : i+2*nodeSize])
		parent[nodeSize-1] &= 0xff >> (8*nodeSize - elementBits)
		copy(nodes[i/2:], parent[:])
	}
	return nodes[:len(nodes)/2]
}

// rootOf reduces a whole level, which it overwrites.
func rootOf(nodes []byte) []byte {
	for len(nodes) > nodeSize {
		nodes = parents(nodes)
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
			nodes = parents(nodes)
		}
		zeros = parents(append(zeros, zeros...))
	}
	if len(nodes) == 0 {
		return zeros
	}
	return nodes
}
