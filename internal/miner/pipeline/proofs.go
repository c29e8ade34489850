package pipeline

import (
	"context"
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/storiface"
)

// A Claim is a proof with all that it speaks of.
type Claim struct {
	Sector       storiface.SectorRef
	Ticket, Seed []byte
	// SectorKey is defined for the proof of a snap update, as the CommR from before it.
	SectorKey cid.Cid
	Cids      storiface.SectorCids
	Proof     []byte
}

// cidsOf leaves a commitment that is not known yet undefined.
func cidsOf(commD, commR string) (cids storiface.SectorCids) {
	cids.Unsealed, _ = cid.Decode(commD)
	cids.Sealed, _ = cid.Decode(commR)
	return cids
}

// latestCids gives those of a sector's update, if it has one.
func latestCids(record *sector.Record) storiface.SectorCids {
	if update := record.Update; update != nil {
		return cidsOf(update.CommD, update.CommR)
	}
	return cidsOf(record.CommD, record.CommR)
}

func (p *Pipeline) sealClaim(record *sector.Record, proof []byte) Claim {
	return Claim{Sector: p.ref(record), Ticket: record.Ticket, Seed: record.Seed, Cids: cidsOf(record.CommD, record.CommR), Proof: proof}
}

// latestClaim is about a sector's update, if it has one.
func (p *Pipeline) latestClaim(record *sector.Record, proof []byte) Claim {
	if record.Update == nil {
		return p.sealClaim(record, proof)
	}
	return Claim{Sector: p.ref(record), SectorKey: cidsOf("", record.CommR).Sealed, Cids: latestCids(record), Proof: proof}
}

// VerifySector checks a sector's stored proof, and that of its update if it has one.
func (p *Pipeline) VerifySector(ctx context.Context, number abi.SectorNumber) (found api.Verification, err error) {
	view, err := p.views.get(number)
	if err != nil {
		return found, err
	}
	proofs, err := p.Store.Proofs(ctx, number, number)
	if err != nil {
		return found, err
	}
	record := view.Record
	var claims []Claim
	if proof := proofs[number]; len(proof) > 0 {
		claims = append(claims, p.sealClaim(record, proof))
	}
	if record.Update != nil && len(record.Update.Proof) > 0 {
		claims, found.Updated = append(claims, p.latestClaim(record, record.Update.Proof)), true
	}
	if len(claims) == 0 {
		return found, fmt.Errorf("sector %d has no proof yet: it is in %s", number, record.State())
	}
	for _, claim := range claims {
		insecure, err := p.Verify(ctx, claim)
		if err != nil {
			return found, err
		}
		found.InsecureParams = found.InsecureParams || insecure
	}
	return found, nil
}

// A Replica is what PoSt must know of a sealed sector.
type Replica struct {
	Sector storiface.SectorRef
	// CommR is that of the update, if the sector is Updated.
	CommR   cid.Cid
	Updated bool
}

// Provable lists the sectors whose replica is in long-term storage, by number.
// Those that are being unsealed or updated are among them.
func (p *Pipeline) Provable() []Replica {
	var replicas []Replica
	for _, slot := range p.views.from(0) {
		record := slot.Load().Record
		switch {
		case record.IsUpdated():
			replicas = append(replicas, Replica{Sector: p.ref(record), CommR: cidsOf("", record.Update.CommR).Sealed, Updated: true})
		case record.Stored.Has(storiface.FTSealed):
			replicas = append(replicas, Replica{Sector: p.ref(record), CommR: cidsOf("", record.CommR).Sealed})
		}
	}
	return replicas
}
