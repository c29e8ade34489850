package workers

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

func TestAWorkerIsSlowBesideThoseWithTheSameEngine(t *testing.T) {
	const pc1, hour = storiface.TTPreCommit1, time.Hour
	entries := map[uuid.UUID]db.Worker{}
	add := func(name string, passes int, times ...time.Duration) {
		entries[uuid.New()] = db.Worker{Name: name, NativePasses: passes, RunTimes: map[storiface.TaskType][]time.Duration{pc1: times}}
	}
	add("quick", 0, 3*hour, 3*hour)
	add("one bad run", 0, 4*hour, 20*hour, 4*hour)
	add("slow", 0, 6*hour, 6*hour)
	add("run once", 0, 5*hour)
	add("native", 16, 9*hour, 9*hour)
	add("tiny", 1, 100*time.Millisecond, 100*time.Millisecond)
	add("tiny, and twice that", 1, 200*time.Millisecond, 200*time.Millisecond)

	got := map[string]api.WorkerSpeed{}
	for id, speeds := range compareSpeeds(entries) {
		got[entries[id].Name] = speeds[0]
	}
	want := map[string]api.WorkerSpeed{
		"quick":                {Task: pc1, Takes: 3 * hour, Runs: 2, PeersTake: 5 * hour, Peers: 3},
		"one bad run":          {Task: pc1, Takes: 4 * hour, Runs: 3, PeersTake: 5 * hour, Peers: 3},
		"slow":                 {Task: pc1, Takes: 6 * hour, Runs: 2, PeersTake: 4 * hour, Peers: 3, Slow: true},
		"run once":             {Task: pc1, Takes: 5 * hour, Runs: 1, PeersTake: 4 * hour, Peers: 3},
		"native":               {Task: pc1, Takes: 9 * hour, Runs: 2},
		"tiny":                 {Task: pc1, Takes: 100 * time.Millisecond, Runs: 2, PeersTake: 200 * time.Millisecond, Peers: 1},
		"tiny, and twice that": {Task: pc1, Takes: 200 * time.Millisecond, Runs: 2, PeersTake: 100 * time.Millisecond, Peers: 1},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAWorkerThatTakesAnothersNameAndAddressReplacesIt(t *testing.T) {
	old, fresh, beside := uuid.New(), uuid.New(), uuid.New()
	entries := map[uuid.UUID]db.Worker{
		old:    {Name: "box", Address: "10.0.0.1:3456", LastContact: time.Unix(1, 0)},
		fresh:  {Name: "box", Address: "10.0.0.1:3456", LastContact: time.Unix(3, 0)},
		beside: {Name: "box", Address: "10.0.0.1:3457", LastContact: time.Unix(2, 0)},
	}
	dropReplaced(entries)
	if _, kept := entries[old]; kept || len(entries) != 2 {
		t.Errorf("got %+v", entries)
	}
}
