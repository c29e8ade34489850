package sdr

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// A ReplicaID is what makes one sector's labels differ from another's.
type ReplicaID [32]byte

// ReplicaIDOf needs a ticket of 32 bytes. commD is the root of tree-d.
func ReplicaIDOf(proof abi.RegisteredSealProof, sector abi.SectorID, ticket abi.SealRandomness, commD [32]byte) ReplicaID {
	var prover [32]byte
	binary.PutUvarint(prover[:], uint64(sector.Miner))
	porep := parents.PoRepID(proof)
	message := append(binary.BigEndian.AppendUint64(prover[:], uint64(sector.Number)), ticket...)
	return trimmedHash(append(append(message, commD[:]...), porep[:]...))
}

// An Engine labels sectors.
type Engine struct {
	// Passes is how many times the layer before is read while a layer is made.
	Passes int
	// Parents holds the graphs and their plans, and gets those that it lacks.
	Parents parents.Dir
	// KeepReceipts lets another run go on from the layers even once they are all made. The caller then calls DropReceipts.
	KeepReceipts bool
	// Waiting, if set, is told what the engine does in place of labelling, and an empty reason when it goes on.
	Waiting func(reason string)
	// Progress, if set, is called by the hasher after each chunk, and once more at the end.
	Progress func(Progress)
}

// Layers are what Label has made.
type Layers struct {
	// Sums has each file's XXH3-128 in hexadecimal, by name, as taken from memory.
	Sums map[string]string
	// Resumed is how many of them an earlier run had made.
	Resumed int
}

// Label writes a replica's layers to a directory, and goes on from those that an
// interrupted run has left there. The calling goroutine does the hashing.
func (e Engine) Label(ctx context.Context, proof abi.RegisteredSealProof, replica ReplicaID, dir string) (Layers, error) {
	l, err := e.labellerFor(proof, replica, dir)
	if err != nil {
		return Layers{}, err
	}
	layers, err := l.label(ctx)
	if err != nil || e.KeepReceipts {
		return layers, err
	}
	return layers, DropReceipts(dir)
}

// Prepare makes a proof type's graph and plan unless they are there, which Label would do by itself.
func (e Engine) Prepare(proof abi.RegisteredSealProof) error {
	l, err := e.labellerFor(proof, ReplicaID{}, "")
	if err != nil {
		return err
	}
	p, err := l.findPlan(false)
	if err == nil {
		p.close()
	}
	return err
}

// A labeller is one run of Label.
type labeller struct {
	shape
	graph    parents.Graph
	layers   int
	replica  ReplicaID
	dir      string
	parents  parents.Dir
	kernel   kernel
	waiting  func(reason string)
	progress func(Progress)

	plan    *plan
	arena   arena
	entryOf func(node uint64) parents.Entry
	// The graph's reader fills empty blocks, and the hasher empties full ones.
	emptyBlocks, fullBlocks chan []parents.Entry

	// began is when the first layer after the resumed ones did, and delayBefore is runDelay as of then.
	began       time.Time
	delayBefore time.Duration
	resumed     int
	// damage says what was made again. It is evidence of a bad disk.
	damage []string
	// stats is the hasher's. The other goroutines add to the meters.
	stats         Stats
	checks        meter
	reads, writes diskMeter
}

func (e Engine) labellerFor(proof abi.RegisteredSealProof, replica ReplicaID, dir string) (*labeller, error) {
	if !Covers(proof) {
		return nil, fmt.Errorf("the native engine does not cover proof type %d", proof)
	}
	if err := CheckPasses(e.Passes); err != nil {
		return nil, err
	}
	graph, err := parents.GraphOf(proof)
	if err != nil {
		return nil, err
	}
	return e.newLabeller(graph, LayerCount(abi.SectorSize(graph.Nodes()*labelSize)), replica, dir), nil
}

func (e Engine) newLabeller(graph parents.Graph, layers int, replica ReplicaID, dir string) *labeller {
	l := &labeller{
		shape: shapeOf(graph.Nodes(), e.Passes), graph: graph, layers: layers, replica: replica, dir: dir,
		parents: e.Parents, kernel: bestKernel(), waiting: e.Waiting, progress: e.Progress,
	}
	if l.waiting == nil {
		l.waiting = func(string) {}
	}
	return l
}

func (l *labeller) label(ctx context.Context) (_ Layers, err error) {
	defer func() {
		// A box that was caught once may have gone wrong earlier, in a hash that no check sampled.
		if errors.Is(err, ErrSelfCheck) {
			err = errors.Join(err, DropReceipts(l.dir))
		}
	}()
	checking := l.checks.start()
	err = checkKnownAnswers(l.kernel)
	checking.stop()
	if err != nil {
		return Layers{}, err
	}
	layers, err := l.labelByPlan(ctx, false)
	if errors.Is(err, parents.ErrDamaged) {
		// No layer that met the damage has been kept, so this costs one at most.
		l.noteDamage(err)
		return l.labelByPlan(ctx, true)
	}
	return layers, err
}

func (l *labeller) noteDamage(err error) {
	if note := fmt.Sprintf("a file is made again, since %v", err); !slices.Contains(l.damage, note) {
		l.damage = append(l.damage, note)
	}
}

func (l *labeller) labelByPlan(ctx context.Context, thorough bool) (_ Layers, err error) {
	if l.plan, err = l.findPlan(thorough); err != nil {
		return Layers{}, err
	}
	defer l.plan.close()
	if err := l.takeMemory(); err != nil {
		return Layers{}, err
	}
	defer l.arena.free()
	return l.makeLayers(ctx)
}

func (l *labeller) takeMemory() (err error) {
	debug.FreeOSMemory() // of making tree-d, the graph or the plan
	l.entryOf = l.graph.Entries()
	l.emptyBlocks, l.fullBlocks = make(chan []parents.Entry, blocksAhead), make(chan []parents.Entry, blocksAhead)
	for range blocksAhead {
		l.emptyBlocks <- make([]parents.Entry, l.block)
	}
	l.arena, err = newArena(l.arenaLabels(l.plan.farPages()))
	return err
}

func (l *labeller) makeLayers(ctx context.Context) (Layers, error) {
	receipts, err := l.resume(ctx)
	if err != nil {
		return Layers{}, err
	}
	l.began, l.delayBefore, l.resumed, l.stats = time.Now(), runDelay(), len(receipts), Stats{}
	var last receipt
	if l.resumed > 0 {
		last = receipts[l.resumed-1]
	}
	for last.Number < l.layers {
		l.report(last.Number+1, 0)
		if last, err = l.makeLayer(ctx, last); err != nil {
			return Layers{}, err
		}
		receipts = append(receipts, last)
	}
	// Each of the other layers was read back for the next.
	if err := l.readBack(ctx, last); err != nil {
		return Layers{}, err
	}
	l.report(l.layers, l.chunks())
	layers := Layers{Sums: map[string]string{}, Resumed: l.resumed}
	for _, r := range receipts {
		layers.Sums[LayerName(r.Number)] = r.Sum
	}
	return layers, nil
}
