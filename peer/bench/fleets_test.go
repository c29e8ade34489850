package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/internal/tool/plan/sim"
	"github.com/sealyard/sealyard/peer/lotussim"
)

const (
	gigabit        = 1e9 / 8
	otherFleetsCap = 2 * time.Minute
)

// measureOtherFleets takes from the examples one comfort at a time.
func measureOtherFleets(t *testing.T, results *table) {
	var contests []contest
	add := func(example, name string, change func(*fleetfile.Fleet)) {
		fleet := readFleet(t, example)
		fleet.Sectors = 200
		change(fleet)
		setups := []lotussim.Options{{}}
		if example == "uniform" {
			setups = append(setups, lotussim.Options{Groups: true})
		}
		contests = append(contests, contest{example + ", " + name, fleets(fleet), rivals(tunedInFlight, setups...), showBound, neverBehind})
	}
	slowLinks := func(f *fleetfile.Fleet) {
		for i := range f.Kinds {
			f.Kinds[i].Network = gigabit
		}
	}
	tightScratch := func(f *fleetfile.Fleet) {
		for i := range f.Kinds {
			f.Kinds[i].Scratch = 2 * tib
		}
	}

	add("split", "1 Gb/s", slowLinks)
	add("split", "PC1 boxes at 1 Gb/s", func(f *fleetfile.Fleet) { f.Kinds[0].Network = gigabit })
	add("split", "one GPU box", func(f *fleetfile.Fleet) { f.Kinds[1].Count = 1 })
	add("split", "half the PC1 boxes join late", func(f *fleetfile.Fleet) {
		for n := 1; n <= f.Kinds[0].Count/2; n++ {
			f.Events = append(f.Events, fleetfile.Event{At: time.Duration(n) * time.Hour, Box: fmt.Sprint(f.Kinds[0].Name, "-", n), What: fleetfile.Join})
		}
	})
	add("split", "2 TiB of scratch", tightScratch)
	add("uniform", "1 Gb/s", slowLinks)
	add("uniform", "2 TiB of scratch", tightScratch)
	hold(t, results, contests, otherFleetsCap)
	results.notef("Each batch is 200 sectors. Tuned is Lotus held to %d sectors in flight.", tunedInFlight)
}

func showBound(results *table, c contest, ours sim.Result) {
	r := boundRow(c, ours, "", 0)
	r.verdict = ""
	results.add(r)
}
