package pipeline

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
	"github.com/sealyard/sealyard/storiface"
)

func TestScratchIsFreedOnceLotusMinerHasDataAndProof(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.handOver("WaitSeed")
		if info := c.expect(api.StateWaitSeed, "PC2 a done"); info.Chain.LotusState != "WaitSeed" || !c.lotus.Sector(1).Meta.DataUnsealed.Local {
			c.Errorf("got %+v, and an empty sector's unsealed file at %+v", info.Chain, c.lotus.Sector(1).Meta.DataUnsealed)
		}
		c.untilCommit1()
		a.do(journal.SealCommit1)
		c.expectWhy("C2 is running on a; lotus-miner has it in Committing")

		c.lotus.StopMiner()
		a.do(journal.SealCommit2)
		if c.pass(time.Minute); !a.holds().Has(replica) || !bytes.Equal(a.seed, c.lotus.Sector(1).Seed) {
			c.Fatalf("the worker has %s before lotus-miner has the proof, and proved the seed %x", a.holds(), a.seed)
		}
		c.holdAt("SubmitCommitAggregate")
		c.lotus.StartMiner()
		c.untilLotusHas("SubmitCommitAggregate")
		if c.pass(poll); a.holds() != storiface.FTNone {
			c.Errorf("the worker still has %s", a.holds())
		}
		c.expect(api.StateWaitChain, "PC2 a done, C1 a done, C2 a done")
		c.expectWhy("SubmitCommitAggregate", "--publish-now")

		c.holdAt(lotus.Unknown)
		c.expectProving(a)
		c.restart()
		c.expectWhy("lotus-miner has it in Proving")
		_, err := c.Unseal(c.Context(), 1)
		c.expectError(err, "lotus-miner keeps its files")
	})
}

func TestFilesBecomeDirectPieces(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.addWorker("a")
		c.seal(strings.Repeat("x", 1000))
		a.do(journal.AddPiece, journal.AddPiece, journal.SealPreCommit1, journal.SealPreCommit2)
		c.finish(a)
		theirs := c.lotus.Sector(1)
		data, filler := theirs.Meta.Pieces[0], theirs.Meta.Pieces[1]
		if *data.DealInfo.PieceActivationManifest != (lotus.Manifest{CID: data.Piece.PieceCID, Size: 1024}) || filler.DealInfo != nil || string(theirs.Files["unsealed"]) != "unsealed" {
			c.Errorf("lotus-miner has %+v", theirs)
		}
	})
}

func TestLostRepliesCostNothing(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.lotus.Set(func(s *chaintest.Settings) { s.LosesReply, s.LosesDone = true, true })
		c.finish(c.handOver("WaitSeed"))
	})
}

func TestTheDoneCallbackEndsTheWaitWithoutAPoll(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.handOver("WaitSeed")
		c.untilCommit1()
		a.do(journal.SealCommit1, journal.SealCommit2)
		c.lotus.StopMiner()
		if status := c.request(http.MethodPost, c.lotus.Sector(1).Meta.RemoteSealingDoneEndpoint, `{"Successful":true,"State":"Available"}`); status != http.StatusOK {
			c.Fatalf("got the status %d", status)
		}
		if info := c.expect(api.StateSealed, "C2 a done"); info.Chain.LotusState != "Available" {
			c.Errorf("got %+v", info.Chain)
		}
	})
}

func TestEitherSideMayRestartInEveryState(t *testing.T) {
	for name, restart := range map[string]func(*chainCluster, *double){
		"the miner":   func(c *chainCluster, a *double) { c.restart(a) },
		"lotus-miner": func(c *chainCluster, _ *double) { c.lotus.StopMiner(); c.pass(poll); c.lotus.StartMiner() },
	} {
		t.Run(name, func(t *testing.T) {
			onChain(t, func(c *chainCluster) {
				a := c.handOver(lotus.ReceiveSector)
				for _, state := range []lotus.State{lotus.PreCommitting, "WaitSeed"} {
					restart(c, a)
					c.holdAt(state)
					c.untilLotusHas(state)
				}
				restart(c, a)
				c.untilCommit1()
				for _, method := range []journal.Method{journal.SealCommit1, journal.SealCommit2} {
					running := a.next(method)
					restart(c, a)
					c.pass(3 * pace)
					a.answer(running)
				}
				restart(c, a)
				c.expectProving(a)
				c.expect(api.StateSealed, "AP a done, PC1 a done, PC2 a done, C1 a done, C2 a done")
			})
		})
	}
}

func TestAWorkerThatIsLostAfterTheHandOverCostsNoSector(t *testing.T) {
	for _, state := range []lotus.State{lotus.ReceiveSector, "WaitSeed"} {
		t.Run(string(state), func(t *testing.T) {
			onChain(t, func(c *chainCluster) {
				a := c.handOver(state)
				b := c.addWorker("b")
				a.setSilent(true)
				if state == "WaitSeed" {
					c.lotus.Skip(2 * ticketLife) // which no longer matters
				}
				c.pass(testTimeout + 30*time.Second)
				c.holdAt(lotus.Unknown)
				c.pass(3 * pace) // its request waits
				b.do(journal.AddPiece, journal.SealPreCommit1, journal.SealPreCommit2)
				if !bytes.Equal(a.ticket, b.ticket) {
					c.Fatal("it was sealed again with another ticket")
				}
				c.finish(b)
			})
		})
	}
}

func TestAnotherSeedGetsAnotherProof(t *testing.T) {
	for name, freed := range map[string]bool{"during C2": false, "once scratch is freed": true} {
		t.Run(name, func(t *testing.T) {
			onChain(t, func(c *chainCluster) {
				a := c.handOver("WaitSeed")
				c.untilCommit1()
				a.do(journal.SealCommit1)
				c2, first := a.next(journal.SealCommit2), a.seed
				if freed {
					a.answer(c2)
					c.pass(2 * poll)
				}
				c.lotus.Skip(1)
				c.lotus.UpdateState(1, "WaitSeed")
				if c.untilCommit1(); freed {
					a.do(journal.AddPiece, journal.SealPreCommit1, journal.SealPreCommit2)
				} else {
					a.answer(c2) // too late to count
					c.pass(poll)
				}
				a.do(journal.SealCommit1, journal.SealCommit2)
				if c.expectProving(a); bytes.Equal(a.seed, first) || !bytes.Equal(a.seed, c.lotus.Sector(1).Seed) {
					c.Error("the proof is of the old seed")
				}
			})
		})
	}
}

func TestACutTransferIsResumedUnseen(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.cuts.Store(2)
		c.finish(c.handOver("WaitSeed"))
	})
}

func TestAStuckDownloadIsReportedWithARemedyThatWorks(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.unreachable.Store(true)
		a := c.handOver(lotus.ReceiveSector)
		c.holdAt(lotus.Unknown)
		c.pass(sector.StuckAfter - time.Minute)
		c.expect(api.StateHandOver, "PC2 a done")
		c.expectNotStuck()
		c.unreachable.Store(false)
		c.pass(2 * time.Minute)
		c.expectWhy("http://miner.test", "`lotus-miner sectors update-state --really-do-it 1 ReceiveSector`")
		c.lotus.UpdateState(1, lotus.ReceiveSector)
		c.finish(a)
	})
}

func TestAStallAfterANodeErrorIsReportedWithARemedyThatWorks(t *testing.T) {
	for state, proved := range map[lotus.State]bool{
		lotus.SubmitPreCommitBatch: false, "PreCommitFailed": false, lotus.WaitSeed: false,
		lotus.Committing: true, lotus.SubmitCommitAggregate: true, "CommitFailed": true,
	} {
		t.Run(string(state), func(t *testing.T) {
			onChain(t, func(c *chainCluster) {
				a := c.handOver(lotus.PreCommitting)
				if c.holdAt(lotus.Unknown); proved {
					c.untilCommit1()
					a.do(journal.SealCommit1, journal.SealCommit2)
					c.untilLotusHas(lotus.SubmitCommitAggregate)
				}
				c.lotus.Abandon(1, state)
				c.pass(state.Lasts() + sector.StuckAfter - time.Minute)
				c.expectNotStuck()
				c.pass(2 * time.Minute)
				c.expectWhy("error from its full node", "`lotus-miner sectors update-state --really-do-it 1 "+string(state)+"`")

				if c.lotus.UpdateState(1, state); proved {
					c.expectProving(a)
				} else {
					c.finish(a)
				}
			})
		})
	}
}

func TestASectorInABatchIsNotStuck(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.handOver(lotus.SubmitPreCommitBatch)
		c.pass(2 * sector.StuckAfter)
		c.expectNotStuck()
		c.expectWhy("batching precommit --publish-now")

		c.untilCommit1()
		c.holdAt(lotus.SubmitCommitAggregate)
		a.do(journal.SealCommit1, journal.SealCommit2)
		c.pass(2 * sector.StuckAfter)
		c.expectNotStuck()
		c.expectWhy("batching commit --publish-now")
	})
}

func (c *chainCluster) expectNotStuck() {
	c.Helper()
	if why := c.why(); strings.Contains(why, "update-state") {
		c.Errorf("it is called stuck: %s", why)
	}
}

func TestASectorThatLotusMinerGivesUpIsReported(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a := c.handOver("SubmitPreCommitBatch")
		c.lotus.Skip(ticketLife + 1)
		c.holdAt(lotus.Unknown)
		c.untilLotusHas("SealPreCommit1Failed")
		c.expectWhy("ticket expired: seal height too low", "`lotus-miner sectors remove --really-do-it 1`")

		c.lotus.UpdateState(1, "Removed")
		c.pass(2 * poll)
		c.expect(api.StateFailed, "PC2 a done")
		c.expectWhy("Removed", "`miner sectors remove 1`")
		if c.must(c.Remove(c.Context(), 1)); a.holds() != storiface.FTNone {
			c.Errorf("the worker still has %s", a.holds())
		}
	})
}

func TestAMinerWithoutItsChainKeepsItsSectors(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		a, double := c.handOver("WaitSeed"), c.chain
		c.chain = nil
		c.restart(a)
		c.expectWhy("without --fullnode")
		c.chain = double
		c.restart(a)
		c.finish(a)
	})
}

func (c *chainCluster) request(method, url, body string) (status int) {
	c.Helper()
	request, err := http.NewRequestWithContext(c.Context(), method, url, strings.NewReader(body))
	c.must(err)
	response, err := c.RoundTrip(request)
	c.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestASecretOpensOnlyItsSector(t *testing.T) {
	onChain(t, func(c *chainCluster) {
		c.handOver("WaitSeed")
		c.pledge()
		meta, own, other := c.lotus.Sector(1).Meta, c.views.slot(1).Load().Chain.Secret, c.views.slot(2).Load().Chain.Secret
		for _, test := range []struct {
			method, url, body string
			want              int
		}{
			{http.MethodGet, meta.DataSealed.URL, "", http.StatusOK},
			{http.MethodGet, strings.Replace(meta.DataSealed.URL, own, other, 1), "", http.StatusNotFound},
			{http.MethodGet, strings.Replace(meta.DataSealed.URL, "/1/", "/2/", 1), "", http.StatusNotFound},
			{http.MethodGet, strings.Replace(meta.DataSealed.URL, "/1/", "/3/", 1), "", http.StatusNotFound},
			{http.MethodPost, strings.Replace(meta.RemoteSealingDoneEndpoint, own, other, 1), `{"Successful":true,"State":"Proving"}`, http.StatusNotFound},
			{http.MethodGet, strings.Replace(meta.DataSealed.URL, "sealed", "unsealed", 1), "", http.StatusConflict},
			{http.MethodPost, meta.RemoteCommit1Endpoint, `{"Seed":"` + strings.Repeat("A", 41) + `BA="}`, http.StatusConflict},
			{http.MethodPost, meta.RemoteCommit1Endpoint, strings.Repeat("[", 2*maxSmallCallback), http.StatusConflict},
			{http.MethodPost, meta.RemoteCommit2Endpoint, `{}`, http.StatusConflict},
			{http.MethodPost, meta.RemoteSealingDoneEndpoint, `{"Successful":true,"State":"Packing"}`, http.StatusConflict},
		} {
			if got := c.request(test.method, test.url, test.body); got != test.want {
				c.Errorf("%s %s %.50s: got %d, want %d", test.method, test.url, test.body, got, test.want)
			}
		}
		if info := c.expect(api.StateWaitSeed, "PC2 a done"); info.Seed != "" {
			c.Error("a refused request gave it a seed")
		}
	})
}
