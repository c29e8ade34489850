//go:build ffi

package ffi

import (
	"fmt"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// Commit1 answers the seed's challenges from the sealed file and the cache.
// The pieces may be left out.
func Commit1(sector Sector, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness,
	pieces []abi.PieceInfo, cids storiface.SectorCids,
) ([]byte, error) {
	if err := checkRandomness(ticket, seed); err != nil {
		return nil, err
	}
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return nil, err
	}
	if err := checkCids(cids); err != nil {
		return nil, err
	}
	if len(pieces) == 0 {
		pieces = wholeSector(size, cids.Unsealed)
	}
	if err := checkPieces(sector.ProofType, pieces); err != nil {
		return nil, err
	}
	if err := checkReplica(sealedFiles, sector.Sealed, sector.Cache, size, cids.Sealed); err != nil {
		return nil, err
	}
	var output []byte
	err = sector.mendingTree(size, cids.Unsealed, func() (err error) {
		if !abi.Synthetic[sector.ProofType] {
			if err := checkLayers(sector.Cache, size); err != nil {
				return err
			}
		}
		output, err = ffi.SealCommitPhase1(sector.ProofType, cids.Sealed, cids.Unsealed, sector.Cache, sector.Sealed,
			sector.ID.Number, sector.ID.Miner, ticket, seed, pieces)
		if err != nil {
			return blame(sealedFiles, fmt.Errorf("the sealed file and the cache gave no proof: %w", err))
		}
		return nil
	})
	return output, err
}

// wholeSector stands in for pieces that are not known: one that spans the sector has the same root.
func wholeSector(size abi.SectorSize, commD cid.Cid) []abi.PieceInfo {
	return []abi.PieceInfo{{Size: abi.PaddedPieceSize(size), PieceCID: commD}}
}

// Commit2 turns Commit1's output into a Groth16 proof. It needs the parameters
// in FIL_PROOFS_PARAMETER_CACHE, and none of the sector's files.
func Commit2(sector Sector, commit1Output []byte) ([]byte, error) {
	return ffi.SealCommitPhase2(commit1Output, sector.ID.Number, sector.ID.Miner)
}

// Verify checks a proof with the key in FIL_PROOFS_PARAMETER_CACHE. The error
// wraps ErrBadProof only if the proof is at fault, and not the key.
func Verify(sector Sector, ticket abi.SealRandomness, seed abi.InteractiveSealRandomness,
	cids storiface.SectorCids, sealProof []byte,
) error {
	if err := checkRandomness(ticket, seed); err != nil {
		return err
	}
	size, err := sector.ProofType.ProofSize()
	if err != nil {
		return err
	}
	return judge(sealProof, int(size), func(snark []byte) (bool, error) {
		return ffi.VerifySeal(proof.SealVerifyInfo{
			SealProof: sector.ProofType, SectorID: sector.ID, Proof: snark,
			Randomness: ticket, InteractiveRandomness: seed,
			SealedCID: cids.Sealed, UnsealedCID: cids.Unsealed,
		})
	})
}
