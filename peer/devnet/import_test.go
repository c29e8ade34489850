package devnet

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/lotus/chain/actors/builtin/miner"
	"github.com/filecoin-project/lotus/chain/types"
	"github.com/filecoin-project/lotus/itests/kit"
	sealing "github.com/filecoin-project/lotus/storage/pipeline"
	"github.com/filecoin-project/lotus/storage/pipeline/piece"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/peer/rig"
)

// giveLotus hands lotus-miner a piece that fills a sector, to onboard directly.
func (n network) giveLotus(content []byte) abi.SectorNumber {
	head, err := n.node.ChainHead(n.t.Context())
	rig.Must(n.t, err)
	info := n.pieceOf(content)
	placed, err := n.miner.SectorAddPieceToAny(n.t.Context(), info.Size.Unpadded(), bytes.NewReader(content), piece.PieceDealInfo{
		DealSchedule: piece.DealSchedule{StartEpoch: head.Height() + 20*day, EndEpoch: head.Height() + 250*day}, KeepUnsealed: true,
		PieceActivationManifest: &miner.PieceActivationManifest{CID: info.PieceCID, Size: info.Size},
	})
	rig.Must(n.t, err)
	return placed.Sector
}

func (n network) awaitLotus(number abi.SectorNumber, state sealing.SectorState) {
	n.until(fmt.Sprint("lotus-miner has sector ", number, " in ", state), func() bool { return n.state(number) == state })
}

func TestSectorsThatLotusSealedAreImported(t *testing.T) {
	ctx, n := t.Context(), startNetwork(t, kit.WithNoLocalSealing(false))
	sealed, snapped := n.site.File("sealed", 2032), n.site.File("snapped", 2032)
	withData := n.giveLotus(sealed)
	empty, err := n.miner.PledgeSector(ctx)
	rig.Must(t, err)
	updated, err := n.miner.PledgeSector(ctx)
	rig.Must(t, err)
	for _, number := range []abi.SectorNumber{withData, empty.Number, updated.Number} {
		n.awaitLotus(number, sealing.Proving)
	}
	n.hurry()
	n.until("the sector has passed a Window PoSt", func() bool { return n.isActive(n.miner.ActorAddr, updated.Number) })
	rig.Must(t, n.miner.SectorMarkForUpgrade(ctx, updated.Number, true))
	n.awaitLotus(updated.Number, sealing.Available)
	if into := n.giveLotus(snapped); into != updated.Number {
		t.Fatalf("the piece went into sector %d", into)
	}
	n.until("the update is on chain", func() bool { return n.isUpdated(updated.Number) })
	n.awaitLotus(updated.Number, sealing.Proving)

	// From here on, the steps are those of the manual.
	ours := n.site.StartMiner()
	n.site.StartWorker(rig.Worker, "box", ours.Info("worker"))
	dirs, err := n.miner.StorageLocal(ctx)
	rig.Must(t, err)
	for _, dir := range dirs {
		ours.Run("storage", "attach", dir)
	}
	numbers := []string{withData.String(), empty.Number.String(), updated.Number.String()}
	importing := append([]string{"sectors", "import", "--from-lotus", n.minerInfo(), "--fullnode", n.node.ListenURL}, numbers...)
	t.Log(ours.Run(append(importing, "--dry-run")...), ours.Run(importing...), ours.Run("sectors", "list"))
	ours.Run("sectors", "check")
	ours.Run("sectors", "verify", withData.String())

	for number, content := range map[abi.SectorNumber][]byte{withData: sealed, updated.Number: snapped} {
		var sector api.Sector
		ours.JSON(&sector, "sectors", "status", number.String())
		if onChain := n.onChain(number).SealedCID.String(); sector.CommR != onChain {
			t.Errorf("sector %d has CommR %s, and %s on chain", number, sector.CommR, onChain)
		}
		kept := ours.Run("pieces", "read", n.pieceOf(content).PieceCID.String())
		ours.Run("sectors", "release-unsealed", number.String(), "--wait")
		if unsealed := ours.Run("sectors", "read", number.String()); kept != string(content) || unsealed != string(content) {
			t.Errorf("the piece of sector %d came back different", number)
		}
	}

	var replica string
	for _, dir := range dirs {
		if name := filepath.Join(dir, "sealed", fmt.Sprint("s-t01000-", empty.Number)); os.Rename(name, n.site.Path("lost")) == nil {
			replica = name
		}
	}
	ours.Run("sectors", "rebuild", empty.Number.String(), "--wait")
	var paths []struct{ ID, LocalPath string }
	ours.JSON(&paths, "storage", "list")
	for _, path := range paths {
		if path.LocalPath != "" && strings.HasPrefix(replica, path.LocalPath+"/") {
			ours.Run("storage", "move", empty.Number.String(), "--to", path.ID, "--wait")
		}
	}
	lost, lostErr := os.ReadFile(n.site.Path("lost"))
	if rebuilt, err := os.ReadFile(replica); err != nil || lostErr != nil || !bytes.Equal(rebuilt, lost) {
		t.Errorf("the replica is not back as Lotus sealed it: %v, %v", err, lostErr)
	}
	n.onChain(empty.Number) // lotus-miner can prove it again
}

// isUpdated reports whether the miner actor has a sector as updated.
func (n network) isUpdated(number abi.SectorNumber) bool {
	sector, err := n.node.StateSectorGetInfo(n.t.Context(), n.miner.ActorAddr, number, types.EmptyTSK)
	return err == nil && sector != nil && sector.SectorKeyCID != nil
}
