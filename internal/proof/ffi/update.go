//go:build ffi

package ffi

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/filecoin-project/go-state-types/proof"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

func updateProofOf(sector Sector) (abi.RegisteredUpdateProof, abi.SectorSize, error) {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return 0, 0, err
	}
	kind, err := sector.ProofType.RegisteredUpdateProof()
	return kind, size, err
}

// EncodeUpdate encodes the unsealed file into an update, under the sealed file
// as its key. It replaces whatever is in the update and its cache, and changes nothing else.
func EncodeUpdate(sector Sector, pieces []abi.PieceInfo) (cids storiface.SectorCids, err error) {
	kind, size, err := updateProofOf(sector)
	if err != nil {
		return cids, err
	}
	if err := checkPieces(sector.ProofType, pieces); err != nil {
		return cids, err
	}
	if err := checkReplica(sealedFiles, sector.Sealed, sector.Cache, size, cid.Undef); err != nil {
		return cids, err
	}
	if err := checkUnsealedSize(sector.Unsealed, size); err != nil {
		return cids, err
	}
	if err := errors.Join(emptyDir(sector.UpdateCache), allocate(sector.Update, size)); err != nil {
		return cids, err
	}
	cids.Sealed, cids.Unsealed, err = ffi.SectorUpdate.EncodeInto(kind,
		sector.Update, sector.UpdateCache, sector.Sealed, sector.Cache, sector.Unsealed, pieces)
	if err != nil {
		return cids, diagnose(err, func() error {
			return errors.Join(checkUnsealed(sector, size, pieces), probeKey(sector, size))
		})
	}
	return cids, forgetDirectories(sector.UpdateCache, sector.Cache, sector.UpdateCache)
}

func checkUnsealedSize(path string, size abi.SectorSize) error {
	length, err := sizeOf(storiface.FTUnsealed, path)
	if err == nil && length < int64(size) {
		return blame(storiface.FTUnsealed, fmt.Errorf("%s has only %d of the sector's %d bytes", path, length, size))
	}
	return err
}

// ProveUpdate1 answers an update's challenges from both replicas, and checks
// the answers: the SNARK would be made from bad ones without a word.
func ProveUpdate1(sector Sector, key cid.Cid, updated storiface.SectorCids) ([][]byte, error) {
	kind, size, err := updateProofOf(sector)
	if err != nil {
		return nil, err
	}
	if err := checkUpdateCids(key, updated); err != nil {
		return nil, err
	}
	if err := checkReplica(sealedFiles, sector.Sealed, sector.Cache, size, key); err != nil {
		return nil, err
	}
	if err := checkReplica(updateFiles, sector.Update, sector.UpdateCache, size, updated.Sealed); err != nil {
		return nil, err
	}
	if err := checkSize(storiface.FTUpdateCache, filepath.Join(sector.UpdateCache, treeDFile), 2*int64(size)-nodeSize); err != nil {
		return nil, err
	}
	vanilla, err := ffi.SectorUpdate.GenerateUpdateVanillaProofs(kind, key, updated.Sealed, updated.Unsealed,
		sector.Update, sector.UpdateCache, sector.Sealed, sector.Cache)
	if err == nil {
		err = checkUpdateAnswers(kind, key, updated, vanilla)
	}
	if err != nil {
		return nil, diagnose(blame(updateFiles, err), func() error { return probeKey(sector, size) })
	}
	return vanilla, nil
}

func checkUpdateAnswers(kind abi.RegisteredUpdateProof, key cid.Cid, updated storiface.SectorCids, vanilla [][]byte) error {
	if len(vanilla) == 0 {
		return errors.New("there are no vanilla proofs")
	}
	valid, err := ffi.SectorUpdate.VerifyVanillaProofs(kind, key, updated.Sealed, updated.Unsealed, vanilla)
	if err == nil && !valid {
		return errors.New("the update's vanilla proofs do not match its commitments")
	}
	return err
}

// ProveUpdate2 turns ProveUpdate1's output into a Groth16 proof, and verifies
// that. It needs the update parameters, and none of the sector's files.
func ProveUpdate2(sector Sector, key cid.Cid, updated storiface.SectorCids, vanilla [][]byte) ([]byte, error) {
	kind, _, err := updateProofOf(sector)
	if err != nil {
		return nil, err
	}
	if err := checkUpdateCids(key, updated); err != nil {
		return nil, err
	}
	if err := checkUpdateAnswers(kind, key, updated, vanilla); err != nil {
		return nil, fmt.Errorf("the input is not this update's output of PR1: %w", err)
	}
	snark, err := ffi.SectorUpdate.GenerateUpdateProofWithVanilla(kind, key, updated.Sealed, updated.Unsealed, vanilla)
	if err != nil {
		return nil, err
	}
	if err := VerifyUpdate(sector, key, updated, snark); err != nil {
		return nil, fmt.Errorf("this box's GPU or parameters gave a proof that fails its check: %v", err) //nolint:errorlint // not a verdict on the sector
	}
	return snark, nil
}

// VerifyUpdate is Verify for an update.
func VerifyUpdate(sector Sector, key cid.Cid, updated storiface.SectorCids, snark []byte) error {
	kind, size, err := updateProofOf(sector)
	if err != nil {
		return err
	}
	if err := checkUpdateCids(key, updated); err != nil {
		return err
	}
	return judge(snark, updatePartitions(size)*snarkSize, func(snark []byte) (bool, error) {
		return ffi.SectorUpdate.VerifyUpdateProof(proof.ReplicaUpdateInfo{
			UpdateProofType: kind, Proof: snark,
			OldSealedSectorCID: key, NewSealedSectorCID: updated.Sealed, NewUnsealedSectorCID: updated.Unsealed,
		})
	})
}

func updatePartitions(size abi.SectorSize) int {
	switch size {
	case 2 << 10:
		return 1
	case 8 << 20:
		return 4
	default:
		return 16
	}
}

// RecoverKey makes the sealed file again from the update and its data, which
// is far quicker than sealing. The file is written only once the key is known to be right.
func RecoverKey(sector Sector, commD cid.Cid) error {
	kind, size, err := updateProofOf(sector)
	if err != nil {
		return err
	}
	if err := checkCommitment("CommD", commD, commDOf); err != nil {
		return err
	}
	if err := checkSize(storiface.FTUpdate, sector.Update, int64(size)); err != nil {
		return err
	}
	if err := checkCache(storiface.FTCache, sector.Cache, size); err != nil {
		return err
	}
	if err := checkUnsealedSize(sector.Unsealed, size); err != nil {
		return err
	}
	return inScratch(sector, func(dir string) error {
		key := filepath.Join(dir, "key")
		if err := allocate(key, size); err != nil {
			return err
		}
		// Despite their names, the library writes a new tree to the "key's cache", and
		// needs the old CommR from the "replica's cache": so that is the key's own.
		err := ffi.SectorUpdate.RemoveData(kind, key, dir, sector.Update, sector.Cache, sector.Unsealed, commD)
		if err == nil {
			err = blame(storiface.FTUpdate, sameRoots(dir, sector.Cache))
		}
		if err != nil {
			return diagnose(err, func() error { return blame(storiface.FTUnsealed, checkData(sector.Unsealed, size, commD)) })
		}
		return overwrite(sector.Sealed, key, size)
	})
}

func sameRoots(recovered, original string) error {
	got, gotErr := os.ReadFile(filepath.Join(recovered, rootsFile))
	want, wantErr := os.ReadFile(filepath.Join(original, rootsFile))
	if err := errors.Join(gotErr, wantErr); err != nil || bytes.Equal(got, want) {
		return err
	}
	return fmt.Errorf("the update and its data do not give the key that %s describes", original)
}
