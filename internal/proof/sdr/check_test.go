package sdr

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// A rig labels a small graph that has all 128 chunks.
type rig struct {
	*labeller
	t *testing.T
}

const (
	rigNodes  = 1 << 12
	rigLayers = 3
)

func newRig(t *testing.T, passes int) *rig {
	return (&rig{t: t}).with(Engine{Passes: passes, Parents: parents.Dir(t.TempDir())}, knownReplica, t.TempDir())
}

func (r *rig) with(e Engine, replica ReplicaID, dir string) *rig {
	return &rig{e.newLabeller(parents.NewGraph(rigNodes, knownPoRepID), rigLayers, replica, dir), r.t}
}

// again is a new run in the same directories.
func (r *rig) again() *rig {
	return r.with(Engine{Passes: r.passes, Parents: r.parents}, r.replica, r.dir)
}

// aroundBatch replaces the kernel for one batch.
func (r *rig) aroundBatch(layer, first int, faulty func(b batch, right kernel) (made, used tally)) {
	right := r.kernel
	r.kernel = func(b batch) (made, used tally) {
		if b.Number == layer && b.first == first && len(b.arena) > rigNodes/4 { // and not a known answer's
			return faulty(b, right)
		}
		return right(b)
	}
}

// atLayer acts just before a layer is begun.
func (r *rig) atLayer(layer int, act func()) {
	r.progress = func(p Progress) {
		if p.Layer == layer && p.Done == float64(layer-1)/rigLayers {
			act()
		}
	}
}

func (r *rig) flip(path string, offset int) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(r.t, err)
	_, err = file.WriteAt([]byte{readFile(r.t, path)[offset] ^ 1}, int64(offset))
	must(r.t, errors.Join(err, file.Close()))
}

// mustCatch also requires that the layer which the fault has spoiled got no name, and that no run would go on from the others.
func (r *rig) mustCatch(cause string, layer int) {
	r.t.Helper()
	_, err := r.label(r.t.Context())
	if !errors.Is(err, ErrSelfCheck) || !strings.Contains(err.Error(), cause) {
		r.t.Errorf("%d passes: got %v, want a failed check: %s", r.passes, err, cause)
	}
	if _, err := os.Stat(filepath.Join(r.dir, LayerName(layer))); !errors.Is(err, fs.ErrNotExist) {
		r.t.Errorf("%d passes: layer %d has its name", r.passes, layer)
	}
	if left := WholeLayerFiles(r.dir); len(left) > 0 {
		r.t.Errorf("%d passes: %v are left to go on from", r.passes, left)
	}
}

func TestAWrongKernelFailsTheKnownAnswers(t *testing.T) {
	r := newRig(t, 1)
	r.kernel = func(b batch) (made, used tally) {
		b.Number++
		return portableKernel(b)
	}
	r.mustCatch("known answer", 1)
}

func TestTheSecondKernelCatchesAFirstThatGoesWrongLater(t *testing.T) {
	for layer := 1; layer <= rigLayers; layer++ {
		r := newRig(t, 1)
		r.aroundBatch(layer, rigNodes/2, func(b batch, right kernel) (made, used tally) {
			b.Replica[0] ^= 1
			return right(b)
		})
		r.mustCatch("two kernels disagree", layer)
	}
}

func TestAFlipInTheLayerBeforeIsCaughtInMemory(t *testing.T) {
	for _, passes := range Passes() {
		r := newRig(t, passes)
		r.aroundBatch(2, rigNodes/2, func(b batch, right kernel) (made, used tally) {
			b.arena[b.entries[3][parents.Degree-1]][7] ^= 0x80
			return right(b)
		})
		r.mustCatch("labels of layer 1 changed", 2)
	}
}

func TestAFlipInAFarQueueIsCaught(t *testing.T) {
	r := newRig(t, 1)
	r.aroundBatch(1, rigNodes/2, func(b batch, right kernel) (made, used tally) {
		for _, entry := range b.entries {
			if int(entry[1]) >= 2*r.chunk {
				b.arena[entry[1]][0] ^= 1
				break
			}
		}
		return right(b)
	})
	r.mustCatch("a copy of a label of layer 1", 1)
}

func TestAFlipInTheLastLayerIsCaughtInMemory(t *testing.T) {
	r := newRig(t, 1)
	// A flip of the label itself would race with the writer, so this one is in what the kernel says that it made.
	r.aroundBatch(rigLayers, rigNodes-r.batch, func(b batch, right kernel) (made, used tally) {
		made, used = right(b)
		made.Words ^= 1
		return made, used
	})
	r.mustCatch("a label of layer 3 changed in memory", rigLayers)
}

func TestALayerThatChangesOnTheDiskIsCaught(t *testing.T) {
	for _, passes := range Passes() {
		r := newRig(t, passes)
		r.atLayer(2, func() { r.flip(filepath.Join(r.dir, LayerName(1)), 100) })
		r.mustCatch("does not read back", 2)
	}
}

func TestALayerThatChangesBetweenPassesIsCaught(t *testing.T) {
	r := newRig(t, 16)
	r.aroundBatch(2, rigNodes/8, func(b batch, right kernel) (made, used tally) {
		// Each label is used eight times, so some of these are still to come.
		for node := range 16 {
			r.flip(filepath.Join(r.dir, LayerName(1)), node*labelSize)
		}
		return right(b)
	})
	r.mustCatch("labels of layer 1 changed", 2)
}

func TestTheLastLayerIsReadBack(t *testing.T) {
	r := newRig(t, 1)
	r.aroundBatch(rigLayers, rigNodes/2, func(b batch, right kernel) (made, used tally) {
		r.flip(filepath.Join(r.dir, partialName(rigLayers)), rigNodes/4*labelSize)
		return right(b)
	})
	if _, err := r.label(t.Context()); !errors.Is(err, ErrSelfCheck) {
		t.Errorf("got %v", err)
	}
}

// Both kernels and all tallies agree on labels that were made from the wrong parents.
func TestTheAuditCatchesWrongParents(t *testing.T) {
	r := newRig(t, 1)
	right := r.kernel
	r.kernel = func(b batch) (made, used tally) {
		for i := range b.entries {
			if entry := &b.entries[i]; b.Number == 2 && len(b.arena) > rigNodes {
				entry[6], entry[7] = entry[7], entry[6]
			}
		}
		return right(b)
	}
	r.mustCatch("does not follow from its parents", 2)
}

func TestADamagedGraphOrPlanIsMadeAgainAndCostsOneLayer(t *testing.T) {
	want := newRig(t, 16).finish()
	for name, damage := range map[string]func(r *rig, graph, plan string){
		"the graph":  func(r *rig, graph, _ string) { r.flip(graph, rigNodes*int(entrySize)/2) },
		"a far list": func(r *rig, _, plan string) { r.flip(plan, int(r.askedAt(r.chunks()))) },
		"an offset":  func(r *rig, _, plan string) { r.flip(plan, int(r.askedAt(5))) },
		"cut short":  func(r *rig, _, plan string) { must(t, os.Truncate(plan, r.askedAt(5))) },
	} {
		r := newRig(t, 16)
		graph := r.parents.PathOf(r.graph)
		r.atLayer(2, sync.OnceFunc(func() { damage(r, graph, graph+r.planSuffix()) }))
		t.Log(name)
		r.mustMake(want, 1)
		r.mustWarn("the parent cache is damaged")
	}

	r := newRig(t, 16)
	r.finish()
	r.flip(r.parents.PathOf(r.graph)+r.planSuffix(), 1<<16) // in the index
	must(t, DropReceipts(r.dir))
	r = r.again()
	r.mustMake(want, 0)
	r.mustWarn("the parent cache is damaged")
}

// mustWarn looks at the last report of a run that has ended.
func (r *rig) mustWarn(of string) {
	r.t.Helper()
	var last Progress
	r.progress = func(p Progress) { last = p }
	r.report(r.layers, r.chunks())
	if !strings.Contains(last.Warning, of) {
		r.t.Errorf("the warning is %q", last.Warning)
	}
}

func TestCancellingStopsARun(t *testing.T) {
	for _, passes := range Passes() {
		r := newRig(t, passes)
		ctx, cancel := context.WithCancel(t.Context())
		r.aroundBatch(2, rigNodes/2, func(b batch, right kernel) (made, used tally) {
			cancel()
			return right(b)
		})
		if _, err := r.label(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%d passes: got %v", passes, err)
		}
	}
}
