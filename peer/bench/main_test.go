// Package bench measures Sealyard beside Lotus, in one run and on the same work,
// and prints each figure with its target. A missed target is not a failure: only
// a measurement that could not be made is. It is a test binary because virtual
// time exists nowhere else.
package bench

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/peer/rig"
)

var (
	chosen = flag.String("sections", "", "the sections to run, with commas between them; all by default")
	budget = flag.Float64("budget", 1, "a factor for every time cap")
)

type section struct {
	name, title string
	measure     func(*testing.T, *table)
}

var sections = []section{
	{"makespan", "Hours to seal a batch (simulated)", measureMakespans},
	{"large", "Hours to seal 1,000 sectors, with 20% jitter, a 75-minute seed wait and 8 TiB of scratch a box (simulated)", measureLargeBatches},
	{"fleets", "Hours to seal a batch on other fleets (simulated)", measureOtherFleets},
	{"random", "Hours to seal a batch on 100 random fleets (simulated)", measureRandomFleets},
	{"dispatch", "Dispatch: 100 fake workers, 10 ms tasks, state in memory", measureDispatch},
	{"core", "The core: 1,000 workers", measureCore},
	{"miner", "A real miner on SQLite: 1,000 light workers, 100,000 queued sectors", measureMiner},
	{"sealed", "A real miner and worker: 100,000 sealed sectors, with empty files", measureSealedSectors},
	{"hung", "A real miner: 19 light workers with 100 ms tasks, beside one that hangs", measureHungWorker},
	{"transfer", "Transfer between two workers, over loopback", measureTransfers},
	{"piece", "AddPiece and data-cid: 512 MiB through Lotus's manager", measurePieces},
	{"seal", "An 8MiB sector from AP to C1", measureSealing},
	{"engine", "The native PC1 engine beside the library, at 512MiB", measureEngine},
	{"proofs", "The proofs library beside upstream's own build of it, in CPU time", measureProofs},
}

func TestMain(m *testing.M) {
	logging.SetAllLoggers(logging.LevelFatal) // Lotus logs each worker that has no room
	rig.Main(m.Run)
}

func TestBesideLotus(t *testing.T) {
	run, err := pick(*chosen)
	rig.Must(t, err)
	if *budget <= 0 {
		t.Fatalf("the budget is %v: give a factor above 0, such as 2", *budget)
	}
	fmt.Printf("Sealyard beside Lotus v1.36.1, on %d cores\n", runtime.GOMAXPROCS(0))
	began, verdicts := time.Now(), map[verdict]int{}
	for _, s := range run {
		fmt.Printf("\n%s\n\n", s.title)
		started, results := time.Now(), &table{}
		t.Run(s.name, func(t *testing.T) { s.measure(t, results) })
		results.notef("SECTIONS=%s took %s.", s.name, time.Since(started).Round(time.Second))
		fmt.Print(results)
		for _, r := range results.rows {
			verdicts[r.verdict]++
		}
	}
	fmt.Printf("\nTargets: %d hold, %d missed, %d unknown, in %s\n", verdicts[holds], verdicts[missed], verdicts[unknown], time.Since(began).Round(time.Second))
}

func pick(list string) ([]section, error) {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
	var known []string
	for _, s := range sections {
		known = append(known, s.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no section %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return len(names) > 0 && !slices.Contains(names, s.name) }), nil
}

// capped scales a time cap by the budget.
func capped(d time.Duration) time.Duration { return time.Duration(float64(d) * *budget) }

// inTurns runs each contender once a round, so that a change in the machine's
// load touches them alike. It starts no round after the first once limit has
// passed, and returns each one's median time and the number of rounds.
func inTurns(rounds int, limit time.Duration, contenders ...func() time.Duration) (medians []time.Duration, ran int) {
	times := make([][]time.Duration, len(contenders))
	for began := time.Now(); ran < rounds && (ran == 0 || time.Since(began) < limit); ran++ {
		for i, contender := range contenders {
			times[i] = append(times[i], contender())
		}
	}
	for _, each := range times {
		medians = append(medians, median(each))
	}
	return medians, ran
}

func median[T ~int64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}
