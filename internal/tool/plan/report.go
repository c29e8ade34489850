// Package plan turns simulations of a fleet into what an operator asks: what it
// seals, what holds it back, and what to buy next.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
)

const tib = 1 << 40

// A Report is what a fleet makes of its batch. All of it is simulated.
type Report struct {
	Sealed                         int
	MakespanHours, LowerBoundHours float64
	// SectorsPerDay and TiBPerDay are over the whole batch, with its start and end.
	SectorsPerDay, TiBPerDay       float64
	ScratchMovedTiB, StoreMovedTiB float64
	LongestC2WaitHours             float64
	MostInFlight                   int
	// Bottleneck is the resource of the first of Limits, which are sorted from the tightest.
	Bottleneck       string
	BottleneckDetail string
	Limits           []sim.Limit
	Use              []Use
	OneMore          []Addition
	WithEngine       []EngineGain `json:",omitempty"`

	fleet  *fleetfile.Fleet
	result *sim.Result
}

// An Addition is the same batch with one more box of a kind.
type Addition struct {
	Box                                string
	MakespanHours, SectorsPerDay, Gain float64
	// Limit is the tightest with that box, and LimitGain what the box adds to it.
	Limit     sim.Limit
	LimitGain float64
}

// Make simulates a fleet, and if asked, the same with one more box of each kind, and with the native engine.
func Make(ctx context.Context, fleet *fleetfile.Fleet, withAdditions bool) (*Report, error) {
	if err := sim.Check(fleet); err != nil {
		return nil, err
	}
	variants := []variant{{fleet: fleet}}
	if withAdditions {
		variants = append(variants, variantsOf(fleet)...)
	}

	reports, errs := make([]*Report, len(variants)), make([]error, len(variants))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, v := range variants {
		group.Go(func() error {
			reports[i], errs[i] = simulate(ctx, v.fleet)
			if errs[i] != nil && i > 0 {
				errs[i] = fmt.Errorf("with %s: %w", v.change, errs[i])
			} else if i > 0 {
				reports[i].result = nil // only the first is drawn
			}
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return nil, cmp.Or(errs...)
	}

	report := reports[0]
	for i, changed := range reports[1:] {
		variants[1+i].add(report, Addition{
			MakespanHours: changed.MakespanHours,
			SectorsPerDay: changed.SectorsPerDay, Gain: round(changed.SectorsPerDay - report.SectorsPerDay),
			Limit: changed.Limits[0], LimitGain: round(changed.Limits[0].SectorsPerDay - report.Limits[0].SectorsPerDay),
		})
	}
	return report, nil
}

func simulate(ctx context.Context, fleet *fleetfile.Fleet) (*Report, error) {
	result, err := sim.Run(ctx, fleet)
	if err != nil {
		return nil, err
	}
	perDay := float64(result.Sealed) * 24 / result.Makespan.Hours()
	r := &Report{
		Sealed: result.Sealed, MakespanHours: round(result.Makespan.Hours()), LowerBoundHours: round(sim.LowerBound(fleet).Hours()),
		SectorsPerDay: round(perDay), TiBPerDay: round(perDay * float64(fleet.SectorSize) / tib),
		ScratchMovedTiB: round(float64(result.ScratchMoved) / tib), StoreMovedTiB: round(float64(result.StoreMoved) / tib),
		LongestC2WaitHours: round(result.LongestC2Wait.Hours()), MostInFlight: result.MostInFlight,
		Limits: tightestFirst(fleet), Use: useByKind(fleet, result), fleet: fleet, result: result,
	}
	r.Bottleneck = r.Limits[0].Resource
	r.BottleneckDetail = describeSlots(fleet, r.Bottleneck)
	return r, nil
}

// describeSlots says, for a resource that is a stage, what keeps each kind of box from running more of it.
func describeSlots(fleet *fleetfile.Fleet, resource string) string {
	var parts []string
	for _, task := range sim.Stages {
		for i := range fleet.Kinds {
			kind := &fleet.Kinds[i]
			if count, lack := sim.Slots(fleet, kind, task); task.Short() == resource && count > 0 && kind.Count > 0 {
				parts = append(parts, fmt.Sprintf("%s runs %d at once (%s)", kind.Name, count, lack))
			}
		}
	}
	return strings.Join(parts, "; ")
}

// round keeps six digits, which is more than any input has.
func round(value float64) float64 {
	if value == 0 {
		return 0
	}
	scale := math.Pow(10, 5-math.Floor(math.Log10(math.Abs(value))))
	return math.Round(value*scale) / scale
}
