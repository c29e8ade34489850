package plan

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
)

// In this fleet PC1 makes 14 sectors in 4 hours, which is 84 a day, and the GPUs could take 120.
const twoKinds = `
sector_size = "32GiB"
sectors = 42

[[box]]
name = "pc1"
count = 2
threads = 64
memory = "512GiB"
network = "10Gbit"
tasks = { AP = "5m", PC1 = "4h" }

[[box]]
name = "gpu"
threads = 64
memory = "512GiB"
gpus = 2
network = "10Gbit"
store = true
tasks = { PC2 = "12m", C1 = "1m", C2 = "12m", FIN = "1m" }
`

// parse reads twoKinds with pairs of old and new text.
func parse(t *testing.T, edits ...string) *fleetfile.Fleet {
	t.Helper()
	fleet, err := fleetfile.Parse(strings.NewReader(strings.NewReplacer(edits...).Replace(twoKinds)))
	if err != nil {
		t.Fatal(err)
	}
	return fleet
}

func report(t *testing.T, fleet *fleetfile.Fleet, withAdditions bool) *Report {
	t.Helper()
	r, err := Make(t.Context(), fleet, withAdditions)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFiguresAgreeWithArithmetic(t *testing.T) {
	r := report(t, parse(t), false)
	const sectors, sectorTiB, replicaTiB = 42, 32.0 / 1024, 15.1 * 32 / 1024
	hours := r.MakespanHours
	for name, figure := range map[string]struct{ got, want float64 }{
		"sealed":          {float64(r.Sealed), sectors},
		"sectors a day":   {r.SectorsPerDay, sectors * 24 / hours},
		"TiB a day":       {r.TiBPerDay, sectors * sectorTiB * 24 / hours},
		"TiB moved":       {r.ScratchMovedTiB, sectors * replicaTiB},
		"long-run limit":  {r.Limits[0].SectorsPerDay, 84},
		"use of the GPUs": {r.Use[1].GPUs, sectors * 0.4 / 2 / hours},
		"use of the link": {r.Use[1].NetworkIn, sectors * replicaTiB * tib / 1.25e9 / 3600 / hours},
	} {
		if math.Abs(figure.got-figure.want) > figure.want/1000 {
			t.Errorf("%s: got %g, want %g", name, figure.got, figure.want)
		}
	}
	if len(r.OneMore) > 0 || !strings.HasPrefix(r.BottleneckDetail, "pc1 runs 7 at once (virtual memory") {
		t.Errorf("got the additions %v, and the detail %q", r.OneMore, r.BottleneckDetail)
	}
}

func TestTheBottleneckFollowsTheFleet(t *testing.T) {
	for want, edits := range map[string][]string{
		"PC1":              nil,
		"GPUs":             {"gpus = 2", "gpus = 1"},
		"network into PC2": {"10Gbit", "1Gbit"},
		"scratch for PC1":  {"count = 2", "count = 2\nscratch = '2TiB'"},
	} {
		if got := report(t, parse(t, edits...), false).Bottleneck; got != want {
			t.Errorf("with %q the bottleneck is %s, want %s", edits, got, want)
		}
	}
}

func TestOneMoreBoxIsTheLargerFleet(t *testing.T) {
	fleet := parse(t)
	more := report(t, fleet, true).OneMore
	if len(more) != 2 || fleet.Kinds[0].Count != 2 {
		t.Fatalf("got %+v, and the fleet now has %d PC1 boxes", more, fleet.Kinds[0].Count)
	}
	pc1, gpu := more[0], more[1]
	if want := report(t, parse(t, "count = 2", "count = 3"), false).MakespanHours; pc1.MakespanHours != want {
		t.Errorf("one more PC1 box takes %g h, and a fleet of three %g h", pc1.MakespanHours, want)
	}
	if pc1.Limit.Resource != "GPUs" || pc1.LimitGain != 120-84 || gpu.LimitGain != 0 {
		t.Errorf("got %+v and %+v, want only the PC1 box to raise the limit, to that of the GPUs", pc1, gpu)
	}
}

func TestAPlanCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Make(ctx, parse(t), true); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
