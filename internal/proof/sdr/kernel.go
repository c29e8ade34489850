package sdr

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

const (
	headerSize = 64
	// hashedParents is how many labels follow the header. They go round the node's parents.
	hashedParents = 37
)

// A layerID is what, beside its parents, a layer's labels depend on.
type layerID struct {
	Replica ReplicaID
	Number  int
}

// degree is how many parents count: the first layer has none before it.
func (id layerID) degree() int {
	if id.Number == 1 {
		return parents.BaseDegree
	}
	return parents.Degree
}

func (id layerID) header(node int) (header [headerSize]byte) {
	copy(header[:], id.Replica[:])
	binary.BigEndian.PutUint32(header[32:], uint32(id.Number))
	binary.BigEndian.PutUint64(header[36:], uint64(node))
	return header
}

// label is the definition, as plainly as it can be written. The entry holds indexes of labels.
func (id layerID) label(node int, labels []label, entry *parents.Entry) label {
	header := id.header(node)
	message := append(make([]byte, 0, headerSize+hashedParents*labelSize), header[:]...)
	if node > 0 {
		for i := range hashedParents {
			message = append(message, labels[entry[i%id.degree()]][:]...)
		}
	}
	return trimmedHash(message)
}

// trimmedHash is SHA-256 cut to 254 bits, so that it is an element of the proofs' field.
func trimmedHash(message []byte) [32]byte {
	hash := sha256.Sum256(message)
	hash[31] &= 0x3f
	return hash
}

// A batch is consecutive nodes, whose parents have been turned into slots.
type batch struct {
	layerID
	arena   arena
	first   int
	entries []parents.Entry
	// out is the slot for the first node's label.
	out slot
}

// slice is the part of a batch between two of its indexes.
func (b batch) slice(from, to int) batch {
	b.first, b.entries, b.out = b.first+from, b.entries[from:to], b.out+slot(from)
	return b
}

// A kernel labels a batch. It returns the tallies of the labels that it made, and of their expander parents.
type kernel func(batch) (made, used tally)

// portableKernel runs on any CPU, and is the second implementation where there is a faster one.
func portableKernel(b batch) (made, used tally) {
	for i := range b.entries {
		entry := &b.entries[i]
		out := b.arena.span(b.out+slot(i), 1)
		out[0] = b.label(b.first+i, b.arena, entry)
		made.add(tallyOf(out))
		for _, parent := range entry[parents.BaseDegree:b.degree()] {
			used.add(tallyOf(b.arena.span(parent, 1)))
		}
	}
	return made, used
}

// Accelerated reports whether this CPU runs the engine's own kernel.
func Accelerated() bool { return acceleratedKernel() != nil }

func bestKernel() kernel {
	if k := acceleratedKernel(); k != nil {
		return k
	}
	return portableKernel
}
