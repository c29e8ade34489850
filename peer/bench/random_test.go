package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/peer/lotussim"
	"github.com/sealyard/sealyard/peer/rig"
	"github.com/sealyard/sealyard/storiface"
)

const (
	randomFleets, randomRounds = 100, 4
	// randomRunCap is the real time for one run of Lotus. With full disks it retries every sector every five seconds.
	randomRunCap = 30 * time.Second
	// behindBy is how far behind Lotus a fleet may end.
	behindBy = 1.01
)

// A duel is one random fleet under both schedulers.
type duel struct {
	seed        uint64
	fleet       *fleetfile.Fleet
	ours, bound time.Duration
	// theirs is the best of Lotus's runs that ended no later than ours, and undecided is the furthest that reached the time cap.
	theirs    time.Duration
	undecided *lotussim.Result
}

func measureRandomFleets(t *testing.T, results *table) {
	duels := make([]duel, randomFleets)
	var cores errgroup.Group
	cores.SetLimit(runtime.GOMAXPROCS(0))
	for seed := range duels {
		duels[seed] = duel{seed: uint64(seed), fleet: sim.RandomFleet(uint64(seed), randomRounds)}
		cores.Go(func() error { return duels[seed].run(t) })
	}
	rig.Must(t, cores.Wait())

	var gaps []float64
	var outOfReach, slower int
	for _, r := range duels {
		gaps = append(gaps, r.ours.Hours()/r.bound.Hours())
		compared := row{measure: fmt.Sprint("fleet ", r.seed), ours: hours(r.ours), target: fmt.Sprint("≤ ", behindBy)}
		switch {
		case r.isOutOfReach():
			outOfReach++
		case r.theirs > 0:
			compared.against, compared.ratio = "Lotus tuned "+hours(r.theirs), r.ours.Hours()/r.theirs.Hours()
			compared.verdict = verdictOf(compared.ratio <= behindBy)
			results.add(compared)
		case r.undecided != nil:
			compared.against = fmt.Sprintf("at the time cap Lotus had sealed %d of %d in %s", r.undecided.Sealed, r.fleet.Sectors, hours(r.undecided.Makespan))
			compared.verdict = unknown
			results.add(compared)
		default:
			slower++
		}
	}
	slices.Sort(gaps)
	above := func(name string, gap, limit float64) {
		results.add(row{measure: name, against: "lower bound", ratio: gap, target: fmt.Sprint("≤ ", limit), verdict: verdictOf(gap <= limit)})
	}
	results.add(row{measure: "median", against: "lower bound", ratio: gaps[len(gaps)/2]})
	above("90th percentile", gaps[len(gaps)*9/10], 1.10)
	above("worst", gaps[len(gaps)-1], 1.25)
	results.notef("On %d fleets we end within 1%% of the lower bound, so Lotus was not run. On %d more, each of its runs took longer than ours.", outOfReach, slower)
}

// isOutOfReach reports whether no scheduler could end far enough ahead of ours to matter.
func (r *duel) isOutOfReach() bool { return r.ours.Hours() <= behindBy*r.bound.Hours() }

func (r *duel) run(t *testing.T) error {
	ours, err := sim.Run(t.Context(), r.fleet)
	if err != nil {
		return err
	}
	r.ours, r.bound = ours.Makespan, sim.LowerBound(r.fleet)
	if r.isOutOfReach() {
		return nil
	}
	for _, options := range tunedSetups(r.fleet) {
		options.Lost = cannotBeat(r.fleet, r.ours, options.InFlight)
		limit, cancel := context.WithTimeout(t.Context(), capped(randomRunCap))
		theirs, err := runHeat(limit, t, fmt.Sprint(r.seed), r.fleet, options)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			if r.undecided == nil || theirs.Sealed > r.undecided.Sealed {
				r.undecided = &theirs
			}
		case errors.Is(err, lotussim.ErrLost), errors.Is(err, lotussim.ErrStalled):
		case err != nil:
			return err
		case theirs.Makespan <= r.ours && (r.theirs == 0 || theirs.Makespan < r.theirs):
			r.theirs = theirs.Makespan
		}
	}
	return nil
}

// tunedSetups are the ways in which an operator who knows the fleet would set Lotus up. The sectors in flight
// are held to what the PC1 slots need, or to what the bottleneck needs, and never to more than the scratch holds.
// Where every box that runs PC1 runs PC2 too, storage groups keep each sector on its box.
func tunedSetups(f *fleetfile.Fleet) (setups []lotussim.Options) {
	var slots, room int
	var slowestPC1 time.Duration
	groups := true
	for i := range f.Kinds {
		kind := &f.Kinds[i]
		pc1, _ := sim.Slots(f, kind, storiface.TTPreCommit1)
		pc2, _ := sim.Slots(f, kind, storiface.TTPreCommit2)
		holds := f.Sectors
		if kind.Scratch > 0 {
			holds = int(kind.Scratch / (storiface.FTUnsealed|storiface.FTSealed|storiface.FTCache).Space(f.SectorSize, storiface.PathSealing))
		}
		if pc1+pc2 > 0 {
			room += kind.Count * holds
		}
		slots += kind.Count * min(pc1, holds)
		slowestPC1 = max(slowestPC1, kind.Tasks[storiface.TTPreCommit1])
		groups = groups && (pc1 > 0) == (pc2 > 0)
	}

	// The examples, for which these caps were chosen, have 56 slots.
	perSlot := tunedInFlight / 56.0
	if f.SeedWait > 0 {
		perSlot = tunedWithSeedWait / 56.0
	}
	inFlightFor := slowestPC1 + f.SeedWait + 2*time.Hour
	caps := []int{min(room, int(math.Ceil(perSlot*float64(slots))))}
	if byRate := int(math.Ceil(1.25 * longRunLimit(f) * inFlightFor.Hours() / 24)); byRate < caps[0]*4/5 {
		caps = append(caps, byRate)
	}
	for _, inFlight := range caps {
		setups = append(setups, lotussim.Options{InFlight: inFlight, Groups: groups, AbortAfter: operator})
	}
	return setups
}

// cannotBeat tells when Lotus is sure to end later than we did: the sectors that it has yet
// to begin would not pass the fleet's bottleneck in time. That spares the longest runs.
func cannotBeat(f *fleetfile.Fleet, ours time.Duration, inFlight int) func(time.Duration, int) bool {
	perDay := longRunLimit(f)
	return func(elapsed time.Duration, sealed int) bool {
		if slices.ContainsFunc(f.Events, func(e fleetfile.Event) bool { return e.At > elapsed }) {
			return false // the limit is that of the boxes that are there in the end
		}
		notBegun := max(0, f.Sectors-sealed-inFlight)
		return elapsed.Hours()+24*float64(notBegun)/perDay > ours.Hours()
	}
}

// longRunLimit is in sectors a day.
func longRunLimit(f *fleetfile.Fleet) float64 {
	perDay := math.Inf(1)
	for _, limit := range sim.Limits(f) {
		perDay = min(perDay, limit.SectorsPerDay)
	}
	return perDay
}
