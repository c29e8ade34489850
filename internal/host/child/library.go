//go:build ffi

package child

import (
	"errors"
	"fmt"

	"github.com/sealyard/sealyard/internal/proof/ffi"
	"github.com/sealyard/sealyard/storiface"
)

// callLibrary performs the tasks that need the proofs library. Each must be safe to run again after being killed.
func callLibrary(req Request, sector ffi.Sector) (result Result, err error) {
	post := postOf(req)
	switch req.Task {
	case storiface.TTPreCommit1:
		result.Output, err = ffi.PreCommit1(sector, req.Ticket, req.Pieces)
	case storiface.TTPreCommit2:
		result.Cids, err = ffi.PreCommit2(sector, req.Input, req.ExternalPC2)
	case storiface.TTCommit1:
		result.Output, err = ffi.Commit1(sector, req.Ticket, req.Seed, req.Pieces, req.Cids)
	case storiface.TTCommit2:
		result.Output, err = ffi.Commit2(sector, req.Input)
	case TaskVerify:
		err = ffi.Verify(sector, req.Ticket, req.Seed, req.Cids, req.Input)
	case storiface.TTFinalize:
		err = withPinnedCache(sector.Cache, req.TrimVersion, func(cache string) error {
			sector.Cache = cache
			return ffi.Finalize(sector)
		})
	case storiface.TTUnseal:
		err = ffi.Unseal(sector, req.Range, req.Ticket, req.Cids.Unsealed)
	case storiface.TTReplicaUpdate:
		result.Cids, err = ffi.EncodeUpdate(sector, req.Pieces)
	case storiface.TTProveReplicaUpdate1:
		result.Proofs, err = ffi.ProveUpdate1(sector, req.SectorKey, req.Cids)
	case storiface.TTProveReplicaUpdate2:
		result.Output, err = ffi.ProveUpdate2(sector, req.SectorKey, req.Cids, req.Proofs)
	case TaskVerifyUpdate:
		err = ffi.VerifyUpdate(sector, req.SectorKey, req.Cids, req.Input)
	case storiface.TTFinalizeReplicaUpdate:
		err = withPinnedCache(sector.UpdateCache, req.TrimVersion, func(cache string) error {
			sector.UpdateCache = cache
			return ffi.FinalizeUpdate(sector)
		})
	case storiface.TTRegenSectorKey:
		err = ffi.RecoverKey(sector, req.Cids.Unsealed)
	case TaskChallenge:
		result.Replicas, err = post.Challenge(req.Replicas)
	case storiface.TTWindowPoSt, storiface.TTWinningPoSt:
		result, err = provePoSt(post, req)
	case TaskVerifyPoSt:
		result.Output, err = post.Verify(req.Replicas, req.Proofs)
	default:
		err = fmt.Errorf("%w %q", errUnknownTask, req.Task)
	}
	return result, err
}

var errUnknownTask = errors.New("this executor cannot perform the task")

// provePoSt verifies the SNARK that it makes, if it is told the partition's replicas. The
// library does not, and a GPU's error can corrupt a proof in silence.
func provePoSt(post ffi.PoSt, req Request) (result Result, err error) {
	result.Output, err = post.Prove(req.Proofs, req.Partition)
	if err != nil || len(req.Replicas) != len(req.Proofs) || !post.VerifiableAlone(req.Partition) {
		return result, err
	}
	switch _, err := post.Verify(req.Replicas, [][]byte{result.Output}); {
	case errors.Is(err, ErrBadProof):
		return Result{}, fmt.Errorf("this box's GPU or parameters gave a proof that fails its check: %v", err) //nolint:errorlint // not a verdict on the sectors
	case err != nil: // a proof that is probably good is worth more than none
		result.Warnings = []string{"its proof was not verified: " + err.Error()}
	}
	return result, nil
}
