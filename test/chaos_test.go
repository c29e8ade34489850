//go:build ffi

package test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/params"
)

var (
	chaosSeed    = flag.Uint64("chaos.seed", 1, "the seed of the faults")
	chaosRuns    = flag.Uint64("chaos.runs", 1, "how many seeds to try, from that one up")
	chaosSectors = flag.Int("chaos.sectors", 200, "the sectors that TestChaosInFull takes through PC2")
	chaosSealed  = flag.Int("chaos.sealed", 10, "those of them that it takes on to Sealed")
)

// A chaosRun seals 2KiB sectors twice, with faults and without.
type chaosRun struct {
	// The first sectors, as many as sealed, go all the way. The others stop after PC2.
	sectors, sealed int
	// earlyFaults strike before the seed. If any sector is sealed, 19 more strike after it.
	earlyFaults   int
	workerTimeout time.Duration
	// patience is how long no sector may get further.
	patience time.Duration
}

func TestChaos(t *testing.T) {
	t.Parallel()
	chaosRun{sectors: 4, earlyFaults: 10, workerTimeout: 3 * time.Second, patience: patience}.test(t)
}

func TestChaosInFull(t *testing.T) {
	if os.Getenv("SEALYARD_TEST_CHAOS") != "1" {
		t.Skip("takes half an hour: run `make chaos`")
	}
	if *chaosSealed < 0 || *chaosSectors < max(1, *chaosSealed) {
		t.Fatal("-chaos.sectors must be at least 1, and at least -chaos.sealed")
	}
	chaosRun{sectors: *chaosSectors, sealed: *chaosSealed, earlyFaults: *chaosSectors / 2, workerTimeout: 10 * time.Second, patience: 30 * time.Minute}.test(t)
}

func (run chaosRun) test(t *testing.T) {
	var undisturbed []api.Sector
	disturbed := make([][]api.Sector, *chaosRuns)
	t.Run("undisturbed", func(t *testing.T) { undisturbed = run.undisturbed(newCluster(t)) })
	for i := range *chaosRuns {
		t.Run(fmt.Sprint("seed ", *chaosSeed+i), func(t *testing.T) { disturbed[i] = run.disturbed(newCluster(t), *chaosSeed+i) })
	}
	t.Cleanup(func() { // follows the runs, which are parallel
		var equal int
		for _, sectors := range disturbed {
			for i, got := range sectors[:min(len(sectors), len(undisturbed))] {
				if want := undisturbed[i].CommR; want != "" && got.CommR == want {
					equal++
				} else {
					t.Errorf("got the CommR %q, want %q\n%s", got.CommR, want, history(got))
				}
			}
		}
		t.Logf("%d of %d CommRs equal the undisturbed run's", equal, run.sectors*len(disturbed))
		if equal != run.sectors*len(disturbed) {
			t.Fail()
		}
	})
}

func (run chaosRun) undisturbed(c *cluster) []api.Sector {
	run.sealed = 0
	c.startMiner("--heartbeat", chaosHeartbeat.String())
	run.submit(c)
	c.startWorker("box")
	return run.await(c, func() {})
}

func (run chaosRun) disturbed(c *cluster, seed uint64) []api.Sector {
	c.miner.limit = run.patience
	if run.sealed > 0 {
		set := params.Find(2<<10, params.Proving)
		if set.Problem != "" {
			c.t.Fatal(set.Problem)
		}
		c.miner = c.miner.with("FIL_PROOFS_PARAMETER_CACHE=" + set.Dir)
	}
	s := startStorm(c, run, seed)
	defer func() { c.t.Logf("with -chaos.seed=%d, %s", seed, s.plan) }()
	defer s.calm()
	data := run.submit(c)
	s.begin()
	run.await(c, s.expectAlive)
	s.calm()
	s.awaitAttached()
	sectors := run.await(c, s.expectAlive)
	if missed := s.plan.missed(); len(missed) > 0 {
		c.t.Errorf("these faults never struck: %q", missed)
	}

	for number, want := range data {
		if c.miner.ok("sectors", "read", number.String()) != string(want) {
			c.t.Errorf("the data of sector %d came back changed", number)
		}
	}
	for _, sector := range sectors[:run.sealed] {
		c.miner.shows("sectors verify "+sector.Number.String(), "valid")
	}
	s.expectNothingLeft(sectors)
	c.t.Logf("%d sectors passed PC2 and %d were sealed; no process, reservation or scratch file is left\nattempts: %s", run.sectors, run.sealed, tally(sectors))
	return sectors
}

// submit gives every other sector a file, and returns those.
func (run chaosRun) submit(c *cluster) map[abi.SectorNumber][]byte {
	data := map[abi.SectorNumber][]byte{}
	for i := range run.sectors {
		number := abi.SectorNumber(i + 1)
		request := api.SealRequest{Count: 1, Number: &number, Ticket: api.Randomness(someTicket), Seed: api.Later}
		if i < run.sealed {
			request.Seed = api.Randomness(someSeed)
		}
		if i%2 == 0 {
			name := "data-" + number.String()
			data[number] = c.file(name, 100+i*733%1900)
			request.Count, request.Files = 0, []api.File{{Name: name, Size: int64(len(data[number]))}}
		}
		_, err := c.api.SectorSubmit(c.t.Context(), request, bytes.NewReader(data[number]))
		must(c.t, err)
	}
	return data
}

// await returns the sectors once all have got as far as they should. It polls,
// since the miner that would tell it keeps being killed.
func (run chaosRun) await(c *cluster, check func()) []api.Sector {
	c.t.Helper()
	var behind []api.Sector
	states := map[abi.SectorNumber]api.SectorState{}
	for advanced := time.Now(); time.Since(advanced) < run.patience; time.Sleep(chaosHeartbeat) {
		check()
		sectors, err := run.list(c)
		if err != nil {
			continue
		}
		behind = nil
		for i, sector := range sectors {
			if sector.State == api.StateFailed {
				c.t.Fatal(history(c.details(sector)))
			}
			if states[sector.Number] != sector.State {
				states[sector.Number], advanced = sector.State, time.Now()
			}
			if sector.State != api.StateSealed && (i < run.sealed || sector.State != api.StateWaitSeed) {
				behind = append(behind, sector)
			}
		}
		if len(behind) == 0 {
			for i := range sectors {
				sectors[i] = c.details(sectors[i])
			}
			return sectors
		}
	}
	for _, sector := range behind {
		c.t.Error(history(c.details(sector)))
	}
	c.t.Fatalf("no sector got further for %s\n%+v", run.patience, c.miner.try("sealing", "workers"))
	return nil
}

func (run chaosRun) list(c *cluster) ([]api.Sector, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	sectors, err := c.api.SectorList(ctx, 0, run.sectors)
	if err == nil && len(sectors) != run.sectors {
		c.t.Fatalf("the miner knows %d of its %d sectors", len(sectors), run.sectors)
	}
	return sectors, err
}

// details adds what a listing leaves out, unless the miner has just been killed.
func (c *cluster) details(listed api.Sector) api.Sector {
	if sector, err := c.api.SectorInfo(c.t.Context(), listed.Number); err == nil {
		return sector
	}
	return listed
}

// tally counts the attempts by outcome.
func tally(sectors []api.Sector) string {
	counts := map[api.Outcome]int{}
	for _, sector := range sectors {
		for _, attempt := range sector.Attempts {
			counts[attempt.Outcome]++
		}
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[outcome], " ", outcome))
	}
	return strings.Join(parts, ", ")
}
