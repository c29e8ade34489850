package devnet

import (
	"fmt"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/chain/types"
	"github.com/filecoin-project/lotus/itests/kit"
	sealing "github.com/filecoin-project/lotus/storage/pipeline"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/rig"
)

// A cluster is our miner and one worker, sealing for a network's lotus-miner.
type cluster struct {
	network
	ours *rig.MinerDaemon
}

func startCluster(n network, between *relay) cluster {
	server := httptest.NewServer(between)
	n.t.Cleanup(server.Close)
	// The kit's chain begins months ago and hurries to catch up, so it is never in sync.
	ours := n.site.StartMiner("--fullnode", n.node.ListenURL, "--lotus-miner", n.minerInfo(), "--fullnode-max-lag", "0", "--callback-url", server.URL)
	between.target.Store(&url.URL{Scheme: "http", Host: ours.Address})
	n.site.StartWorker(rig.Worker, "box", ours.Info("worker"))
	return cluster{n, ours}
}

func (c cluster) submit(args ...string) abi.SectorNumber {
	var numbers []abi.SectorNumber
	c.ours.JSON(&numbers, args...)
	return numbers[0]
}

// awaitReason sends no batch, so it is for what comes before the precommit.
func (c cluster) awaitReason(number abi.SectorNumber, text string) string {
	return c.ours.Await(number, text, func(s api.Sector) bool { return strings.Contains(s.Waiting, text) }).Waiting
}

// await logs what `sectors status` shows on the way to a state.
func (c cluster) await(number abi.SectorNumber, state api.SectorState) (sector api.Sector) {
	var shown string
	c.until(string(state), func() bool {
		sector = api.Sector{}
		c.ours.JSON(&sector, "sectors", "status", number.String())
		if now := string(sector.State) + ": " + sector.Waiting + sector.Error; now != shown {
			c.t.Logf("sector %d is in %s", number, now)
			shown = now
		}
		if sector.State == api.StateFailed {
			c.t.FailNow()
		}
		return sector.State == state
	})
	return sector
}

// expectProving compares our record of a sector with the miner actor's.
func (c cluster) expectProving(number abi.SectorNumber, dataBytes int64) {
	sector, landed := c.await(number, api.StateSealed), c.onChain(number)
	if sector.Chain.LotusState != string(sealing.Proving) || landed.SealedCID.String() != sector.CommR {
		c.t.Errorf("sector %d is %s with CommR %s here, and has %s on chain", number, sector.Chain.LotusState, sector.CommR, landed.SealedCID)
	}
	weight := landed.DealWeight.Int64() + landed.VerifiedDealWeight.Int64()
	if got := weight / int64(landed.Expiration-landed.Activation); got != dataBytes {
		c.t.Errorf("the chain counts %d bytes of data in sector %d, want %d", got, number, dataBytes)
	}
	var done []string
	for _, attempt := range sector.Attempts {
		if attempt.Task != "AP" && attempt.Outcome == api.OutcomeDone {
			done = append(done, attempt.Task)
		}
	}
	if !slices.Equal(done, []string{"PC1", "PC2", "C1", "C2"}) {
		c.t.Errorf("sector %d took %+v", number, sector.Attempts)
	}
	rig.Eventually(c.t, "scratch is free", func() bool { return len(c.site.FilesOf(number)) == 0 })
}

func TestOurClusterSealsForLotusMiner(t *testing.T) {
	between, node := &relay{}, &stumblingNode{}
	c := startCluster(startNetwork(t, node.option()), between)

	// Lotus leaves the sector twice, and each time the remedy that our miner would name gets it going.
	empty := c.submit("sectors", "pledge")
	rig.Eventually(t, "lotus-miner's download fails", between.refused.Load)
	c.updateState(empty, sealing.ReceiveSector)
	rig.Eventually(t, "lotus-miner's full node fails", node.stumbled.Load)
	if reason := c.awaitReason(empty, string(sealing.SubmitPreCommitBatch)); strings.Contains(reason, "--publish-now") {
		t.Errorf("a sector that is in no batch waits because %s", reason)
	}
	c.updateState(empty, sealing.SubmitPreCommitBatch)
	c.awaitReason(empty, "--publish-now")

	paid, direct := c.site.File("paid", 1000), c.site.File("direct", 500)
	deal := c.publishDeal(paid)
	c.ours.Run("pieces", "add", "paid", "--deal", fmt.Sprint(deal))
	c.ours.Run("pieces", "add", "direct", "--duration", "400d")
	withData := c.flush()
	c.await(empty, api.StateCommit2)
	c.ours.Restart()
	c.expectProving(empty, 0)
	c.expectProving(withData, 1024+512)
	if active, err := c.node.StateMarketStorageDeal(t.Context(), deal, types.EmptyTSK); err != nil || active.State.SectorNumber != withData {
		t.Errorf("the market has the deal as %+v: %v", active, err)
	}
	if landed := c.onChain(withData); (landed.Expiration-landed.Activation+day/2)/day != 400 {
		t.Errorf("the sector lasts from %d to %d", landed.Activation, landed.Expiration)
	}
	if c.ours.Run("pieces", "read", "1") != string(paid) || c.ours.Run("sectors", "read", withData.String(), "--piece", "1") != string(direct) {
		t.Error("the pieces came back different from lotus-miner")
	}

	own, err := c.miner.SectorNumAssignerMeta(t.Context())
	if err != nil || own.Next <= withData {
		t.Errorf("lotus-miner's next sector would be %d: %v", own.Next, err)
	}
}

func TestOurWorkerSealsForLotusMiner(t *testing.T) {
	n := startNetwork(t, kit.WithNoLocalSealing(true))
	worker := n.site.StartWorker(rig.Worker, "box", "MINER_API_INFO="+n.minerInfo())
	sector, err := n.miner.PledgeSector(t.Context())
	rig.Must(t, err)
	n.until("the sector is proving", func() bool {
		state := n.state(sector.Number)
		if strings.HasSuffix(string(state), "Failed") || !worker.Running() {
			t.Fatalf("the sector is in %s", state)
		}
		return state == sealing.Proving
	})
	n.onChain(sector.Number)
	if left := n.site.FilesOf(sector.Number); len(left) > 0 {
		t.Errorf("the worker still has %q", left)
	}
}
