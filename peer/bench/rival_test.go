package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/internal/tool/plan/fleetfile"
	"github.com/sealyard/sealyard/peer/lotussim"
)

// lotusRuns is enough for each of eight boxes to die once.
const lotusRuns = 9

// A rival is Lotus, set up in one way for one contest.
type rival struct {
	options lotussim.Options
	// runs is how many are wanted.
	runs     int
	finished []lotussim.Result
	stalled  int
}

// rivals has a default and a tuned Lotus for each of the setups.
func rivals(inFlight int, setups ...lotussim.Options) (all []*rival) {
	for _, options := range setups {
		tuned := options
		tuned.InFlight = inFlight
		all = append(all, &rival{options: options, runs: lotusRuns}, &rival{options: tuned, runs: lotusRuns})
	}
	return all
}

func (r *rival) String() string {
	name := "Lotus"
	if r.options.InFlight > 0 {
		name += " tuned"
	}
	if r.options.Groups {
		name += " with groups"
	}
	if r.options.AbortAfter > 0 {
		name += " by hand"
	}
	return name
}

// A heat is one run of a rival.
type heat struct {
	*rival
	contest string
	fleet   *fleetfile.Fleet
}

// heats goes round the rivals until each has had its runs. In each round the tuned
// ones go first: a default Lotus that has filled its disks retries every sector
// every five seconds, and can use up all of the time.
func heats(contests []contest) (all []heat) {
	for round := range lotusRuns {
		var untuned []heat
		for _, c := range contests {
			for _, r := range c.rivals {
				switch next := (heat{r, c.name, c.fleets[round%len(c.fleets)]}); {
				case round >= r.runs:
				case r.options.InFlight > 0:
					all = append(all, next)
				default:
					untuned = append(untuned, next)
				}
			}
		}
		all = append(all, untuned...)
	}
	return all
}

// runLotus runs the heats until the time is up.
func runLotus(t *testing.T, contests []contest, results *table, timeCap time.Duration) {
	limit, cancel := context.WithTimeout(t.Context(), timeCap)
	defer cancel()
	var mu sync.Mutex
	var cores errgroup.Group
	cores.SetLimit(runtime.GOMAXPROCS(0))
	for _, h := range heats(contests) {
		if limit.Err() != nil {
			break
		}
		cores.Go(func() error {
			result, err := runHeat(limit, t, h.contest, h.fleet, h.options)
			mu.Lock()
			defer mu.Unlock()
			return h.record(result, err)
		})
	}
	if err := cores.Wait(); err != nil {
		t.Fatal(err)
	}
	if limit.Err() != nil {
		results.notef("Lotus's runs were stopped at the time cap of %s. BUDGET=2 doubles it.", timeCap)
	}
}

func runHeat(limit context.Context, t *testing.T, name string, fleet *fleetfile.Fleet, options lotussim.Options) (result lotussim.Result, err error) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(*testing.T) { result, err = lotussim.Run(limit, fleet, options) })
	})
	return result, err
}

func (r *rival) record(result lotussim.Result, err error) error {
	switch {
	case err == nil:
		r.finished = append(r.finished, result)
	case errors.Is(err, lotussim.ErrStalled):
		r.stalled++
	case !errors.Is(err, context.DeadlineExceeded):
		return err
	}
	return nil
}

func medianOf[T ~int64](r *rival, figure func(lotussim.Result) T) T {
	var values []T
	for _, run := range r.finished {
		values = append(values, figure(run))
	}
	return median(values)
}

// compare leaves the runs that never ended out of Lotus's figure, and counts them beside it.
func (r *rival) compare(c contest, ours time.Duration) row {
	compared := row{measure: c.name, ours: hours(ours), target: c.beat}
	var all []time.Duration
	var sum time.Duration
	for _, run := range r.finished {
		all, sum = append(all, run.Makespan), sum+run.Makespan
	}
	switch {
	case len(all) > 0:
		theirs := median(all)
		if slices.ContainsFunc(c.fleets[0].Events, func(e fleetfile.Event) bool { return e.What == fleetfile.Die }) {
			theirs = sum / time.Duration(len(all))
		}
		compared.against = fmt.Sprintf("%s %s (%.1f to %.1f, %d)", r, hours(theirs), slices.Min(all).Hours(), slices.Max(all).Hours(), len(all))
		if r.stalled > 0 {
			compared.against += fmt.Sprintf(", %d more never ended", r.stalled)
		}
		compared.ratio, compared.verdict = ours.Hours()/theirs.Hours(), verdictOf(ours < theirs || ours == theirs && c.beat == neverBehind)
	case r.stalled > 0:
		compared.against, compared.verdict = fmt.Sprintf("%s never ends (%d)", r, r.stalled), holds
	default:
		compared.against, compared.verdict = fmt.Sprintf("%s: no run ended within the time cap", r), unknown
	}
	if c.beat == "" {
		compared.verdict = ""
	}
	return compared
}
