package sdr

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// ErrSelfCheck means that the engine caught a wrong label. The box is at fault, and not the sector.
var ErrSelfCheck = errors.New("the native engine failed a self-check, so this box's CPU, memory or disk may be faulty")

func failedCheck(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrSelfCheck, fmt.Sprintf(format, args...))
}

// Upstream's own test labels 11 layers of a small graph. knownAnswers has the last label, by the number of nodes.
var (
	knownReplica = ReplicaID(bytes.Repeat([]byte{0x09}, 32))
	knownPoRepID = [32]byte(bytes.Repeat([]byte{0x7b}, 32))
	knownAnswers = map[int]string{
		64:  "cfef0db78bf3b3ab9f1169774d2e7a77bc9054499d954834b51ca7c788110206",
		128: "6d67c468cf81ab2289c1c9c72fa8777a232de4c1323dc0c6bd552ccc187c770f",
	}
)

const knownLayers = 11

// checkKnownAnswers runs a kernel over whole layers in memory.
func checkKnownAnswers(k kernel) error {
	for nodes, want := range knownAnswers {
		entryOf := parents.NewGraph(uint64(nodes), knownPoRepID).Entries()
		b := batch{layerID: layerID{Replica: knownReplica}, arena: make(arena, 2*nodes), entries: make([]parents.Entry, nodes)}
		for node := range b.entries {
			b.entries[node] = entryOf(uint64(node))
			for i := parents.BaseDegree; i < parents.Degree; i++ {
				b.entries[node][i] += slot(nodes)
			}
		}
		for b.Number = 1; b.Number <= knownLayers; b.Number++ {
			copy(b.arena[nodes:], b.arena[:nodes])
			k(b)
		}
		if hex.EncodeToString(b.arena[nodes-1][:]) != want {
			return failedCheck("a known answer came out wrong")
		}
	}
	return nil
}

// checkSample recomputes one node of a batch that a kernel has labelled.
func (b batch) checkSample() error {
	i := rand.IntN(len(b.entries))
	if b.label(b.first+i, b.arena, &b.entries[i]) != b.arena[b.out+slot(i)] {
		return failedCheck("two kernels disagree on node %d of layer %d", b.first+i, b.Number)
	}
	return nil
}

// auditedNodes is small, since each takes 15 random reads, and a fault in the plan or the queues spoils millions.
const auditedNodes = 32

// audit recomputes nodes from all over a layer's file. It shares nothing with the hasher:
// it computes the parents without the graph's file, and reads their labels from the layers' files.
func (l *labeller) audit(id layerID, path string) error {
	defer l.checks.start().stop()
	stretch := l.nodes / auditedNodes
	nodes := make([]int, auditedNodes)
	for i := range nodes {
		nodes[i] = i*stretch + rand.IntN(stretch)
	}
	return l.auditNodes(id, path, nodes)
}

func (l *labeller) auditNodes(id layerID, path string, nodes []int) error {
	own, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = own.Close() }()
	before := own
	if id.Number > 1 {
		if before, err = os.Open(filepath.Join(l.dir, LayerName(id.Number-1))); err != nil {
			return err
		}
		defer func() { _ = before.Close() }()
	}
	for _, node := range nodes {
		right, err := auditNode(id, node, l.entryOf(uint64(node)), own, before)
		if err != nil {
			return err
		}
		if !right {
			return failedCheck("node %d of %s does not follow from its parents", node, path)
		}
	}
	return nil
}

func auditNode(id layerID, node int, entry parents.Entry, own, before *os.File) (right bool, err error) {
	labels := make([]label, parents.Degree)
	for i, parent := range entry[:id.degree()] {
		file := own
		if i >= parents.BaseDegree {
			file = before
		}
		if _, err := file.ReadAt(labels[i][:], int64(parent)*labelSize); err != nil {
			return false, err
		}
		entry[i] = slot(i)
	}
	var stored label
	_, err = own.ReadAt(stored[:], int64(node)*labelSize)
	return stored == id.label(node, labels, &entry), err
}
