package workers

import (
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/storiface"
)

// comparedTasks are long, and the same work for every sector.
var comparedTasks = []storiface.TaskType{
	storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2, storiface.TTReplicaUpdate, storiface.TTProveReplicaUpdate2,
}

const (
	runsKept = 9
	// A worker is slow at a task once it has run it slowRuns times, and takes slowRatio times as long as its peers.
	// The difference must also reach slowMargin, since the tasks of small sectors vary more than that by chance.
	slowRuns   = 2
	slowRatio  = 1.25
	slowMargin = time.Second
)

// NoteAttempt takes the time of an attempt that has ended.
func (f *Fleet) NoteAttempt(a sector.Attempt) {
	l, err := f.link(a.Session)
	if err != nil || a.Outcome != sector.OutcomeDone || !slices.Contains(comparedTasks, a.Task) {
		return
	}
	r, id := f.roster, l.rosterID()
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, listed := r.entries[id]
	if !listed {
		return
	}
	times := map[storiface.TaskType][]time.Duration{}
	maps.Copy(times, entry.RunTimes)
	earlier := times[a.Task]
	times[a.Task] = append(slices.Clone(earlier[max(0, len(earlier)+1-runsKept):]), a.Ended.Sub(a.Started))
	entry.RunTimes = times
	r.entries[id], r.unsaved[id] = entry, true
}

// A peerGroup is the workers whose times can be compared. Each PC1 engine has its own.
type peerGroup struct {
	task   storiface.TaskType
	passes int
}

func peerGroupOf(entry db.Worker, task storiface.TaskType) peerGroup {
	if task != storiface.TTPreCommit1 {
		return peerGroup{task: task}
	}
	return peerGroup{task, entry.NativePasses}
}

// compareSpeeds sets each worker's times beside those of the others, by roster ID.
func compareSpeeds(entries map[uuid.UUID]db.Worker) map[uuid.UUID][]api.WorkerSpeed {
	speeds, groups := map[uuid.UUID][]api.WorkerSpeed{}, map[peerGroup][]time.Duration{}
	for id, entry := range entries {
		for _, task := range comparedTasks {
			if times := entry.RunTimes[task]; len(times) > 0 {
				takes, group := median(slices.Sorted(slices.Values(times)), len(times)), peerGroupOf(entry, task)
				speeds[id] = append(speeds[id], api.WorkerSpeed{Task: task, Takes: takes, Runs: len(times)})
				groups[group] = append(groups[group], takes)
			}
		}
	}
	for _, times := range groups {
		slices.Sort(times)
	}
	for id, own := range speeds {
		for i := range own {
			s := &own[i]
			times := groups[peerGroupOf(entries[id], s.Task)]
			if s.Peers = len(times) - 1; s.Peers > 0 {
				place, _ := slices.BinarySearch(times, s.Takes)
				s.PeersTake = median(times, place)
				s.Slow = s.Runs >= slowRuns && s.Ratio() >= slowRatio && s.Takes-s.PeersTake >= slowMargin
			}
		}
	}
	return speeds
}

// median is that of sorted times without the one at leftOut, which may be past the end.
func median(sorted []time.Duration, leftOut int) time.Duration {
	count := len(sorted)
	if leftOut < count {
		count--
	}
	at := func(i int) time.Duration {
		if i >= leftOut {
			i++
		}
		return sorted[i]
	}
	return (at((count-1)/2) + at(count/2)) / 2
}
