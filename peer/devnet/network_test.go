// Package devnet puts sectors on a chain of its own, with a real Lotus full node
// and lotus-miner in this process, our real programs, and real 2KiB seal proofs.
// The libp2p network and the beacon are mocks, and Winning PoSt is skipped.
package devnet

import (
	"os"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	lotusapi "github.com/filecoin-project/lotus/api"
	"github.com/filecoin-project/lotus/build"
	"github.com/filecoin-project/lotus/chain/actors/builtin/miner"
	"github.com/filecoin-project/lotus/chain/types"
	"github.com/filecoin-project/lotus/chain/wallet/key"
	"github.com/filecoin-project/lotus/itests/kit"
	"github.com/filecoin-project/lotus/node"
	"github.com/filecoin-project/lotus/node/modules/dtypes"
	sealing "github.com/filecoin-project/lotus/storage/pipeline"
	"github.com/filecoin-project/lotus/storage/sealer/storiface"

	"github.com/sealyard/sealyard/peer/rig"
)

const (
	blockTime = time.Second
	// patience allows for several C2s on a small, busy machine.
	patience = 15 * time.Minute
)

func TestMain(m *testing.M) {
	build.DisableBuiltinAssets = true             // or Lotus would replace the development parameters
	lotusapi.RunningNodeType = lotusapi.NodeMiner // or its Version, which a worker asks for, is an error
	sealing.MinRetryTime = 5 * time.Second
	rig.Main(m.Run)
}

// A network is a chain with one miner, f01000, which mines its blocks.
type network struct {
	t     *testing.T
	site  *rig.Site
	node  *kit.TestFullNode
	miner *kit.TestMiner
	// root, verifier and client are the parties to a verified allocation.
	root, verifier, client *key.Key
	blocks                 *kit.BlockMiner
}

func startNetwork(t *testing.T, minerOption kit.NodeOpt) network {
	if os.Getenv("SEALYARD_TEST_PROOFS") == "" {
		t.Skip("needs the FVM and the development parameters: run `make devnet`")
	}
	if !rig.Isolated() {
		t.Fatal("a Lotus node is started only in a network namespace, and this host allows none")
	}
	kit.QuietAllLogsExcept("sectors")
	n := network{t: t, site: rig.NewSite(t), node: &kit.TestFullNode{}, miner: &kit.TestMiner{}}
	n.site.UseParams()
	// Even with a mock beacon, the node would look up the public drand relays.
	noRelays := kit.ConstructorOpts(node.Override(new(dtypes.DrandBootstrap), dtypes.DrandBootstrap{}))
	n.root, n.verifier, n.client = newKey(t), newKey(t), newKey(t)
	funds := types.FromFil(100)
	ensemble := kit.NewEnsemble(t, kit.RootVerifier(n.root, funds), kit.Account(n.verifier, funds), kit.Account(n.client, funds)).
		FullNode(n.node, kit.ThroughRPC(), noRelays).
		Miner(n.miner, n.node, kit.ThroughRPC(), kit.WithAllSubsystems(), minerOption)
	n.blocks = ensemble.Start().InterconnectAll().BeginMiningMustPost(blockTime)[0]
	return n
}

func newKey(t *testing.T) *key.Key {
	made, err := key.GenerateKey(types.KTSecp256k1)
	rig.Must(t, err)
	return made
}

// hurry makes blocks as fast as it can from now on, and still waits for each Window PoSt. No ticket would last through a PC1 at that pace.
func (n network) hurry() {
	n.blocks.Stop()
	fast := kit.NewBlockMiner(n.t, n.miner)
	fast.MineBlocksMustPost(n.t.Context(), time.Millisecond)
	n.t.Cleanup(fast.Stop)
}

func (n network) minerInfo() string {
	token, err := n.miner.AuthNew(n.t.Context(), lotusapi.AllPermissions)
	rig.Must(n.t, err)
	return string(token) + ":" + n.miner.ListenAddr.String() + "/http"
}

// until sends lotus-miner's batches while it waits, as they would wait a day to fill.
func (n network) until(what string, holds func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(blockTime) {
		if time.Now().After(deadline) {
			n.t.Fatalf("waited in vain until %s", what)
		}
		n.miner.FlushSealingBatches(n.t.Context())
	}
}

// state is empty for a sector that lotus-miner does not have.
func (n network) state(number abi.SectorNumber) sealing.SectorState {
	info, _ := n.miner.SectorsStatus(n.t.Context(), number, false)
	return sealing.SectorState(info.State)
}

// updateState is `lotus-miner sectors update-state`.
func (n network) updateState(number abi.SectorNumber, state sealing.SectorState) {
	n.t.Helper()
	rig.Must(n.t, n.miner.SectorsUpdate(n.t.Context(), number, lotusapi.SectorState(state)))
}

// onChain returns a sector from the miner actor's state, once lotus-miner has shown that it can prove it.
func (n network) onChain(number abi.SectorNumber) *miner.SectorOnChainInfo {
	n.t.Helper()
	ctx := n.t.Context()
	sector, err := n.node.StateSectorGetInfo(ctx, n.miner.ActorAddr, number, types.EmptyTSK)
	if err != nil || sector == nil {
		n.t.Fatalf("the miner actor has no sector %d: %v", number, err)
	}
	ref := storiface.SectorRef{ID: abi.SectorID{Miner: rig.Actor, Number: number}, ProofType: sector.SealProof}
	faults, err := n.miner.CheckProvable(ctx, abi.RegisteredPoStProof_StackedDrgWindow2KiBV1_1, []storiface.SectorRef{ref})
	if err != nil || len(faults) > 0 {
		n.t.Errorf("lotus-miner cannot prove sector %d from its files: %v %v", number, faults, err)
	}
	n.t.Logf("sector %d is on chain since epoch %d, with CommR %s", number, sector.Activation, sector.SealedCID)
	return sector
}
