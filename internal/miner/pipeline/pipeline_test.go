package pipeline

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/storiface"
)

// wholeSector is one piece that fills a 2KiB sector.
var wholeSector = strings.Repeat("x", 2032)

func (c *cluster) atPreCommit1() (*double, call) {
	a := c.addWorker("a")
	c.seal(wholeSector)
	a.do(journal.AddPiece)
	return a, a.next(journal.SealPreCommit1)
}

func (c *cluster) staged() int {
	entries, err := os.ReadDir(c.Dir)
	c.must(err)
	return len(entries)
}

func TestTheMinerKeepsTheDataUntilTheSectorIsSealed(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.answer(pc1) // a repeat is acknowledged, and changes nothing
		a.do(journal.SealPreCommit2, journal.SealCommit1, journal.SealCommit2, journal.FinalizeSector)
		if c.staged() != 1 {
			c.Fatal("the data was deleted early")
		}
		a.do(journal.MoveStorage)
		info := c.expect(api.StateSealed, "AP a done, PC1 a done, PC2 a done, C1 a done, C2 a done, FIN a done, GET a done")
		if !info.InsecureParams || c.staged() != 0 {
			c.Errorf("insecure is %v, with %d directories left", info.InsecureParams, c.staged())
		}
	})
}

func TestFailuresAreBoundedAndRetryResumes(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		for range sector.MaxFailures - 1 {
			a.fail(pc1, storiface.ErrUnknown)
			c.pass(5 * time.Second)
			pc1 = a.next(journal.SealPreCommit1)
		}
		a.fail(pc1, storiface.ErrUnknown)
		if info := c.expect(api.StateFailed, "AP a done, PC1 a failed, PC1 a failed, PC1 a failed"); !strings.Contains(info.Error, "it broke") {
			c.Errorf("the cause is %q", info.Error)
		}
		c.must(c.Retry(c.Context(), 1))
		a.do(journal.SealPreCommit1)
		c.expect(api.StatePreCommit2, "PC1 a done, PC2 a running")
	})
}

func TestSetbacksAreNotHeldAgainstTheSector(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		for _, code := range []storiface.ErrorCode{100, 101, 102, 101} {
			a.fail(pc1, code)
			c.pass(10 * time.Second)
			pc1 = a.next(journal.SealPreCommit1)
		}
		c.expect(api.StatePreCommit1, "PC1 a failed, PC1 a lost, PC1 a failed, PC1 a lost, PC1 a running")
	})
}

func TestABadProofNeverSealsASector(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.do(journal.SealPreCommit2)
		for range sector.MaxFailures {
			a.do(journal.SealCommit1)
			c2 := a.next(journal.SealCommit2)
			c2.result.Output = []byte("damaged")
			a.answer(c2)
			c.pass(5 * time.Second)
		}
		if info := c.expect(api.StateFailed, "C1 a done, C2 a failed"); info.Proof != nil {
			c.Errorf("the proof %q was kept", info.Proof)
		}
	})
}

func TestAProofOutlastsAFaultOfTheVerifier(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		a.do(journal.SealPreCommit2, journal.SealCommit1)
		c2 := a.next(journal.SealCommit2)
		c.verifierDown = true
		if err := journal.Send(c.Context(), new(c.Returns()), c2.method, c2.id, c2.result); err == nil {
			c.Fatal("the proof was acknowledged unchecked")
		}
		c.verifierDown = false
		a.answer(c2)
		c.expect(api.StateFinalize, "C1 a done, C2 a done, FIN a running")
	})
}

func TestARetryPrefersAnotherWorker(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, _ := c.addWorker("a"), c.addWorker("b")
		c.seal(wholeSector)
		a.fail(a.next(journal.AddPiece), storiface.ErrUnknown)
		c.pass(2 * time.Second)
		c.expect(api.StateAddPiece, "AP a failed, AP b running")
	})
}

func TestAnotherCommDIsAFailure(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		a.answer(pc1)
		pc2 := a.next(journal.SealPreCommit2)
		pc2.result.Cids.Unsealed = pc2.result.Cids.Sealed
		a.answer(pc2)
		c.expect(api.StatePreCommit2, "PC2 a failed")
	})
}

func TestAnAbortedTaskHoldsItsSlotUntilItHasStopped(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		aborted := make(chan error, 1)
		go func() { aborted <- c.AbortCall(c.Context(), pc1.id) }()
		synctest.Wait()
		stats, err := c.fleet.Stats(c.Context())
		if c.must(err); <-a.cancelled != pc1.id || stats[a.session].CpuUse != 1 || len(aborted) != 0 {
			c.Fatalf("before the worker stopped: %+v", stats[a.session])
		}
		a.answer(pc1) // it finished all the same, as a stock worker does
		c.must(<-aborted)
		c.expect(api.StateFailed, "PC1 a aborted")
	})
}

func TestARestartedMinerTakesItsCallsBack(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		c.stop()
		c.boot()
		a.attach()
		c.pass(2 * testTimeout)
		stats, err := c.fleet.Stats(c.Context())
		if c.must(err); stats[a.session].CpuUse != 1 || len(a.cancelled) != 0 {
			c.Fatalf("the running PC1 is not counted, or was cancelled: %+v", stats[a.session])
		}
		a.answer(pc1)
		c.expect(api.StatePreCommit2, "AP a done, PC1 a done, PC2 a running")
	})
}

func TestAResultMayComeBeforeItsWorker(t *testing.T) {
	inCluster(t, func(c *cluster) {
		a, pc1 := c.atPreCommit1()
		c.stop()
		c.boot()
		a.files, pc1.writes = a.files|replica, storiface.FTNone
		a.answer(pc1)
		a.session = uuid.New()
		a.attach()
		c.expect(api.StatePreCommit2, "AP a done, PC1 a done, PC2 a running")
	})
}

func TestARefusedRequestChangesNothing(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.seal("first")
		file := func(size int64) []api.File { return []api.File{{Name: "f", Size: size}} }
		for want, request := range map[string]api.SealRequest{
			"too large":             {Files: file(2033)},
			"is empty":              {Files: file(0)},
			"ended after 5 of 6":    {Files: file(6)},
			"more data":             {Files: file(4)},
			"already used":          {Files: file(5), Number: new(abi.SectorNumber(1))},
			"number 1 is":           {Count: 3, Number: new(abi.SectorNumber(0))},
			"above the largest":     {Count: 2, Number: new(abi.SectorNumber(abi.MaxSectorNumber))},
			"has 4 hex digits":      {Count: 1, Ticket: "abcd"},
			"ticket is neither":     {Count: 1, Ticket: api.Later},
			"all zeros":             {Count: 1, Seed: api.Randomness(strings.Repeat("0", 64))},
			"the count is 0":        {},
			"from 1 to 100000":      {Count: 100_001},
			"more than the 4096":    {Files: slices.Repeat(file(1), 4097)},
			"cannot be sealed here": {Count: 1, Proof: new(abi.RegisteredSealProof_StackedDrg32GiBV1_1)},
		} {
			if _, err := c.Submit(c.Context(), request, strings.NewReader("hello")); err == nil || !strings.Contains(err.Error(), want) {
				c.Errorf("got %v, want %q", err, want)
			}
		}
		if sectors, _ := c.List(c.Context(), 0, 10); len(sectors) != 1 || c.staged() != 1 {
			c.Errorf("%d sectors and %d directories are left", len(sectors), c.staged())
		}
	})
}

func TestNumbersAreNeverReused(t *testing.T) {
	inCluster(t, func(c *cluster) {
		c.seal("removed")
		c.must(c.Remove(c.Context(), 1))
		c.stop()
		c.boot()
		c.addWorker("a")
		foreign := abi.SectorID{Miner: 1000, Number: 2}
		c.must(c.Declare(c.Context(), "a", foreign, storiface.FTSealed, true))
		if got, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil); err != nil || got[0] != 3 {
			c.Errorf("got %v, %v; want 3", got, err)
		}
		_, err := c.Submit(c.Context(), api.SealRequest{Count: 1, Number: new(abi.SectorNumber(abi.MaxSectorNumber))}, nil)
		c.must(err)
		if got, err := c.Submit(c.Context(), api.SealRequest{Count: 1}, nil); err != nil || got[0] != 4 {
			c.Errorf("after the largest number: got %v, %v; want 4", got, err)
		}
	})
}

func TestRandomness(t *testing.T) {
	if got, err := draw("ticket", api.Randomness(" 0x"+strings.Repeat("Ab", 32)+"\r\n"), 32<<30); err != nil || got[31] != 0xab {
		t.Errorf("as pasted: got %x, %v", got, err)
	}
	if _, err := draw("ticket", "", 512<<20); err == nil || !strings.Contains(err.Error(), "--ticket random") {
		t.Errorf("a large sector without a ticket: got %v", err)
	}
}
