package sdr

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// randomBatch has parents anywhere before each node, which is always one of them for the next.
func randomBatch(seed uint64, layer, nodes int) batch {
	const given = 64
	random := rand.New(rand.NewPCG(seed, 0))
	b := batch{
		layerID: layerID{Replica: ReplicaID{byte(seed)}, Number: layer}, arena: make(arena, given+nodes), out: given,
		first: random.IntN(1<<31 - nodes), entries: make([]parents.Entry, nodes),
	}
	words := view[uint64](b.arena[:given])
	for i := range words {
		words[i] = random.Uint64()
	}
	for node := range b.entries {
		for i := range b.entries[node] {
			b.entries[node][i] = slot(random.IntN(given + node))
		}
		b.entries[node][0] = slot(given + node - 1)
	}
	return b
}

func TestTheKernelsAgree(t *testing.T) {
	if !Accelerated() {
		t.Skip("this CPU has only the portable kernel")
	}
	for seed := range uint64(200) {
		layer, nodes := 1+int(seed%11), 1+int(seed%17)
		fast, plain := randomBatch(seed, layer, nodes), randomBatch(seed, layer, nodes)
		if seed%5 == 0 {
			fast.first, plain.first = 0, 0
		}
		made, used := acceleratedKernel()(fast)
		wantMade, wantUsed := portableKernel(plain)
		if !slices.Equal(fast.arena, plain.arena) || made != wantMade || used != wantUsed {
			t.Fatalf("seed %d: they differ on %d nodes of layer %d", seed, nodes, layer)
		}
	}
}

func TestBothGathersAgreeAndStayInsideTheChunk(t *testing.T) {
	a, err := newArena(3 * 128)
	must(t, err)
	defer a.free()
	copy(view[byte](a), counted(128))
	for count := 1; count < 100; count++ {
		offsets := view[uint32](counted(16))[:count]
		gather(a[128:], a[:128], offsets)
		portableGather(a[256:], a[:128], offsets)
		if !slices.Equal(a[128:256], a[256:]) {
			t.Fatalf("they differ on %d labels", count)
		}
	}
}

func TestATallyShowsAnyFlippedBitOfALabelThatIsUsedEightTimes(t *testing.T) {
	right := []label{trimmedHash(nil)}
	for bit := range 8 * labelSize {
		wrong := slices.Clone(right)
		wrong[0][bit/8] ^= 1 << (bit % 8)
		if tallyOf(wrong).times(8) == tallyOf(right).times(8) {
			t.Errorf("bit %d does not show", bit)
		}
	}
}
