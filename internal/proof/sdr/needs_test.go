package sdr

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/proof/parents"
)

// checkNeeds compares what is promised with a proof type's real plan.
func checkNeeds(t testing.TB, dir parents.Dir, proof abi.RegisteredSealProof, passes int) {
	l, err := Engine{Passes: passes, Parents: dir}.labellerFor(proof, ReplicaID{}, "")
	must(t, err)
	p, err := l.findPlan(false)
	must(t, err)
	defer p.close()
	needs := NeedsOf(abi.SectorSize(l.layerSize()), passes)
	if arena := uint64(l.arenaLabels(p.farPages())) * labelSize; arena > needs.Memory-processMemory {
		t.Errorf("proof type %d in %d passes has an arena of %d bytes, and needs are %+v", proof, passes, arena, needs)
	}
	info, err := os.Stat(p.file.Name())
	must(t, err)
	if shared := uint64(info.Size() + int64(l.nodes)*entrySize); shared > needs.Shared {
		t.Errorf("proof type %d in %d passes shares %d bytes, and needs are %+v", proof, passes, shared, needs)
	}
}

func TestNeedsCoverWhatIsTaken(t *testing.T) {
	dir := parents.Dir(t.TempDir())
	for _, passes := range Passes() {
		checkNeeds(t, dir, tiny, passes)
		checkNeeds(t, dir, small, passes)
	}
}

func TestSlotsFitIn32BitsAtTheLargestSize(t *testing.T) {
	for _, passes := range Passes() {
		if labels := NeedsOf(64<<30, passes).Memory / labelSize; labels > 1<<32 {
			t.Errorf("%d passes take %d labels", passes, labels)
		}
	}
}

func TestAWarningNamesWhatWouldHelp(t *testing.T) {
	const nodes, busy = 1 << 30, (1 << 30) * time.Microsecond // so 16 passes need 512 MB/s
	for _, c := range []struct {
		passes int
		stats  Stats
		want   string
	}{
		{32, Stats{WaitedForReads: busy / 2, ReadRate: 700e6}, "use --pc1-passes 16"},
		{32, Stats{WaitedForReads: 3 * busy, ReadRate: 250e6}, "use --pc1-passes 1"},
		{16, Stats{WaitedForReads: busy / 2, ReadRate: 5e9}, "may lack a free CPU"},
		{32, Stats{WaitedForReads: busy / 2, ReadRate: 90e6, LackedCPU: busy}, "run fewer tasks at once"},
		{32, Stats{WaitedForWrites: busy / 2, WriteRate: 3e9, LackedCPU: busy}, "run fewer tasks at once"},
		{16, Stats{WaitedForWrites: busy / 2, WriteRate: 20e6, LackedCPU: busy / 10}, "use a faster disk"},
		{1, Stats{WaitedForReads: busy / 2, ReadRate: 60e6}, "use a faster disk"},
		{16, Stats{WaitedForWrites: busy / 2, WriteRate: 20e6}, "use a faster disk"},
		{16, Stats{WaitedForGraph: busy / 2}, parents.Variable + " to a faster disk"},
		{16, Stats{WaitedForReads: busy / 20, ReadRate: 600e6}, ""},
	} {
		l := labeller{shape: shapeOf(nodes, c.passes)}
		c.stats.Labelling = busy + c.stats.Idle()
		if got := l.warning(c.stats, l.chunks()); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%d passes, %+v: got %q, want %q", c.passes, c.stats, got, c.want)
		}
	}
}
