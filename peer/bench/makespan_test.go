package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/peer/lotussim"
	"github.com/sealyard/sealyard/peer/rig"
	"github.com/sealyard/sealyard/scheduler"
)

const (
	tib          = 1 << 40
	makespansCap = 4 * time.Minute
	// tunedInFlight is the cap on sealing sectors that suits these fleets. With a
	// seed wait, a sector is in flight for longer, and so more of them must be.
	tunedInFlight, tunedWithSeedWait = 80, 100
	// operator is as quick to clear up after a dead box as our miner is.
	operator = scheduler.DefaultWorkerTimeout
)

// A contest is one workload, and the ways in which Lotus is set up for it.
type contest struct {
	name string
	// fleets has one for each box that may die, and our figure is the mean over them.
	fleets []*fleetfile.Fleet
	rivals []*rival
	// targets adds the rows of those that do not involve Lotus.
	targets func(*table, contest, sim.Result)
	// beat is the target for the ratio to each rival, if there is one.
	beat string
}

const below, neverBehind = "< 1", "≤ 1"

func measureMakespans(t *testing.T, results *table) {
	hold(t, results, smallContests(t), makespansCap)
	noteSetups(results, tunedInFlight)
}

func measureLargeBatches(t *testing.T, results *table) {
	hold(t, results, largeContests(t), makespansCap)
	noteSetups(results, tunedWithSeedWait)
}

func noteSetups(results *table, inFlight int) {
	results.notef("Tuned is Lotus held to %d sectors in flight. By hand is an operator who aborts the dead box's tasks after %s.", inFlight, operator)
}

// hold runs the contests, and gives Lotus's runs this much real time in all.
func hold(t *testing.T, results *table, contests []contest, timeCap time.Duration) {
	runLotus(t, contests, results, capped(timeCap))
	for _, c := range contests {
		ours := runOurs(t, c)
		if c.targets != nil {
			c.targets(results, c, ours)
		}
		for _, r := range c.rivals {
			results.add(r.compare(c, ours.Makespan))
		}
	}
	results.notef("Lotus chooses at random: its figures are medians, with the range and the number of runs. With a death they are means.")
}

func smallContests(t *testing.T) []contest {
	death := readFleet(t, "death")
	return []contest{
		{"split", fleets(readFleet(t, "split")), rivals(tunedInFlight, lotussim.Options{}), nearLowerBound, below},
		{"mixed", fleets(readFleet(t, "mixed")), rivals(tunedInFlight, lotussim.Options{}), nearLowerBound, below},
		{"death", eachDeath(death), append(rivals(tunedInFlight, lotussim.Options{AbortAfter: operator}), &rival{runs: 1}), deathTarget, ""},
		{"uniform", fleets(readFleet(t, "uniform")), rivals(tunedInFlight, lotussim.Options{}, lotussim.Options{Groups: true}), uniformTargets, ""},
	}
}

func largeContests(t *testing.T) []contest {
	large := func(name string, setups ...lotussim.Options) contest {
		fleet := readFleet(t, name)
		fleet.Sectors, fleet.Jitter, fleet.SeedWait = 1000, 0.2, 75*time.Minute
		for i := range fleet.Kinds {
			fleet.Kinds[i].Scratch = 8 * tib
		}
		return contest{name: name, fleets: fleets(fleet), rivals: rivals(tunedWithSeedWait, setups...), beat: neverBehind}
	}
	return []contest{
		large("split", lotussim.Options{}),
		large("mixed", lotussim.Options{}),
		large("death", lotussim.Options{AbortAfter: operator}),
		large("uniform", lotussim.Options{}, lotussim.Options{Groups: true}),
	}
}

func readFleet(t *testing.T, name string) *fleetfile.Fleet {
	fleet, err := fleetfile.Read(filepath.Join(rig.Root, "examples", "fleets", name+".toml"))
	rig.Must(t, err)
	return fleet
}

func fleets(one *fleetfile.Fleet) []*fleetfile.Fleet { return []*fleetfile.Fleet{one} }

// eachDeath gives the fleet's one death to each box of that kind in turn.
func eachDeath(fleet *fleetfile.Fleet) (each []*fleetfile.Fleet) {
	boxes, death := fleet.Boxes(), fleet.Events[0]
	kind := boxes[slices.IndexFunc(boxes, func(b fleetfile.Box) bool { return b.Name == death.Box })].Kind
	for _, box := range boxes {
		if box.Kind == kind {
			variant := *fleet
			variant.Events = []fleetfile.Event{{At: death.At, Box: box.Name, What: death.What}}
			each = append(each, &variant)
		}
	}
	return each
}

// runOurs runs each fleet once, as our scheduler leaves nothing to chance.
func runOurs(t *testing.T, c contest) (mean sim.Result) {
	for _, fleet := range c.fleets {
		result, err := sim.Run(t.Context(), fleet)
		rig.Must(t, err)
		if result.Sealed != fleet.Sectors {
			t.Fatalf("%s: we sealed %d of %d sectors", c.name, result.Sealed, fleet.Sectors)
		}
		n := len(c.fleets)
		mean.Makespan += result.Makespan / time.Duration(n)
		mean.LongestC2Wait += result.LongestC2Wait / time.Duration(n)
		mean.ScratchMoved += result.ScratchMoved / int64(n)
	}
	return mean
}

func hours(d time.Duration) string { return fmt.Sprintf("%.2f h", d.Hours()) }

func boundRow(c contest, ours sim.Result, target string, limit time.Duration) row {
	bound := sim.LowerBound(c.fleets[0])
	return row{c.name, hours(ours.Makespan), "lower bound " + hours(bound), ours.Makespan.Hours() / bound.Hours(), target, verdictOf(ours.Makespan <= limit)}
}

func nearLowerBound(results *table, c contest, ours sim.Result) {
	results.add(boundRow(c, ours, "≤ 1.03", sim.LowerBound(c.fleets[0])*103/100))
}

func deathTarget(results *table, c contest, ours sim.Result) {
	const limit = 25*time.Hour + 42*time.Minute
	results.add(boundRow(c, ours, "≤ "+hours(limit), limit))
}

func uniformTargets(results *table, c contest, ours sim.Result) {
	const limit, c2Limit = 24*time.Hour + 30*time.Minute, 4*time.Hour + 30*time.Minute
	results.add(boundRow(c, ours, "≤ "+hours(limit), limit))

	tebibytes := func(bytes int64) string { return fmt.Sprintf("%.2f TiB", float64(bytes)/tib) }
	moved := row{measure: c.name + ", moved between scratch paths", ours: tebibytes(ours.ScratchMoved), target: "< 1 TiB", verdict: verdictOf(ours.ScratchMoved < tib)}
	waited := row{measure: c.name + ", longest wait for C2", ours: hours(ours.LongestC2Wait), target: "≤ " + hours(c2Limit), verdict: verdictOf(ours.LongestC2Wait <= c2Limit)}
	for _, r := range c.rivals {
		if r.options.InFlight == 0 && len(r.finished) > 0 {
			moved.against += fmt.Sprintf("%s %s; ", r, tebibytes(medianOf(r, func(run lotussim.Result) int64 { return run.ScratchMoved })))
			waited.against += fmt.Sprintf("%s %s; ", r, hours(medianOf(r, func(run lotussim.Result) time.Duration { return run.LongestC2Wait })))
		}
	}
	moved.against, waited.against = strings.TrimSuffix(moved.against, "; "), strings.TrimSuffix(waited.against, "; ")
	results.add(moved)
	results.add(waited)
}
