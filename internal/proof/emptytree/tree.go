// Package emptytree lets the empty sectors on a path share one tree-d. Its
// content follows from the sector's size alone, so any host can check it or make it.
//
// A cache has the tree as a hard link, which to the proofs library and to Lotus is
// a plain file. Deleting one link leaves the others whole. One more link, the shared
// name, is where the next sector finds the tree, and may be deleted at any time.
//
// No tree is written to once it is whole: it is read-only, and a damaged one is
// replaced by a new inode. Where a link cannot be made, a cache gets a tree of its own.
package emptytree

import (
	"io/fs"
	"slices"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

const nodeSize = 32

// A Tree is the content of an empty sector's tree-d: the sector's zeros, then each
// row above them, and last the root. Every row repeats one node.
type Tree struct {
	leafBytes int64
	// nodes has the node of each row, from the leaves up.
	nodes [][]byte
}

// Of is for a valid sector size.
func Of(size abi.SectorSize) Tree {
	node := make([]byte, nodeSize)
	t := Tree{leafBytes: int64(size), nodes: [][]byte{node}}
	for row := size; row > nodeSize; row /= 2 {
		node = piece.Parents(slices.Concat(node, node))
		t.nodes = append(t.nodes, node)
	}
	return t
}

// Size is the length of the file.
func (t Tree) Size() int64 { return 2*t.leafBytes - nodeSize }

// Root is the sector's CommD.
func (t Tree) Root() [nodeSize]byte { return [nodeSize]byte(t.nodes[len(t.nodes)-1]) }

// Fill puts the file's bytes at offset into buffer. They must be whole nodes, within the file.
func (t Tree) Fill(buffer []byte, offset int64) {
	var rowEnd int64
	for row, node := range t.nodes {
		rowEnd += t.leafBytes >> row
		part := buffer[:min(max(rowEnd-offset, 0), int64(len(buffer)))]
		for filled := copy(part, node); filled < len(part); {
			filled += copy(part[filled:], part[:filled])
		}
		buffer, offset = buffer[len(part):], offset+int64(len(part))
	}
}

// IsShared reports whether a cache's entry is a tree-d that other sectors have too, or may
// come to have. Never write to such a file, and read nothing into its time of change: each link moves that.
func IsShared(entry fs.FileInfo) bool {
	return entry.Name() == sectorfile.TreeDName && (entry.Mode().Perm()&0o222 == 0 || Links(entry) > 1)
}

// Links counts a file's names.
func Links(file fs.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Nlink) }
