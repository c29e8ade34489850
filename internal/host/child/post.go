package child

import (
	"errors"
	"fmt"

	"github.com/sealyard/sealyard/internal/proof/ffi"
)

// provePoSt verifies the SNARK that it makes, if it is told the partition's replicas. The
// library does not, and a GPU's error can spoil one in silence.
func provePoSt(post ffi.PoSt, req Request) (result Result, err error) {
	result.Output, err = post.Prove(req.Proofs, req.Partition)
	if err != nil || len(req.Replicas) != len(req.Proofs) || !post.VerifiableAlone(req.Partition) {
		return result, err
	}
	switch _, err := post.Verify(req.Replicas, [][]byte{result.Output}); {
	case errors.Is(err, ErrBadProof):
		return Result{}, fmt.Errorf("this machine's GPU or parameters gave a proof that fails its check: %v", err) //nolint:errorlint // not a verdict on the sectors
	case err != nil: // a proof that is probably good is worth more than none
		result.Warnings = []string{"its proof was not verified: " + err.Error()}
	}
	return result, nil
}
