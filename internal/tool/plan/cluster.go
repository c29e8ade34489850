package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/storiface"
)

// What stands in for a figure that the miner has not measured on any box. The
// durations are common ones for 32 GiB, and are scaled by the sector size.
var (
	assumedDurations = map[storiface.TaskType]time.Duration{
		storiface.TTAddPiece: 5 * time.Minute, storiface.TTPreCommit1: 210 * time.Minute, storiface.TTPreCommit2: 12 * time.Minute,
		storiface.TTCommit1: time.Minute, storiface.TTCommit2: 12 * time.Minute, storiface.TTFinalize: time.Minute,
	}
	assumedLink = 1.25e9
)

// defaultBatch is the least number of sectors in a fleet file made from a cluster.
const defaultBatch = 300

// FromCluster describes a live cluster as a fleet, with workers that are alike
// as one kind. The notes say which figures were not measured.
func FromCluster(size abi.SectorSize, profiles []api.WorkerProfile) (fleet *fleetfile.Fleet, notes []string) {
	fleet = &fleetfile.Fleet{SectorSize: size}
	usual, notes := usualFigures(size, profiles)
	for _, profile := range profiles {
		kind := kindOf(profile, usual)
		if len(kind.Tasks) == 0 && !kind.Store {
			continue
		}
		if at := slices.IndexFunc(fleet.Kinds, func(other fleetfile.Kind) bool { return alike(kind, other) }); at >= 0 {
			merge(&fleet.Kinds[at], kind)
			continue
		}
		name := kind.Name
		for n := 2; slices.ContainsFunc(fleet.Kinds, func(other fleetfile.Kind) bool { return strings.EqualFold(other.Name, kind.Name) }); n++ {
			kind.Name = fmt.Sprintf("%s.%d", name, n)
		}
		fleet.Kinds = append(fleet.Kinds, kind)
	}
	fleet.Sectors = max(defaultBatch, 30*len(profiles))
	return fleet, notes
}

// usualFigures are the means over the cluster.
func usualFigures(size abi.SectorSize, profiles []api.WorkerProfile) (usual fleetfile.Kind, notes []string) {
	mean := func(figure func(api.WorkerProfile) float64) float64 {
		var sum, count float64
		for _, profile := range profiles {
			if value := figure(profile); value > 0 {
				sum, count = sum+value, count+1
			}
		}
		return sum / max(1, count)
	}

	usual.Tasks = map[storiface.TaskType]time.Duration{}
	var untimed []string
	for _, task := range sim.Stages {
		usual.Tasks[task] = time.Duration(mean(func(p api.WorkerProfile) float64 { return float64(p.Durations[task]) }))
		if usual.Tasks[task] == 0 {
			usual.Tasks[task] = max(time.Second, time.Duration(float64(assumedDurations[task])*float64(size)/(32<<30)))
			// A first run that has lasted longer already is the better guess.
			for _, profile := range profiles {
				usual.Tasks[task] = max(usual.Tasks[task], profile.Running[task])
			}
			untimed = append(untimed, task.Short())
		}
	}
	if len(untimed) > 0 {
		notes = append(notes, fmt.Sprintf("Not timed on any worker yet, and so assumed: %s.", strings.Join(untimed, ", ")))
	}
	usual.Network = mean(func(p api.WorkerProfile) float64 { return p.Link })
	if usual.Network == 0 {
		usual.Network = assumedLink
		notes = append(notes, "No large transfer has been timed yet, so the network's speed is assumed.")
	}
	return usual, notes
}

func kindOf(profile api.WorkerProfile, usual fleetfile.Kind) fleetfile.Kind {
	kind := fleetfile.Kind{
		Name: stem(profile.Name), Count: 1, Threads: max(1, profile.Threads), Memory: profile.Memory, GPUs: profile.GPUs,
		Network: cmp.Or(profile.Link, usual.Network), Scratch: profile.Scratch, Store: profile.Store,
		Tasks: map[storiface.TaskType]time.Duration{}, Env: map[string]string{},
	}
	// Every worker can finalize, but only one that runs PC2 ever does.
	_, holdsReplicas := profile.Durations[storiface.TTPreCommit2]
	for _, task := range sim.Stages {
		inPlace := task == storiface.TTCommit1 || task == storiface.TTFinalize
		if duration, enabled := profile.Durations[task]; enabled && (holdsReplicas || !inPlace) {
			kind.Tasks[task] = cmp.Or(duration, usual.Tasks[task])
		}
	}
	for _, setting := range profile.Overrides {
		kind.Env[setting.Name] = setting.Value
	}
	return kind
}

// stem is a worker's name without its number, as a fleet file takes it.
func stem(name string) string {
	letters := slices.DeleteFunc([]rune(name), func(r rune) bool { return !unicode.IsPrint(r) })
	name = string(letters[:min(len(letters), 56)])
	if bare := strings.TrimRight(name, "0123456789"); strings.HasSuffix(bare, "-") || strings.HasSuffix(bare, "_") {
		name = bare[:len(bare)-1]
	}
	return cmp.Or(strings.TrimSpace(name), "box")
}

func alike(a, b fleetfile.Kind) bool {
	near := func(x, y, fraction float64) bool { return math.Abs(x-y) <= fraction*max(x, y) }
	for task, x := range a.Tasks {
		// The short steps vary more, and decide little.
		slack := time.Minute
		if task == storiface.TTPreCommit1 || task == storiface.TTPreCommit2 || task == storiface.TTCommit2 {
			slack = time.Second
		}
		if y, both := b.Tasks[task]; !both || (x-y).Abs() >= slack && !near(float64(x), float64(y), 0.1) {
			return false
		}
	}
	return len(a.Tasks) == len(b.Tasks) && a.Threads == b.Threads && a.GPUs == b.GPUs && a.Store == b.Store && maps.Equal(a.Env, b.Env) &&
		near(float64(a.Memory), float64(b.Memory), 0.01) && near(float64(a.Scratch), float64(b.Scratch), 0.02) && near(a.Network, b.Network, 0.3)
}

func merge(into *fleetfile.Kind, box fleetfile.Kind) {
	into.Count++
	into.Memory, into.Scratch = min(into.Memory, box.Memory), min(into.Scratch, box.Scratch)
	into.Network += (box.Network - into.Network) / float64(into.Count)
	for task, duration := range box.Tasks {
		into.Tasks[task] += (duration - into.Tasks[task]) / time.Duration(into.Count)
	}
}
