// Package parents keeps the parent cache: for each proof type, a file that
// lists the 14 parents of every node, which PC1 and unsealing read.
//
// The proofs library would make that file itself, but in place, through a
// mapping that crashes on a full disk, and it trusts any file of the right
// name. One wrong bit there gives replicas that no other box can unseal. So
// this package makes the file first, and checks it before each use.
package parents

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/crypto/blake2b"
)

// Base parents are in a node's own layer, and expander parents in the layer before.
const (
	BaseDegree     = 6
	ExpanderDegree = 8
	Degree         = BaseDegree + ExpanderDegree
)

const (
	nodeSize      = 32
	entrySize     = 4 * Degree
	feistelRounds = 3
)

// An Entry is a node's part of the file: its base parents, and then its expander parents.
type Entry = [Degree]uint32

// A Graph gives the parents of each node. It is the same for every sector of a proof type.
type Graph struct {
	nodes uint64
	// legacy is set for the V1 proof types.
	legacy bool
	// published is the digest of its file, if upstream has published one.
	published string
	// seed is all of the ChaCha key but its last word, which is the node.
	seed [7]uint32
	keys [4]uint64
}

// PoRepID seeds a proof type's graph and replica IDs. go-state-types has one too, but not for the non-interactive types.
func PoRepID(proof abi.RegisteredSealProof) (id [32]byte) {
	binary.LittleEndian.PutUint64(id[:], uint64(proof))
	return id
}

// GraphOf returns a proof type's graph.
func GraphOf(proof abi.RegisteredSealProof) (Graph, error) {
	size, err := proof.SectorSize()
	if err != nil {
		return Graph{}, err
	}
	g := NewGraph(uint64(size)/nodeSize, PoRepID(proof))
	g.legacy, g.published = proof < abi.RegisteredSealProof_StackedDrg2KiBV1_1, published[proof]
	return g, nil
}

// NewGraph returns a graph that need not be any proof type's, as upstream's known answers use.
func NewGraph(nodes uint64, id [32]byte) Graph {
	g := Graph{nodes: nodes}
	seed := sha256.Sum256(append([]byte("Filecoin_DRSample"), id[:]...))
	for i := range g.seed {
		g.seed[i] = binary.LittleEndian.Uint32(seed[4*i:])
	}
	keys := sha256.Sum256(append([]byte("Filecoin_Feistel"), id[:]...))
	for i := range g.keys {
		g.keys[i] = binary.LittleEndian.Uint64(keys[8*i:])
	}
	return g
}

// Nodes is how many each layer has.
func (g Graph) Nodes() uint64 { return g.nodes }

// Entries returns a function that computes any node's entry, without the file.
func (g Graph) Entries() func(node uint64) Entry { return g.expander().entry }

// fileName is the one under which the library looks for the graph.
func (g Graph) fileName() string {
	const hasher = "poseidon_hasher"
	identity := fmt.Appendf(nil, "%sstacked_graph::StackedGraph{expansion_degree: %d base_graph: drgraph::BucketGraph{size: %d; degree: %d; hasher: %s} }",
		hasher, ExpanderDegree, g.nodes, BaseDegree, hasher)
	for _, key := range g.keys {
		identity = binary.LittleEndian.AppendUint64(identity, key)
	}
	identity = binary.LittleEndian.AppendUint32(identity, uint32(g.nodes))
	return fmt.Sprintf("%s%x%s", filePrefix, sha256.Sum256(identity), fileSuffix)
}

func (g Graph) fileSize() int64 { return int64(g.nodes) * entrySize }

// drawnParents are the base parents but the predecessor.
const drawnParents = BaseDegree - 1

// draws are a node's random numbers, two for each drawn parent.
type draws [2 * drawnParents]uint64

func (g *Graph) draw(node uint64) draws {
	var key [8]uint32
	copy(key[:], g.seed[:])
	key[7] = uint32(node)
	var random [2 * chachaBlockSize]uint64
	chacha8(&key, 0, (*[chachaBlockSize]uint64)(random[:]))
	chacha8(&key, 1, (*[chachaBlockSize]uint64)(random[chachaBlockSize:]))
	return draws(random[:])
}

// baseParents are the node's predecessor, and five that are drawn.
func (g *Graph) baseParents(node uint64) (parents [BaseDegree]uint32) {
	if node < 2 {
		return parents
	}
	predecessor, drawn := g.baseOrder()
	parents[predecessor] = uint32(node - 1)
	random := g.draw(node)
	for i := range drawnParents {
		parents[drawn+i] = drawParent(node, random[2*i], random[2*i+1])
	}
	return parents
}

// baseOrder says where the predecessor and the first drawn parent are among the base parents.
func (g *Graph) baseOrder() (predecessor, drawn int) {
	if g.legacy {
		return drawnParents, 0
	}
	return 0, 1
}

// drawParent makes each order of magnitude of distance as likely as another.
func drawParent(node, forBucket, forDistance uint64) uint32 {
	// Distances are measured in a graph that has one node for each draw.
	position := node * drawnParents
	farthest := min(position, 2<<(forBucket%uint64(bits.Len64(position-1))&63))
	nearest := max(2, farthest/2)
	return uint32((position - nearest - forDistance%(farthest-nearest+1)) / drawnParents)
}

// An expander permutes the numbers of all nodes' expander edges with a Feistel network.
type expander struct {
	Graph
	halfBits int
	rounds   *roundTables
}

// maxHalves is how many values half of an edge's number has at 64GiB.
const maxHalves = 1 << 17

// roundTables have each round's function. Hashing each input once is most of what makes this faster than the
// library. Their size is fixed so that a lookup needs no check of bounds, and a small graph touches only their start.
type roundTables [feistelRounds][maxHalves]uint32

func (g Graph) expander() *expander {
	e := &expander{Graph: g, halfBits: (bits.Len64(g.nodes*ExpanderDegree-1) + 1) / 2, rounds: new(roundTables)}
	for round := range e.rounds {
		table := e.rounds[round][:1<<e.halfBits]
		var input [16]byte
		binary.BigEndian.PutUint64(input[8:], g.keys[round])
		for half := range table {
			binary.BigEndian.PutUint64(input[:], uint64(half))
			hash := blake2b.Sum512(input[:])
			table[half] = uint32(binary.BigEndian.Uint64(hash[:]) & uint64(len(table)-1))
		}
	}
	return e
}

// network permutes a power of four, which may be more than there are edges.
func (t *roundTables) network(edge uint64, halfBits int) uint64 {
	half := halfBits & 31 // which spares the shifts a check
	left, right := uint32(edge>>half), uint32(edge)&(1<<half-1)
	left ^= t[0][right%maxHalves]
	right ^= t[1][left%maxHalves]
	left ^= t[2][right%maxHalves]
	return uint64(right)<<half | uint64(left)
}

func (e *expander) nodeOf(edge uint64) uint32 {
	if e.legacy {
		return uint32(edge) / ExpanderDegree
	}
	return uint32(edge / ExpanderDegree)
}

func (e *expander) entry(node uint64) (entry Entry) {
	*(*[BaseDegree]uint32)(entry[:]) = e.baseParents(node)
	for i := range uint64(ExpanderDegree) {
		edge := e.rounds.network(node*ExpanderDegree+i, e.halfBits)
		for edge >= e.nodes*ExpanderDegree {
			edge = e.rounds.network(edge, e.halfBits)
		}
		entry[BaseDegree+i] = e.nodeOf(edge)
	}
	return entry
}
