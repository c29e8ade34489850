package pipeline

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
	"github.com/sealyard/sealyard/storiface"
)

func TestNumbersAndProofTypeComeFromLotusMiner(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		submit := func(request api.SealRequest, want ...abi.SectorNumber) error {
			c.Helper()
			got, err := c.Submit(c.Context(), request, nil)
			if !slices.Equal(got, want) {
				c.Errorf("got the numbers %d (%v), want %d", got, err, want)
			}
			return err
		}
		lotus := c.chain
		c.chain = nil
		c.restart()
		c.must(submit(api.SealRequest{Count: 1}, 1))
		c.chain = lotus
		c.restart()

		const synthetic = abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep
		c.lotus.Set(func(s *chaintest.Settings) { s.Proof = synthetic })
		c.must(c.Chain.Client.ReserveThese(c.Context(), []abi.SectorNumber{3}))
		c.must(submit(api.SealRequest{Count: 2}, 2, 4))
		c.must(submit(api.SealRequest{Count: 1, Number: new(abi.SectorNumber(6))}, 6))
		c.must(submit(api.SealRequest{Count: 2}, 5, 7))
		if proof := c.views.slot(7).Load().ProofType; proof != synthetic {
			c.Errorf("got the proof type %d", proof)
		}

		c.expectError(submit(api.SealRequest{Count: 1, Number: new(abi.SectorNumber(3))}), "reserved at lotus-miner")
		c.expectError(submit(api.SealRequest{Count: 1, Ticket: api.Random}), "leave out --ticket")
		c.expectError(submit(api.SealRequest{Count: 1, Proof: new(abi.RegisteredSealProof_StackedDrg2KiBV1_1)}), "takes only proof type 10")
		c.expectError(c.Seed(c.Context(), 2, []byte(strings.Repeat("s", 32))), "from the chain")
		c.lotus.Set(func(s *chaintest.Settings) { s.Actor = 1001 })
		c.expectError(submit(api.SealRequest{Count: 1}), "is f01001, not f01000")
		c.lotus.StopMiner()
		c.expectError(submit(api.SealRequest{Count: 1}), "lotus-miner is down")
	})
}

func TestKeepBusyPledgesWhatFleetAndStorageTake(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		expect := c.expectPledged
		room := func(sectors int64) {
			c.lotus.Set(func(s *chaintest.Settings) { s.Room = sectors * replica.Space(2048, storiface.PathStorage) })
		}
		room(0)
		c.keepsBusy = true
		c.restart()
		expect(0, "no worker takes PC1")
		a := c.addWorker("a")
		expect(0, "room for 0 sectors")
		room(1)
		expect(1, "one for each PC1 worker")
		a.do(journal.AddPiece)
		expect(1, "room for 1 sectors, and 1 are on their way")
		c.lotus.Set(func(s *chaintest.Settings) { s.NodeDown = true })
		room(10)
		expect(1, "the full node is down")
		c.lotus.Set(func(s *chaintest.Settings) { s.NodeDown = false })
		expect(2, "one for each PC1 worker")
	})
}

// expectPledged lets some polls pass, and compares the number of sectors and the reason of --keep-busy.
func (c *chainCluster) expectPledged(sectors int, reason string) {
	c.Helper()
	c.pass(3 * poll)
	status, err := c.ChainStatus(c.Context())
	if err != nil || len(c.views.from(0)) != sectors || !strings.Contains(status.KeepBusy, reason) {
		c.Fatalf("got %d sectors and %q (%v), want %d and %q", len(c.views.from(0)), status.KeepBusy, err, sectors, reason)
	}
}

// keepBusyWithin restarts the miner with five PC1 workers, which answer nothing.
func (c *chainCluster) keepBusyWithin(limits PledgeLimits) {
	c.keepsBusy, c.limits = true, limits
	c.restart()
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		c.addWorker(name)
	}
}

func TestKeepBusyStopsAtItsTarget(t *testing.T) {
	for _, target := range []Amount{{Sectors: 12}, {Bytes: 12*2048 + 100}} {
		onChain(t, func(c *chainCluster) {
			c.lotus.Set(func(s *chaintest.Settings) { s.OldSectors = 10 })
			c.keepBusyWithin(PledgeLimits{Target: target})
			c.expectPledged(2, "has 10 sectors and 2 are on their way, which reaches the target of 12")
		})
	}
}

func TestKeepBusyKeepsItsRateAcrossRestarts(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		everyMinute := PledgeLimits{PerDay: Amount{Sectors: 24 * 60}}
		c.keepBusyWithin(everyMinute)
		c.expectPledged(1, "at 1440 sectors a day, the next is due")
		c.keepBusyWithin(everyMinute)
		c.expectPledged(1, "the next is due")
		c.pass(time.Minute)
		c.expectPledged(2, "the next is due")
	})
}

func TestAPauseOutlastsARestart(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.must(c.Pause(c.Context(), true))
		c.keepBusyWithin(PledgeLimits{})
		c.expectPledged(0, "paused")
		c.must(c.Pause(c.Context(), false))
		c.expectPledged(5, "one for each PC1 worker")
	})
}

func TestKeepBusyPledgesOnlyWhatTheWalletPays(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.lotus.Set(func(s *chaintest.Settings) { s.Wallet, s.MinerBalance = 3*chaintest.Pledge-1, chaintest.Pledge })
		c.keepBusyWithin(PledgeLimits{})
		c.expectPledged(2, "that pays 2 pledges, and the sectors and pieces on their way may take 2")
		c.keepBusyWithin(PledgeLimits{FromMinerBalance: true})
		c.expectPledged(3, "that pays 3 pledges")
	})
}
