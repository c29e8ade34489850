package plan

import (
	"slices"

	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/storiface"
)

// An EngineGain is the same batch with the native engine wherever PC1 runs on the library, and takes as long.
type EngineGain struct {
	Passes int
	// ReadRate is the most bytes a second that a box's PC1s would read.
	ReadRate float64
	// The Addition names no box.
	Addition
}

// A variant is the fleet with one change, whose outcome is added to the report.
type variant struct {
	change string
	fleet  *fleetfile.Fleet
	add    func(to *Report, outcome Addition)
}

func variantsOf(fleet *fleetfile.Fleet) (variants []variant) {
	for i, kind := range fleet.Kinds {
		larger := clone(fleet)
		larger.Kinds[i].Count++
		variants = append(variants, variant{"one more " + kind.Name, larger, func(to *Report, outcome Addition) {
			outcome.Box = kind.Name
			to.OneMore = append(to.OneMore, outcome)
		}})
	}
	for _, passes := range sdr.Passes() {
		if native, readRate := withEngine(fleet, passes); native != nil {
			variants = append(variants, variant{"the native engine", native, func(to *Report, outcome Addition) {
				to.WithEngine = append(to.WithEngine, EngineGain{passes, round(readRate), outcome})
			}})
		}
	}
	return variants
}

func clone(fleet *fleetfile.Fleet) *fleetfile.Fleet {
	copied := *fleet
	copied.Kinds = slices.Clone(fleet.Kinds)
	return &copied
}

// withEngine is nil if no box could change to the engine. One that it does not fit on keeps the library.
func withEngine(fleet *fleetfile.Fleet, passes int) (native *fleetfile.Fleet, readRate float64) {
	const pc1 = storiface.TTPreCommit1
	native, changed := clone(fleet), false
	for i, kind := range fleet.Kinds {
		if kind.Count == 0 || kind.Passes > 0 || kind.UseEngine(passes) != nil {
			continue
		}
		if slots, _ := sim.Slots(fleet, &kind, pc1); slots > 0 {
			read, _ := sim.Traffic(fleet, &kind, pc1)
			native.Kinds[i], changed = kind, true
			readRate = max(readRate, float64(slots)*read/max(1, kind.Tasks[pc1].Seconds()))
		}
	}
	if !changed || sim.Check(native) != nil {
		return nil, 0
	}
	return native, readRate
}
