package sim

import (
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
)

var (
	fleets     = flag.Uint64("fleets", 12, "how many random fleets to simulate")
	firstFleet = flag.Uint64("first-fleet", 0, "the seed of the benchmark's first random fleet")
)

func example(t testing.TB, name string) *fleetfile.Fleet {
	t.Helper()
	f, err := fleetfile.Read("../../../../examples/fleets/" + name + ".toml")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func run(t testing.TB, f *fleetfile.Fleet) *Result {
	t.Helper()
	result, err := Run(t.Context(), f)
	if err != nil {
		t.Fatalf("%v\n%s", err, f)
	}
	if bound := LowerBound(f); result.Sealed != f.Sectors || result.Makespan < bound {
		t.Fatalf("%d sectors in %s, with a lower bound of %s\n%s", result.Sealed, result.Makespan, bound, f)
	}
	return result
}

func TestOneSectorTakesTheSumOfItsSteps(t *testing.T) {
	f := example(t, "split")
	f.Sectors, f.SeedWait = 1, 75*time.Minute
	result := run(t, f)
	const replicaBytes = 151 * 32 * gib / 10
	want := (5+210+12+75+1+12+1)*60 + (replicaBytes+32*gib)/1.25e9
	if math.Abs(result.Makespan.Seconds()-want) > 0.001 || result.ScratchMoved != replicaBytes || result.StoreMoved != 32*gib {
		t.Errorf("got %s, %d and %d bytes, want %.0f s", result.Makespan, result.ScratchMoved, result.StoreMoved, want)
	}
}

func TestLowerBounds(t *testing.T) {
	// Each is the end of the last round of PC1s, plus what that round leaves for the GPUs.
	const fetch, finish = 415.07 / 3600, 1.0 / 60
	for name, want := range map[string]float64{
		"split": 5.0/60 + 6*3.5 + fetch + 20*0.4/8 + finish,
		"mixed": 5.0/60 + 8*3.0 + fetch + 20*0.4/8 + finish,
		"death": 5.0/60 + 6*3.5 + fetch + 48*0.4/8 + finish,
	} {
		if got := LowerBound(example(t, name)).Hours(); math.Abs(got-want) > 0.001 {
			t.Errorf("%s: got %.3f h, want %.3f", name, got, want)
		}
	}
}

func TestOddFleetsFinishAndKeepTheirBound(t *testing.T) {
	const box = "[[box]]\nthreads = 64\nmemory = '512GiB'\nnetwork = '100Mbit'\nstore = true\n"
	for name, boxes := range map[string]string{
		"PC2 and C2 need no GPU": box + `name = "cpu"
tasks = { AP = "5m", PC1 = "3h", PC2 = "1h", C1 = "1m", C2 = "1h", FIN = "1m" }
` + box + `name = "store"`,
		"a slow link that no replica crosses": box + `name = "all"
gpus = 1
tasks = { AP = "5m", PC1 = "9h", PC2 = "1m", C1 = "1m", C2 = "1m", FIN = "1m" }`,
		"the same, with PC2 longer than PC1": box + `name = "all"
gpus = 1
tasks = { AP = "5m", PC1 = "1m", PC2 = "9h", C1 = "1m", C2 = "1m", FIN = "1m" }`,
		"a box dies more than a day into a task": box + `name = "all"
count = 2
gpus = 1
tasks = { AP = "30h", PC1 = "3h", PC2 = "1h", C1 = "1m", C2 = "1h", FIN = "1m" }
[[event]]
at = "30h"
box = "all-1"
what = "die"`,
	} {
		t.Run(name, func(t *testing.T) {
			f, err := fleetfile.Parse(strings.NewReader("sector_size = '32GiB'\nsectors = 1\n" + boxes))
			if err != nil {
				t.Fatal(err)
			}
			run(t, f)
		})
	}
}

func TestExampleFleets(t *testing.T) {
	for _, name := range []string{"split", "mixed"} {
		f := example(t, name)
		if got, bound := run(t, f).Makespan, LowerBound(f); got > bound*103/100 {
			t.Errorf("%s takes %s, over 3%% more than %s", name, got, bound)
		}
	}
	if r := run(t, example(t, "uniform")); r.Makespan.Hours() > 24.5 || r.ScratchMoved >= tib || r.LongestC2Wait.Hours() > 4.5 {
		t.Errorf("uniform takes %s, moves %d GiB, and has a C2 wait for %s", r.Makespan, r.ScratchMoved/gib, r.LongestC2Wait)
	}
	if r := run(t, example(t, "death")); r.Makespan.Hours() > 25.7 {
		t.Errorf("death takes %s", r.Makespan)
	}
}

func TestIntakeFollowsTheSlowestStage(t *testing.T) {
	f := example(t, "split")
	f.Kinds[0].Count, f.Kinds[1].Count, f.Kinds[1].GPUs, f.Sectors = 3, 1, 1, 200
	// PC1 makes 6 sectors an hour and the GPU takes 2.5, so over 110 would pile up.
	if r := run(t, f); r.MostInFlight > 60 || r.Makespan > LowerBound(f)*102/100 {
		t.Errorf("%d sectors in flight, and %s against a bound of %s", r.MostInFlight, r.Makespan, LowerBound(f))
	}
}

func TestQuickC2IsNotStarvedByFetchedPC2s(t *testing.T) {
	f := example(t, "split")
	f.Kinds[0].Count, f.Kinds[1].Count, f.Kinds[1].GPUs, f.Kinds[1].Tasks[c2], f.Sectors = 3, 1, 1, 2*time.Minute, 60
	if r := run(t, f); r.LongestC2Wait > 2*time.Hour {
		t.Errorf("a C2 waits for %s", r.LongestC2Wait)
	}
}

const (
	gigabit = 1e9 / 8
	tib     = 1 << 40
)

// Each of these fleets leaves a resource idle under a policy that suits the examples.
func TestUnevenFleetsStayNearTheirBounds(t *testing.T) {
	for name, change := range map[string]func(f *fleetfile.Fleet, pc1s, gpus *fleetfile.Kind){
		"a fast link draws on several slow ones at once": func(f *fleetfile.Fleet, pc1s, gpus *fleetfile.Kind) {
			f.Sectors, pc1s.Count, pc1s.Network, gpus.Count, gpus.GPUs = 100, 4, gigabit, 1, 1
		},
		"a box that needs no link goes on while the links are full": func(f *fleetfile.Fleet, pc1s, gpus *fleetfile.Kind) {
			all := example(t, "uniform").Kinds[0]
			all.Count, all.Memory, all.Network, pc1s.Network, gpus.Count, gpus.Network = 1, 256*gib, gigabit, gigabit, 1, gigabit
			f.Kinds = append(f.Kinds, all)
		},
		"PC1 slots without scratch ask for no sectors": func(f *fleetfile.Fleet, pc1s, gpus *fleetfile.Kind) {
			f.Sectors, f.SeedWait, pc1s.Memory, pc1s.Scratch = 150, 75*time.Minute, tib, 800*gib
			gpus.Count, gpus.Scratch, gpus.Tasks[ap] = 2, 1300*gib, 5*time.Minute
		},
	} {
		f := example(t, "split")
		change(f, &f.Kinds[0], &f.Kinds[1])
		if got, bound := run(t, f).Makespan, LowerBound(f); got > bound*110/100 {
			t.Errorf("%s: %s, against a bound of %s", name, got, bound)
		}
	}
}

// Lotus with a cap and storage groups comes within 1% of the bound on the first two.
func TestTheBottleneckIsKeptBusy(t *testing.T) {
	setLinks := func(f *fleetfile.Fleet, rate float64) {
		for i := range f.Kinds {
			f.Kinds[i].Network = rate
		}
	}
	for _, test := range []struct {
		name, example string
		percentOver   float64
		change        func(f *fleetfile.Fleet)
	}{
		{"one GPU box", "split", 0.5, func(f *fleetfile.Fleet) { f.Kinds[1].Count = 1 }},
		{"the link into storage", "uniform", 0.5, func(f *fleetfile.Fleet) { setLinks(f, gigabit) }},
		{"one GPU box with a seed wait and long C2s", "split", 10, func(f *fleetfile.Fleet) {
			f.SeedWait, f.Kinds[1].Count, f.Kinds[1].Tasks[pc2], f.Kinds[1].Tasks[c2] = 75*time.Minute, 1, 8*time.Minute, 20*time.Minute
		}},
		{"the scratch of boxes that could keep their replicas", "split", 10, func(f *fleetfile.Fleet) {
			all := example(t, "uniform").Kinds[0]
			all.Scratch, f.SeedWait = 1300*gib, 75*time.Minute
			f.Kinds[0] = all
		}},
		{"the scratch of a GPU box with slow sources", "split", 10, func(f *fleetfile.Fleet) {
			f.Kinds[0].Network, f.Kinds[1].Count, f.Kinds[1].Scratch = gigabit, 1, 2100*gib
		}},
	} {
		f := example(t, test.example)
		f.Sectors = 200
		test.change(f)
		if got, bound := run(t, f).Makespan, LowerBound(f); got.Hours() > bound.Hours()*(1+test.percentOver/100) {
			t.Errorf("%s: %s, against a bound of %s", test.name, got, bound)
		}
	}
}

// Each box has scratch for two sectors, and each sector needs it for a PC1 or for its later steps.
func TestTheBoundDoesNotCountScratchTwice(t *testing.T) {
	f := example(t, "split")
	all := example(t, "uniform").Kinds[0]
	all.Count, all.Scratch, all.Network = 2, 1100*gib, gigabit
	f.Sectors, f.SeedWait, f.Kinds[1] = 100, 75*time.Minute, all
	// A fetched replica takes 69 minutes to arrive, and stays for 101. Four at a time make 1.41 an hour.
	if got, bound := run(t, f).Makespan, LowerBound(f); bound.Hours() < 100/1.42 || got > bound*115/100 {
		t.Errorf("it takes %s, with a bound of %s", got, bound)
	}
}

func TestTheBoundCountsTheJitterOfTheLastPC1s(t *testing.T) {
	f := example(t, "split")
	f.Kinds[0].Count, f.Sectors, f.Jitter = 2, 45, 0.2
	if got, bound := run(t, f).Makespan, LowerBound(f); got > bound*102/100 {
		t.Errorf("it takes %s, with a bound of %s", got, bound)
	}
}

// A run fails if it stalls or overfills a disk.
func TestEveryFeasibleFleetFinishes(t *testing.T) {
	for seed := range *fleets {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			f := RandomFleet(seed, 1)
			if seed%2 == 0 {
				for i := range f.Kinds {
					f.Kinds[i].Scratch = oneSector + int64(seed*7+uint64(i)*5)%24*32*gib
				}
				f.Sectors = min(f.Sectors, 40)
			}
			run(t, f)
		})
	}
}

func TestRunsRepeat(t *testing.T) {
	f := example(t, "death")
	f.Sectors, f.Jitter = 70, 0.2
	if !reflect.DeepEqual(run(t, f), run(t, f)) {
		t.Error("two runs of one fleet differ")
	}
}

func TestFleetsThatCannotFinish(t *testing.T) {
	for want, change := range map[string]func(*fleetfile.Fleet){
		"no box runs C2": func(f *fleetfile.Fleet) { delete(f.Kinds[1].Tasks, c2) },
		"no box stores":  func(f *fleetfile.Fleet) { f.Kinds[2].Count = 0 },
		"line 6: PC1 fits on no box: pc1: memory: needs 56.01 GiB, 32 GiB free":   func(f *fleetfile.Fleet) { f.Kinds[0].Memory = 32 * gib },
		"line 14: PC2 fits on no box: gpu: scratch: needs 483.2 GiB, has 400 GiB": func(f *fleetfile.Fleet) { f.Kinds[1].Scratch = 400 * gib },
		"line 6: pc1 runs PC2, so it must run C1 too":                             func(f *fleetfile.Fleet) { f.Kinds[0].Tasks[pc2] = time.Hour },
		"too long to simulate": func(f *fleetfile.Fleet) { f.Sectors, f.Kinds[0].Tasks[pc1] = 100_000, 100*time.Hour },
		"0 of 2 sectors sealed, because PC2 waits: gpu-1: disabled": func(f *fleetfile.Fleet) {
			f.Sectors, f.Kinds[1].Count, f.Events = 2, 1, []fleetfile.Event{{At: time.Hour, Box: "gpu-1", What: fleetfile.Die}}
		},
	} {
		f := example(t, "split")
		change(f)
		if _, err := Run(t.Context(), f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// BenchmarkRandomFleets reports how far 100 random fleets end from their lower bounds, in percent.
func BenchmarkRandomFleets(b *testing.B) {
	var gaps []float64
	for b.Loop() {
		gaps = nil
		for seed := range uint64(100) {
			f := RandomFleet(*firstFleet+seed, 4)
			gaps = append(gaps, 100*(run(b, f).Makespan.Hours()/LowerBound(f).Hours()-1))
		}
	}
	slices.Sort(gaps)
	b.ReportMetric(gaps[50], "median-%")
	b.ReportMetric(gaps[90], "p90-%")
	b.ReportMetric(gaps[99], "worst-%")
}
