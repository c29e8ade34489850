package lotus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-address"
	commp "github.com/filecoin-project/go-commp-utils/v2"
	"github.com/filecoin-project/go-commp-utils/v2/zerocomm"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// settled are the states in which lotus-miner does nothing to a sector's replica.
var settled = []State{Proving, "Available", "UpdateActivating", "ReleaseSectorKey", "Faulty", "FaultReported"}

// Describe asks a lotus-miner for all that an import needs to know of a sector. Its API does not
// tell the CommR of a snap update, so an updated sector takes the full node too. Otherwise node may be nil.
func Describe(ctx context.Context, miner *Miner, node *FullNode, number abi.SectorNumber) (d storiface.Description, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	actor, err := actorOf(ctx, miner)
	if err != nil {
		return d, err
	}
	info, err := miner.SectorsStatus(ctx, number, false)
	switch {
	case err != nil && strings.Contains(err.Error(), unknownSector):
		return d, errors.New("lotus-miner does not know it")
	case err != nil:
		return d, minerError(err)
	case !slices.Contains(settled, info.State) || info.CommR == nil || info.CommD == nil:
		return d, fmt.Errorf("lotus-miner has it in %s: import it once it is Proving", info.State)
	}
	d = storiface.Description{
		Sector: abi.SectorID{Miner: actor, Number: number}, ProofType: info.SealProof, Ticket: info.Ticket.Value, Seed: info.Seed.Value,
		Replica: storiface.Replica{Pieces: describePieces(info.Pieces), CommD: info.CommD.String(), CommR: info.CommR.String(), Proof: info.Proof},
	}
	if info.ReplicaUpdateMessage == nil {
		return d, nil
	}
	return withUpdate(ctx, node, d)
}

// withUpdate moves the pieces to where they belong: after an update, lotus-miner gives its pieces beside the first CommD.
func withUpdate(ctx context.Context, node *FullNode, d storiface.Description) (storiface.Description, error) {
	if node == nil {
		return d, errors.New("it has had a snap update, whose CommR only the chain tells: give --fullnode too")
	}
	actor, err := address.NewIDAddress(uint64(d.Sector.Miner))
	if err != nil {
		return d, err
	}
	onChain, err := node.StateSectorGetInfo(ctx, actor, d.Sector.Number, nil)
	switch {
	case err != nil:
		return d, nodeError(err)
	case onChain == nil:
		return d, errors.New("it has had a snap update, and the chain no longer has it")
	case onChain.SectorKeyCID == nil: // the update was aborted, and its pieces with it
		return d, nil
	}
	infos := make([]abi.PieceInfo, len(d.Pieces))
	for i, p := range d.Pieces {
		infos[i] = abi.PieceInfo{Size: p.Size, PieceCID: p.CID}
	}
	commD, size, err := commp.PieceAggregateCommP(d.ProofType, infos)
	if err != nil {
		return d, fmt.Errorf("lotus-miner's pieces do not make a sector: %w", err)
	}
	d.Update = &storiface.Replica{Pieces: d.Pieces, CommD: commD.String(), CommR: onChain.SealedCID.String()}
	d.Pieces = []storiface.PlacedPiece{{Size: size, CID: zerocomm.ZeroPieceCommitment(size.Unpadded())}}
	return d, nil
}

// describePieces gives each piece with data its whole size as its length, since Lotus knows no other.
func describePieces(pieces []Piece) (described []storiface.PlacedPiece) {
	for _, p := range pieces {
		placed := storiface.PlacedPiece{Size: p.Piece.Size, CID: p.Piece.PieceCID}
		if placed.Size.Validate() == nil && placed.CID != zerocomm.ZeroPieceCommitment(placed.Size.Unpadded()) {
			placed.Name, placed.Length = placed.CID.String(), int64(placed.Size.Unpadded())
		}
		described = append(described, placed)
	}
	return described
}
