package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/storiface"
)

type durations = map[storiface.TaskType]time.Duration

func TestAClusterBecomesAFleetFile(t *testing.T) {
	labeller := func(name string, pc1 time.Duration) api.WorkerProfile {
		return api.WorkerProfile{Name: name, Threads: 64, Memory: 512 << 30, Scratch: 8 << 40, Durations: durations{
			storiface.TTAddPiece: 0, storiface.TTPreCommit1: pc1, storiface.TTFinalize: 0,
		}}
	}
	fleet, notes := FromCluster(32<<30, []api.WorkerProfile{
		labeller("rack-01", 175*time.Minute), labeller("rack-02", 185*time.Minute), labeller("rack-03", 6*time.Hour),
		{Name: "idle", Threads: 8, Memory: 64 << 30},
		{
			Name: "gpu", Threads: 64, Memory: 512 << 30, GPUs: 2, Link: 25e9 / 8, Store: true,
			Overrides: []storiface.Setting{{Name: "C2_MAX_CONCURRENT", Value: "1"}},
			Durations: durations{storiface.TTPreCommit2: 9 * time.Minute, storiface.TTCommit1: time.Minute, storiface.TTCommit2: 0, storiface.TTFinalize: time.Minute},
		},
	})

	const want = `sector_size = '32 GiB'
sectors = 300

[[box]]
name = 'rack'
count = 2
threads = 64
memory = '512 GiB'
network = '25Gbit'
scratch = '8 TiB'
tasks = { AP = '5m', PC1 = '3h' }

[[box]]
name = 'rack.2'
threads = 64
memory = '512 GiB'
network = '25Gbit'
scratch = '8 TiB'
tasks = { AP = '5m', PC1 = '6h' }

[[box]]
name = 'gpu'
threads = 64
memory = '512 GiB'
gpus = 2
network = '25Gbit'
store = true
tasks = { PC2 = '9m', C2 = '12m', C1 = '1m', FIN = '1m' }
env = { C2_MAX_CONCURRENT = '1' }
`
	if diff := cmp.Diff(want, fleet.String()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"Not timed on any worker yet, and so assumed: AP, C2."}, notes); diff != "" {
		t.Error(diff)
	}
	read, err := fleetfile.Parse(strings.NewReader(fleet.String()))
	if err != nil {
		t.Fatal(err)
	}
	if r := report(t, read, false); r.Sealed != defaultBatch {
		t.Errorf("its plan seals %d sectors", r.Sealed)
	}
}

func TestTheBottleneckOfALiveClusterIsThePlans(t *testing.T) {
	box := func(name, slots string, task storiface.TaskType, takes time.Duration) api.WorkerProfile {
		return api.WorkerProfile{
			Name: name, Threads: 64, Memory: 512 << 30, Store: true,
			Overrides: []storiface.Setting{{Name: task.Short() + "_MAX_CONCURRENT", Value: slots}, {Name: "PC2_MAX_PARALLELISM", Value: "1"}},
			Durations: durations{task: takes, storiface.TTAddPiece: time.Second, storiface.TTCommit1: 0, storiface.TTCommit2: 0, storiface.TTFinalize: 0},
		}
	}
	held := box("trees", "2", storiface.TTPreCommit2, 0)
	held.Running = durations{storiface.TTPreCommit2: time.Minute}
	for _, test := range []struct {
		trees  api.WorkerProfile
		want   string
		perDay float64
	}{
		{box("trees", "1", storiface.TTPreCommit2, 8*time.Second), "PC2", 10800},
		{box("trees", "2", storiface.TTPreCommit2, 8*time.Second), "PC1", 17280},
		{held, "PC2", 2880},
	} {
		profiles := []api.WorkerProfile{box("labels", "4", storiface.TTPreCommit1, 20*time.Second), test.trees}
		fleet, _ := FromCluster(2<<10, profiles)
		fleet.Sectors = 5
		read, err := fleetfile.Parse(strings.NewReader(fleet.String()))
		if err != nil {
			t.Fatal(err)
		}
		got, planned := Bottleneck(2<<10, profiles), report(t, read, false)
		if got.Resource != test.want || got.SectorsPerDay != test.perDay || planned.Bottleneck != test.want {
			t.Errorf("got %+v, and %s from the plan; want %s at %g", got, planned.Bottleneck, test.want, test.perDay)
		}
	}
}

func TestBoxesOfUnequalSpeedStayApartWhateverTheSectorSize(t *testing.T) {
	box := func(pc1, fin time.Duration) api.WorkerProfile {
		return api.WorkerProfile{Name: "box", Threads: 8, Memory: 64 << 30, Durations: durations{
			storiface.TTPreCommit1: pc1, storiface.TTPreCommit2: time.Second, storiface.TTFinalize: fin,
		}}
	}
	fleet, _ := FromCluster(8<<20, []api.WorkerProfile{box(10*time.Second, time.Second), box(10*time.Second, 9*time.Second), box(40*time.Second, time.Second)})
	if len(fleet.Kinds) != 2 || fleet.Kinds[1].Tasks[storiface.TTPreCommit1] != 40*time.Second {
		t.Errorf("the fleet is\n%s", fleet)
	}
}
