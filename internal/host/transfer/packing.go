package transfer

import (
	"bytes"
	"io"
	"slices"
)

// An empty sector's unsealed file, sealed file and tree-d are a quarter of what it has after PC1, and nearly
// all of their blocks are one node over and over. So a packed stream has one of these for each block:
//
//	the digest, the block
//	repeated, the digest, the one node that fills the block
//
// repeated has a digest's size, and no block will ever be found to have it as its own.
var repeated digest

const nodeSize = 32

func writePacked(out io.Writer, block []byte) error {
	sum := digestOf(block)
	head := sum[:]
	if len(block) > nodeSize && bytes.Equal(block[nodeSize:], block[:len(block)-nodeSize]) {
		head, block = slices.Concat(repeated[:], head), block[:nodeSize]
	}
	if _, err := out.Write(head); err != nil {
		return err
	}
	_, err := out.Write(block)
	return err
}

// readFrame reads a stream's next block, and leaves its digest after it.
func (r *reply) readFrame(framed []byte) error {
	if !r.packed {
		return r.readFull(framed)
	}
	block, sum := framed[:len(framed)-digestSize], framed[len(framed)-digestSize:]
	if err := r.readFull(sum); err != nil {
		return err
	}
	if digest(sum) != repeated {
		return r.readFull(block)
	}
	if err := r.readFull(sum); err != nil {
		return err
	}
	err := r.readFull(block[:min(nodeSize, len(block))])
	for filled := nodeSize; filled < len(block); filled *= 2 {
		copy(block[filled:], block[:filled])
	}
	return err
}
