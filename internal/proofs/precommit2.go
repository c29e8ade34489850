//go:build ffi

package proofs

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// trialCount is how many seeds a replica must answer before it is pre-committed.
const trialCount = 3

// PreCommit2 encodes the sealed file and builds its trees, then challenges the
// result, so that damage shows before a deposit is at stake. It can be run
// again, whether or not it finished, until the sector is finalized.
func PreCommit2(sector Sector, preCommit1Output []byte) (storiface.SectorCids, error) {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return storiface.SectorCids{}, err
	}
	ticket, err := ticketIn(preCommit1Output)
	if err != nil {
		return storiface.SectorCids{}, fmt.Errorf("the input is not the output of PC1: %w", err)
	}
	if err := undoPreCommit2(sector, size); err != nil {
		return storiface.SectorCids{}, fmt.Errorf("undoing an earlier PC2: %w", err)
	}
	var cids storiface.SectorCids
	if cids.Sealed, cids.Unsealed, err = ffi.SealPreCommitPhase2(preCommit1Output, sector.Cache, sector.Sealed); err != nil {
		return storiface.SectorCids{}, err
	}
	// The real pieces are not known here, but one that spans the sector has the same root.
	pieces := []abi.PieceInfo{{Size: abi.PaddedPieceSize(size), PieceCID: cids.Unsealed}}
	if abi.Synthetic[sector.ProofType] {
		err := ffi.GenerateSynthProofs(sector.ProofType, cids.Sealed, cids.Unsealed, sector.Cache, sector.Sealed,
			sector.ID.Number, sector.ID.Miner, ticket, pieces)
		if err != nil {
			return storiface.SectorCids{}, fmt.Errorf("generating synthetic proofs: %w", err)
		}
	}
	if err := runTrials(sector, ticket, pieces, cids); err != nil {
		return storiface.SectorCids{}, err
	}
	return cids, nil
}

func ticketIn(preCommit1Output []byte) (abi.SealRandomness, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(preCommit1Output, &fields); err != nil {
		return nil, err
	}
	var ticket abi.SealRandomness
	if json.Unmarshal(fields[ticketKey], &ticket) != nil {
		return nil, fmt.Errorf("it has no ticket under %s", ticketKey)
	}
	return ticket, checkLength("ticket", ticket)
}

func runTrials(sector Sector, ticket abi.SealRandomness, pieces []abi.PieceInfo, cids storiface.SectorCids) error {
	for range trialCount {
		seed := make([]byte, abi.RandomnessLength)
		_, _ = rand.Read(seed) // never fails
		if _, err := Commit1(sector, ticket, seed, pieces, cids); err != nil {
			return fmt.Errorf("the replica failed a trial challenge, so its files may be damaged: %w", err)
		}
	}
	return nil
}
