package sdr

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

func (r *rig) finish() Layers {
	r.t.Helper()
	layers, err := r.label(r.t.Context())
	must(r.t, err)
	return layers
}

// mustMake requires another run's files, of which some were there already.
func (r *rig) mustMake(want Layers, resumed int) {
	r.t.Helper()
	got := r.finish()
	if !maps.Equal(got.Sums, want.Sums) || got.Resumed != resumed {
		r.t.Errorf("went on from %d layers to %v, want from %d to %v", got.Resumed, got.Sums, resumed, want.Sums)
	}
	for name, sum := range want.Sums {
		hash := xxh3.New()
		_, _ = hash.Write(readFile(r.t, r.dir, name))
		if sumText(hash) != sum {
			r.t.Errorf("%s does not have its checksum", name)
		}
	}
}

// interrupted has two whole layers and half of the third.
func interrupted(t *testing.T, passes int) *rig {
	r := newRig(t, passes)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.progress = func(p Progress) {
		if p.Done > 2.5/rigLayers {
			cancel()
		}
	}
	if _, err := r.label(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	return r
}

func TestARunGoesOnFromTheLastWholeLayerWithAnyPasses(t *testing.T) {
	want := newRig(t, 1).finish()
	r := interrupted(t, 32)
	var first *Progress
	r.with(Engine{Passes: 1, Parents: r.parents, Progress: func(p Progress) {
		if first == nil {
			first = &p
		}
	}}, r.replica, r.dir).mustMake(want, 2)
	if first.Layer != 3 || first.Layers != rigLayers || first.Done != 2.0/rigLayers {
		t.Errorf("it began with %+v", *first)
	}
}

func TestTheFilesOfWholeLayersAreAllThatAnotherDirectoryNeeds(t *testing.T) {
	r, other := interrupted(t, 1), t.TempDir()
	for _, name := range WholeLayerFiles(r.dir) {
		must(t, os.Rename(filepath.Join(r.dir, name), filepath.Join(other, name)))
	}
	r.with(Engine{Passes: 1, Parents: r.parents}, r.replica, other).mustMake(newRig(t, 1).finish(), 2)
}

func TestKeptReceiptsSpareAnotherRunEveryLayer(t *testing.T) {
	engine, dir := Engine{Passes: 1, Parents: parents.Dir(t.TempDir())}, t.TempDir()
	for _, run := range []struct {
		keep    bool
		resumed int
	}{{true, 0}, {false, 2}, {false, 0}} {
		engine.KeepReceipts = run.keep
		if layers, err := engine.Label(t.Context(), tiny, ReplicaID{}, dir); err != nil || layers.Resumed != run.resumed {
			t.Errorf("%+v: went on from %d layers (%v)", run, layers.Resumed, err)
		}
	}
}

func TestOnlyLayersThatAreItsOwnAndWholeAreKept(t *testing.T) {
	want := newRig(t, 1).finish()
	for name, c := range map[string]struct {
		spoil func(r *rig, layer, receipt string)
		kept  int
	}{
		"a flipped bit":       {func(r *rig, layer, _ string) { r.flip(layer, 77) }, 1},
		"cut short":           {func(_ *rig, layer, _ string) { must(t, os.Truncate(layer, 4096)) }, 1},
		"too long":            {func(r *rig, layer, _ string) { must(t, os.Truncate(layer, r.layerSize()+4096)) }, 1},
		"no receipt":          {func(_ *rig, _, receipt string) { must(t, os.Remove(receipt)) }, 1},
		"half a receipt":      {func(_ *rig, _, receipt string) { must(t, os.Truncate(receipt, 20)) }, 1},
		"no layer beneath it": {func(r *rig, _, _ string) { must(t, os.Remove(filepath.Join(r.dir, LayerName(1)))) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := interrupted(t, 1)
			r.t = t
			c.spoil(r, filepath.Join(r.dir, LayerName(2)), filepath.Join(r.dir, receiptName(2)))
			r.again().mustMake(want, c.kept)
		})
	}

	r, engine, other := interrupted(t, 1), Engine{Passes: 1, Parents: newRig(t, 1).parents}, ReplicaID{1}
	r.with(engine, other, r.dir).mustMake(r.with(engine, other, t.TempDir()).finish(), 0)
}

func TestADamagedLayerOfAnEarlierRunIsReported(t *testing.T) {
	r := interrupted(t, 1)
	r.flip(filepath.Join(r.dir, LayerName(2)), 77)
	r = r.again()
	r.finish()
	r.mustWarn("layer 2 of an earlier run is damaged")
}
