package devnet

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/big"
	"github.com/filecoin-project/go-state-types/builtin"
	markettypes "github.com/filecoin-project/go-state-types/builtin/v9/market"
	lotusapi "github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/chain/actors"
	"github.com/filecoin-project/lotus/chain/actors/builtin/market"
	"github.com/filecoin-project/lotus/chain/actors/builtin/verifreg"
	"github.com/filecoin-project/lotus/chain/types"
	"github.com/filecoin-project/lotus/chain/wallet/key"
	"github.com/filecoin-project/lotus/itests/kit"
	"github.com/filecoin-project/lotus/node/config"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/peer/rig"
)

const (
	day       = builtin.EpochsInDay
	synthetic = abi.RegisteredSealProof_StackedDrg2KiBV1_1_Feat_SyntheticPoRep
)

func (n network) pieceOf(content []byte) abi.PieceInfo {
	info, err := piece.Commit(bytes.NewReader(content), piece.SizeFor(int64(len(content))).Unpadded())
	rig.Must(n.t, err)
	return info
}

// publishDeal puts a free market deal on chain, as Boost would.
func (n network) publishDeal(content []byte) abi.DealID {
	ctx, info := n.t.Context(), n.pieceOf(content)
	head, err := n.node.ChainHead(ctx)
	rig.Must(n.t, err)
	payer, err := n.node.WalletDefaultAddress(ctx)
	rig.Must(n.t, err)
	collateral, err := n.node.StateDealProviderCollateralBounds(ctx, info.Size, false, types.EmptyTSK)
	rig.Must(n.t, err)
	proposal := market.DealProposal{
		PieceCID: info.PieceCID, PieceSize: info.Size, Client: payer, Provider: n.miner.ActorAddr,
		StartEpoch: head.Height() + 2*day, EndEpoch: head.Height() + 300*day,
		StoragePricePerEpoch: big.Zero(), ProviderCollateral: collateral.Min, ClientCollateral: big.Zero(),
	}
	var signed bytes.Buffer
	rig.Must(n.t, proposal.MarshalCBOR(&signed))
	signature, err := n.node.WalletSign(ctx, payer, signed.Bytes())
	rig.Must(n.t, err)
	params, err := actors.SerializeParams(&markettypes.PublishStorageDealsParams{Deals: []markettypes.ClientDealProposal{{Proposal: proposal, ClientSignature: *signature}}})
	rig.Must(n.t, err)

	sent, err := n.node.MpoolPushMessage(ctx, &types.Message{To: market.Address, From: n.miner.OwnerKey.Address, Method: market.Methods.PublishStorageDeals, Params: params}, nil)
	rig.Must(n.t, err)
	version, err := n.node.StateNetworkVersion(ctx, types.EmptyTSK)
	rig.Must(n.t, err)
	landed, err := n.node.StateWaitMsg(ctx, sent.Cid(), 1, lotusapi.LookbackNoLimit, true)
	rig.Must(n.t, err)
	published, err := market.DecodePublishStorageDealsReturn(landed.Receipt.Return, version)
	rig.Must(n.t, err)
	ids, err := published.DealIDs()
	rig.Must(n.t, err)
	return ids[0]
}

func (c cluster) flush() abi.SectorNumber {
	var flushed api.Flushed
	c.ours.JSON(&flushed, "pieces", "flush")
	return flushed.Sectors[0]
}

// retrieve asks our gateway for a piece from its tenth byte on.
func (c cluster) retrieve(token string, info abi.PieceInfo) (status int, body []byte) {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, "http://"+c.ours.Address+api.GatewayRoute+info.PieceCID.String(), http.NoBody)
	rig.Must(c.t, err)
	request.Header = api.Endpoint{Token: token}.Header()
	request.Header.Set("Range", "bytes=10-")
	response, err := http.DefaultClient.Do(request)
	rig.Must(c.t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	rig.Must(c.t, err)
	return response.StatusCode, body
}

// loseUnsealed takes lotus-miner's unsealed copy of a sector away.
func (n network) loseUnsealed(number abi.SectorNumber) {
	id := abi.SectorID{Miner: rig.Actor, Number: number}
	dirs, err := n.miner.StorageLocal(n.t.Context())
	rig.Must(n.t, err)
	for path, dir := range dirs {
		rig.Must(n.t, os.RemoveAll(filepath.Join(dir, "unsealed", storiface.SectorName(id))))
		rig.Must(n.t, n.miner.StorageDropSector(n.t.Context(), path, id, storiface.FTUnsealed))
	}
}

func (n network) qualityAdjustedPower() int64 {
	power, err := n.node.StateMinerPower(n.t.Context(), n.miner.ActorAddr, types.EmptyTSK)
	rig.Must(n.t, err)
	return power.MinerPower.QualityAdjPower.Int64()
}

// expectFunds holds what --keep-busy asks against the real programs.
func (n network) expectFunds() {
	nodeAt, err := api.ParseEndpoint(n.node.ListenURL)
	rig.Must(n.t, err)
	minerAt, err := api.ParseEndpoint(n.minerInfo())
	rig.Must(n.t, err)
	node, closeNode := api.Dial[lotus.FullNode](nodeAt)
	defer closeNode()
	miner, closeMiner := api.Dial[lotus.Miner](minerAt)
	defer closeMiner()
	client, err := lotus.NewClient(node, miner, rig.Actor, 2048, 0)
	rig.Must(n.t, err)
	client.Refresh(n.t.Context())

	funds, err := client.Funds(n.t.Context(), synthetic, true)
	rig.Must(n.t, err)
	live, err := client.LiveSectors(n.t.Context())
	if n.t.Logf("lotus-miner has %s", funds); err != nil || live != kit.DefaultPresealsPerBootstrapMiner || funds.Pledge.Sign() <= 0 || funds.Sectors() == 0 {
		n.t.Errorf("got %d sectors (%v), and %s", live, err, funds)
	}
}

func TestAVerifiedPieceGoesFromAListToAClaimAndBack(t *testing.T) {
	ctx := t.Context()
	n := startNetwork(t, kit.MutateSealingConfig(func(sealing *config.SealingConfig) { sealing.UseSyntheticPoRep = true }))
	n.expectFunds()
	between := &relay{}
	between.refused.Store(true)
	c, content := startCluster(n, between), n.site.File("data.car", 2000)
	info, powerBefore := n.pieceOf(content), n.qualityAdjustedPower()
	_, clients := kit.SetupVerifiedClients(ctx, t, n.node, n.root, n.verifier, []*key.Key{n.client})
	client, allocation := kit.SetupAllocation(ctx, t, n.node, uint64(rig.Actor), info, clients[0], 0, 0)

	web := httptest.NewServer(http.FileServer(http.Dir(n.site.Path())))
	defer web.Close()
	list := fmt.Sprintf("url,client,allocation id\n%s/data.car,%s,%d\n", web.URL, clients[0], allocation)
	rig.Must(t, os.WriteFile(n.site.Path("list.csv"), []byte(list), 0o600))
	c.ours.Run("pieces", "add", "--from", "list.csv")
	var found []api.PieceInfo
	rig.Eventually(t, "the piece has a sector", func() bool {
		c.ours.JSON(&found, "pieces", "status", info.PieceCID.String())
		return found[0].Sector != nil
	})
	number := *found[0].Sector
	c.expectProving(number, 2048)
	c.ours.Run("pieces", "add", "--from", "list.csv") // which its claim must not turn into an error

	claim, err := n.node.StateGetClaim(ctx, n.miner.ActorAddr, verifreg.ClaimId(allocation), types.EmptyTSK)
	if err != nil || claim == nil || claim.Sector != number || claim.Client != client || claim.Data != info.PieceCID {
		t.Fatalf("the registry has the claim %+v: %v", claim, err)
	}
	if proof := n.onChain(number).SealProof; proof != synthetic {
		t.Errorf("the sector has the proof type %d", proof)
	}

	token := strings.TrimSpace(c.ours.Run("auth", "create-token", "--perm", "retrieve"))
	if status, got := c.retrieve(token, info); status != http.StatusPartialContent || !bytes.Equal(got, content[10:]) {
		t.Errorf("got %d with %.200q", status, got)
	}
	n.loseUnsealed(number)
	if status, got := c.retrieve(token, info); status != http.StatusServiceUnavailable {
		t.Errorf("without an unsealed copy, got %d with %.200q", status, got)
	}
	if c.ours.Run("pieces", "read", info.PieceCID.String()) != string(content) {
		t.Error("the piece came back different from its unsealing")
	}

	// A sector has no power until its first Window PoSt.
	n.hurry()
	n.until("the sector has passed a Window PoSt", func() bool { return n.isActive(n.miner.ActorAddr, number) })
	if gained := n.qualityAdjustedPower() - powerBefore; gained != 10*2048 {
		t.Errorf("the sector gives a power of %d", gained)
	}
}

// isActive holds for a sector that has been proved, and is not faulty.
func (n network) isActive(actor address.Address, number abi.SectorNumber) bool {
	active, err := n.node.StateMinerActiveSectors(n.t.Context(), actor, types.EmptyTSK)
	rig.Must(n.t, err)
	for _, sector := range active {
		if sector.SectorNumber == number {
			return true
		}
	}
	return false
}
