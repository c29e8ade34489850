// Package adoption lets a miner know its sectors by their files alone. A Scribe keeps a description
// beside each stored replica, and an Importer makes records of the sectors that lie on the paths.
package adoption

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	commp "github.com/filecoin-project/go-commp-utils/v2"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"
	logging "github.com/ipfs/go-log/v2"

	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

var log = logging.Logger("miner")

const ticketLength = 32

// Proofs has those that the records of sealed sectors lack.
type Proofs interface {
	Proofs(ctx context.Context, first, last abi.SectorNumber) (map[abi.SectorNumber][]byte, error)
}

// describe leaves out the pieces' entries in the catalog, which mean something else in another database.
func describe(ctx context.Context, actor abi.ActorID, r *sector.Record, store Proofs) (storiface.Description, error) {
	proofs, err := store.Proofs(ctx, r.Number, r.Number)
	d := storiface.Description{
		Sector: abi.SectorID{Miner: actor, Number: r.Number}, ProofType: r.ProofType, Ticket: r.Ticket, Seed: r.Seed,
		Replica: storiface.Replica{
			Pieces: describePieces(r.Pieces), CommD: r.CommD, CommR: r.CommR, Proof: proofs[r.Number], InsecureParams: r.InsecureParams,
			Checksum: cmp.Or(r.Checksums[storiface.FTSealed], r.Custody.Released[storiface.FTSealed]),
		},
	}
	if u := r.Update; r.IsUpdated() {
		d.Update = &storiface.Replica{
			Pieces: describePieces(u.Pieces), CommD: u.CommD, CommR: u.CommR, Proof: u.Proof, InsecureParams: u.InsecureParams,
			Checksum: r.Checksums[storiface.FTUpdate],
		}
	}
	return d, err
}

func describePieces(pieces []sector.Piece) (described []storiface.PlacedPiece) {
	for _, p := range pieces {
		described = append(described, storiface.PlacedPiece{Name: p.Name, Length: p.Length, Size: p.Size, CID: p.CID})
	}
	return described
}

// recordOf gives a sealed sector that has no files yet.
func recordOf(d storiface.Description) sector.Record {
	r := sector.Record{
		Number: d.Sector.Number, Step: sector.StepSealed, ProofType: d.ProofType, Ticket: d.Ticket, Seed: d.Seed,
		Pieces: placePieces(d.Pieces), CommD: d.CommD, CommR: d.CommR, Proof: d.Proof, InsecureParams: d.InsecureParams,
		Locations: sector.Locations{}, Checksums: sector.Checksums{}, Custody: sector.Custody{Finalized: true, Updated: d.Update != nil},
	}
	if u := d.Update; u != nil {
		r.Update = &sector.Update{Pieces: placePieces(u.Pieces), CommD: u.CommD, CommR: u.CommR, Proof: u.Proof, InsecureParams: u.InsecureParams}
	}
	return r
}

func placePieces(described []storiface.PlacedPiece) (pieces []sector.Piece) {
	var offset abi.PaddedPieceSize
	for _, p := range described {
		pieces = append(pieces, sector.Piece{Name: p.Name, Length: p.Length, Offset: offset, Size: p.Size, CID: p.CID})
		offset += p.Size
	}
	return pieces
}

// checkDescription refuses one that is not of this sector, or contradicts itself.
func checkDescription(d storiface.Description, id abi.SectorID, size abi.SectorSize) error {
	switch itsSize, err := d.ProofType.SectorSize(); {
	case d.Sector != id:
		return fmt.Errorf("it is of %s, and this miner is f0%d", storiface.SectorName(d.Sector), id.Miner)
	case err != nil || itsSize != size:
		return fmt.Errorf("its proof type %d is not for this miner's %s sectors", d.ProofType, size.ShortString())
	case len(d.Ticket) != 0 && len(d.Ticket) != ticketLength:
		return fmt.Errorf("its ticket has %d bytes, and not %d", len(d.Ticket), ticketLength)
	}
	if err := checkReplica(d.Replica, d.ProofType, size); err != nil || d.Update == nil {
		return err
	}
	return checkReplica(*d.Update, d.ProofType, size)
}

func checkReplica(r storiface.Replica, proof abi.RegisteredSealProof, size abi.SectorSize) error {
	commR, _ := cid.Decode(r.CommR) // one that is undefined is refused next
	if _, err := commcid.CIDToReplicaCommitmentV1(commR); err != nil {
		return fmt.Errorf("%.80q is not a CommR", r.CommR)
	}
	if len(r.Pieces) == 0 {
		return nil
	}
	var end abi.PaddedPieceSize
	for _, p := range r.Pieces {
		if p.Size.Validate() != nil || p.Size > abi.PaddedPieceSize(size)-end || end%p.Size != 0 || p.Length < 0 || p.Length > int64(p.Size.Unpadded()) {
			return fmt.Errorf("a piece of %d bytes cannot lie at offset %d", p.Size, end)
		}
		end += p.Size
	}
	commD, _, err := commp.PieceAggregateCommP(proof, sector.PieceInfos(placePieces(r.Pieces)))
	if err != nil || end != abi.PaddedPieceSize(size) || commD.String() != r.CommD {
		return errors.New("its pieces do not give its CommD")
	}
	return nil
}
