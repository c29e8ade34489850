//go:build ffi

package test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/packing"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
)

const day = packing.Day

// A provider is a cluster that seals for a double of Lotus.
type provider struct {
	*cluster
	lotus *chaintest.Lotus
}

func startProvider(t *testing.T, flags ...string) provider {
	p := provider{newCluster(t), chaintest.New(t)}
	p.lotus.Set(func(s *chaintest.Settings) { s.Pace = 10 * time.Millisecond })
	node, lotusMiner := p.lotus.Serve(t)
	p.startMiner(append(flags, "--fullnode", node.String(), "--lotus-miner", lotusMiner.String())...)
	p.eventually("the chain in reach", func() bool { return strings.Count(p.miner.ok("chain"), "not answered") == 0 })
	return p
}

// allocate writes a file, and has client f0500 allocate DataCap for it.
func (p provider) allocate(id uint64, size int, change func(*lotus.Allocation)) []byte {
	content := p.file(fmt.Sprint("file", id), size)
	info := commP(p.t, content)
	allocation := lotus.Allocation{
		Client: 500, Provider: 1000, Data: info.PieceCID, Size: info.Size, TermMin: 300 * day, TermMax: 600 * day, Expiration: p.lotus.Height() + 10*day,
	}
	if change != nil {
		change(&allocation)
	}
	p.lotus.Allocate(id, &allocation)
	return content
}

func (p provider) addAllocation(id int) []string {
	return []string{"pieces", "add", fmt.Sprint("file", id), "--client", "f0500", "--allocation", fmt.Sprint(id)}
}

// skip returns once the miner has seen the chain move on.
func (p provider) skip(epochs abi.ChainEpoch) {
	p.lotus.Skip(epochs)
	height := p.lotus.Height()
	p.eventually("the new height", func() bool { return view[api.ChainStatus](p.miner, "chain").Height >= height })
}

func TestDealsAreHandedOverAndServedFromLotusMiner(t *testing.T) {
	p := startProvider(t)
	web, height := p.serveFiles(), p.lotus.Height()
	verified, market, direct := p.allocate(7, 1000, nil), p.file("market", 500), p.file("direct", 300)
	client, _ := address.NewIDAddress(501)
	provider, _ := address.NewIDAddress(1000)
	p.lotus.Publish(9, lotus.Proposal{
		PieceCID: commP(t, market).PieceCID, PieceSize: 512, VerifiedDeal: true, Client: client, Provider: provider, StartEpoch: height + 2*day, EndEpoch: height + 400*day,
	})
	p.write("list.csv", fmt.Sprintf("url;client;allocation id;deal id\n%sfile7;f0500;7;\nmarket;;;9\n", web.url))
	expectIn(t, p.miner.ok("pieces", "add", "--from", "list.csv"), cidOf(t, verified), cidOf(t, market))
	p.miner.shows("pieces status 1", "allocation 7", "f0500")
	p.startWorker("box", p.stamp(sealCircuit))
	p.miner.ok("pieces", "add", "direct", "--duration", "450d", "--wait")

	handed := p.lotus.Sector(1).Meta.Pieces
	if key := handed[0].DealInfo.PieceActivationManifest.VerifiedAllocationKey; *key != (lotus.AllocationKey{Client: 500, ID: 7}) {
		t.Errorf("got the allocation %+v", key)
	}
	if deal := handed[1].DealInfo; deal.DealID != 9 || deal.PieceActivationManifest != nil || deal.DealSchedule.StartEpoch != height+2*day {
		t.Errorf("got the deal %+v", deal)
	}
	if term := handed[2].DealInfo.DealSchedule.EndEpoch - height; term < 450*day || term > 451*day {
		t.Errorf("the sector lasts %d epochs", term)
	}
	p.lotus.Allocate(7, nil) // as its claim does
	expectIn(t, p.miner.try("pieces", "add", "direct", "--deal", "9").stderr, "its bytes give the piece CID")
	expectIn(t, p.addPieces("direct", "--duration", "500d"), "its terms are ignored")
	expectIn(t, p.miner.try("pieces", "add", "--from", "list.csv").stderr, "had 2 of these 2 pieces already")

	p.eventually("the uploads go", func() bool { return p.uploadsIn("miner") == nil })
	p.awaitFiles(1)
	p.expectPiece(verified)
	p.expectData("1", direct, "--piece", "2")
	p.expectRetrieval(http.StatusPartialContent, string(market[200:301]), http.MethodGet, cidOf(t, market), "Range", "bytes=200-300")
	p.lotus.ReleaseUnsealed(1)
	p.expectRetrieval(http.StatusServiceUnavailable, "being unsealed", http.MethodGet, cidOf(t, market))
	p.expectPiece(market)
	p.lotus.ReleaseUnsealed(1)
	p.expectData("1", verified)
}

func TestADealThatCannotBeMetIsRefusedAtOnce(t *testing.T) {
	p := startProvider(t)
	for cause, change := range map[string]func(*lotus.Allocation){
		"has no allocation 1":       func(a *lotus.Allocation) { a.Client = 501 },
		"is for provider f01001":    func(a *lotus.Allocation) { a.Provider = 1001 },
		"a piece of 512 B holds":    func(a *lotus.Allocation) { a.Size = 512 },
		"had to be on chain":        func(a *lotus.Allocation) { a.Expiration = 5 },
		"sealing takes 720":         func(a *lotus.Allocation) { a.Expiration = p.lotus.Height() + 700 },
		"allows 200 days at most":   func(a *lotus.Allocation) { a.TermMin, a.TermMax = 180*day, 200*day },
		"its bytes give the piece ": func(a *lotus.Allocation) { a.Data = commP(t, make([]byte, 1000)).PieceCID },
	} {
		p.allocate(1, 1000, change)
		if got := p.miner.try(p.addAllocation(1)...); got.status != 1 || !strings.Contains(got.stderr, cause) {
			t.Errorf("want %q, got %+v", cause, got)
		}
	}
	p.allocate(1, 1000, nil)
	p.miner.refuses("is for the piece", append(p.addAllocation(1), "--piece-cid", cidOf(t, []byte("other")))...)
	p.miner.refuses("needs its client", "pieces", "add", "file1", "--allocation", "1")
	p.miner.refuses("not a Filecoin address", "pieces", "add", "file1", "--allocation", "1", "--client", "me")
	p.miner.refuses("no deal 3", "pieces", "add", "file1", "--deal", "3")
	p.miner.refuses("from 180 days", "pieces", "add", "file1", "--duration", "540")
	p.miner.shows("pieces list", "No pieces")
}

func TestADealThatLapsesCostsItsNeighboursNothing(t *testing.T) {
	p := startProvider(t)
	expiringIn := func(epochs abi.ChainEpoch) func(*lotus.Allocation) {
		return func(a *lotus.Allocation) { a.Expiration = p.lotus.Height() + epochs }
	}
	for id, left := range []abi.ChainEpoch{10 * day, 10 * day, 2000, 10 * day} {
		p.allocate(uint64(id+1), 200, expiringIn(left))
		p.miner.ok(p.addAllocation(id + 1)...)
	}
	// One is withdrawn while it waits, one expires while its sector queues, and one is withdrawn during PC1.
	p.lotus.Allocate(2, nil)
	p.skip(600)
	expectIn(t, p.awaitPiece(2, api.PieceRejected).Reason, "has no allocation 2")
	if urgent := p.awaitPiece(3, api.PieceSealing); !urgent.Deal.AtRisk {
		t.Errorf("got %+v", urgent.Deal)
	}
	p.eventually("the metrics", func() bool {
		_, metrics := request(t, p.endpoint, p.endpoint.Token, http.MethodGet, "/debug/metrics", "")
		return strings.Contains(metrics, "sealyard_deals_at_risk 1") && strings.Contains(metrics, "sealyard_pieces_waiting_bytes 0")
	})
	p.skip(700)
	expectIn(t, p.awaitPiece(3, api.PieceRejected).Reason, "sealing takes 720")

	gate := newGate(t)
	p.startWorker("box", gate.on("PC1"), p.stamp(sealCircuit))
	pc1 := gate.next()
	p.lotus.Allocate(4, nil)
	pc1.pass()
	expectIn(t, p.awaitPiece(4, api.PieceSealed).Deal.Missed, "has no allocation 4")
	handed := p.lotus.Sector(pc1.sector).Meta.Pieces
	if handed[0].DealInfo.PieceActivationManifest.VerifiedAllocationKey == nil || handed[1].DealInfo.PieceActivationManifest.VerifiedAllocationKey != nil {
		t.Errorf("got %+v and %+v", handed[0].DealInfo, handed[1].DealInfo)
	}
}

func TestASectorWhoseDealsHaveAllLapsedStopsBeforePC1(t *testing.T) {
	p := startProvider(t)
	p.startWorker("box", "--precommit1=false")
	p.allocate(1, 2000, nil)
	p.miner.ok(p.addAllocation(1)...)
	p.awaitPiece(1, api.PieceSealing)
	p.awaitState(1, api.StatePreCommit1)
	p.skip(10*day - 700)
	expectIn(t, p.awaitState(1, api.StateFailed).Error, "none of its deals can be met")
	p.miner.ok("sectors", "retry", "1")
	p.startWorker("sealer", p.stamp(sealCircuit))
	if piece := p.awaitPiece(1, api.PieceSealed); piece.Deal.Missed != "" {
		t.Errorf("it was in time after all, and yet: %s", piece.Deal.Missed)
	}
}

func TestPiecesForTheChainWaitUnderAMinerWithoutOne(t *testing.T) {
	p := startProvider(t)
	p.file("data", 100)
	p.miner.ok("pieces", "add", "data")
	p.daemon.stop(syscall.SIGTERM)
	p.startMiner()
	expectIn(t, p.miner.try("pieces", "flush").stderr, "they are meant for the chain")
	p.miner.shows("pieces status 1", "waiting", "without --fullnode")
}

func TestKeepBusyYieldsToPiecesAndPauses(t *testing.T) {
	p := startProvider(t, "--keep-busy", "--keep-busy-target", "4KiB", "--keep-busy-rate", "100000")
	p.miner.ok("chain", "pause")
	p.startWorker("box", p.stamp(sealCircuit))
	p.file("data", 100)
	p.miner.ok("pieces", "add", "data")
	p.miner.shows("chain", "paused")
	p.miner.ok("chain", "resume")
	p.eventually("the target reached", func() bool {
		return strings.Contains(p.miner.ok("chain"), "has 1 sectors and 1 are on their way, which reaches the target of 2")
	})
}
