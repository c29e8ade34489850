package pipeline

import (
	"context"
	"errors"
	"fmt"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/child"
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

func (p *Pipeline) sealClaim(record model.Record) Claim {
	return Claim{Sector: p.ref(record), Ticket: record.Ticket, Seed: record.Seed, Cids: cidsOf(record.CommD, record.CommR), Proof: record.Proof}
}

func (p *Pipeline) updateClaim(record model.Record) Claim {
	return Claim{
		Sector: p.ref(record), SectorKey: cidsOf(record.CommD, record.CommR).Sealed,
		Cids: cidsOf(record.Update.CommD, record.Update.CommR), Proof: record.Update.Proof,
	}
}

// checkCommitments returns the CommR of a replica that should hold the data with a CommD.
func (j *job) checkCommitments(cids storiface.SectorCids, commD string) (commR string, err error) {
	if got := cids.Unsealed.String(); got != commD {
		return "", fmt.Errorf("%s encoded data with CommD %s, but the pieces have %s", j.step.name(), got, commD)
	}
	if !cids.Sealed.Defined() {
		return "", fmt.Errorf("%s gave no CommR", j.step.name())
	}
	if _, err := commcid.CIDToReplicaCommitmentV1(cids.Sealed); err != nil {
		return "", fmt.Errorf("%s's CommR: %w", j.step.name(), err)
	}
	return cids.Sealed.String(), nil
}

func (j *job) checkProof(claim Claim) (insecure bool, err error) {
	if err := j.checkOutput(claim.Proof); err != nil {
		return false, err
	}
	insecure, err = j.pipeline.Verify(j.pipeline.lifetime, claim)
	if errors.Is(err, child.ErrBadProof) {
		return false, err
	}
	return insecure, ours(err)
}

// VerifySector checks a sector's stored proof, and that of its update if it has one.
func (p *Pipeline) VerifySector(ctx context.Context, number abi.SectorNumber) (found api.Verification, err error) {
	record, err := p.snapshot(number)
	if err != nil {
		return found, err
	}
	var claims []Claim
	if len(record.Proof) > 0 {
		claims = append(claims, p.sealClaim(record))
	}
	if record.Update != nil && len(record.Update.Proof) > 0 {
		claims, found.Updated = append(claims, p.updateClaim(record)), true
	}
	if len(claims) == 0 {
		return found, fmt.Errorf("sector %d has no proof yet: it is in %s", number, stateOf(record))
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
	for _, s := range p.roll.from(0) {
		record := s.record()
		switch {
		case isUpdated(record):
			replicas = append(replicas, Replica{Sector: p.ref(record), CommR: cidsOf("", record.Update.CommR).Sealed, Updated: true})
		case record.Stored.Has(sectorKey):
			replicas = append(replicas, Replica{Sector: p.ref(record), CommR: cidsOf("", record.CommR).Sealed})
		}
	}
	return replicas
}
