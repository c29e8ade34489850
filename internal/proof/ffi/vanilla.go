//go:build ffi

package ffi

import (
	"errors"
	"fmt"
	"slices"

	ffi "github.com/filecoin-project/filecoin-ffi"
	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/ipfs/go-cid"
)

// maxChallenges is well above the 66 of a Winning PoSt.
const maxChallenges = 1024

// Answer makes a replica's vanilla proof. It only reads, and may run beside other calls of it.
func (p PoSt) Answer(replica Replica) ([]byte, error) {
	size, err := p.Proof.SectorSize()
	if err != nil {
		return nil, err
	}
	if count := len(replica.Challenge); count == 0 || count > maxChallenges {
		return nil, fmt.Errorf("a sector takes 1 to %d challenges, not %d", maxChallenges, count)
	}
	if last := slices.Max(replica.Challenge); last >= uint64(size/nodeSize) {
		return nil, fmt.Errorf("challenge %d lies beyond the sector's %d nodes", last, size/nodeSize)
	}
	if err := checkCommitment("CommR", replica.SealedCID, commROf); err != nil {
		return nil, err
	}
	// The library would answer from any replica, and the whole partition would fail later.
	if err := checkReplica(sealedFiles, replica.Sealed, replica.Cache, size, replica.SealedCID); err != nil {
		return nil, err
	}
	return p.answer(replica)
}

func (p PoSt) answer(replica Replica) ([]byte, error) {
	vanilla, err := ffi.GenerateSingleVanillaProof(ffi.PrivateSectorInfo{
		SectorInfo:    proof.SectorInfo{SealProof: p.SealProof, SectorNumber: replica.Number, SealedCID: replica.SealedCID},
		PoStProofType: p.Proof, SealedSectorPath: replica.Sealed, CacheDirPath: replica.Cache,
	}, replica.Challenge)
	if err != nil && !isMachineFault(err) {
		err = fmt.Errorf("%s or its cache is damaged: %w", replica.Sealed, err)
	}
	return vanilla, blame(sealedFiles, err)
}

// probeKey challenges the sealed file all over, to tell whether it is the cause
// of another call's failure. In a large sector that is only a sample.
func probeKey(sector Sector, size abi.SectorSize) error {
	if sector.Sealed == "" || sector.Cache == "" {
		return nil
	}
	kind, kindErr := sector.ProofType.RegisteredWindowPoStProof()
	anyCommR, cidErr := commcid.ReplicaCommitmentV1ToCID(slices.Repeat([]byte{1}, nodeSize))
	if err := errors.Join(kindErr, cidErr, checkReplica(sealedFiles, sector.Sealed, sector.Cache, size, cid.Undef)); err != nil {
		return err
	}
	const sampleSize = 64
	replica := Replica{Number: sector.ID.Number, SealedCID: anyCommR, Sealed: sector.Sealed, Cache: sector.Cache}
	for i := range uint64(sampleSize) {
		replica.Challenge = append(replica.Challenge, i*uint64(size/nodeSize)/sampleSize)
	}
	_, err := PoSt{Proof: kind, SealProof: sector.ProofType}.answer(replica)
	return err
}
