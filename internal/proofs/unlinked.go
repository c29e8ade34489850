//go:build !ffi

package proofs

import (
	"errors"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Check reports that this binary lacks the proofs library.
func Check() error {
	return errors.New("this binary was built without the proofs library: build it with `make`")
}

// PreCommit1 needs the proofs library.
func PreCommit1(Sector, abi.SealRandomness, []abi.PieceInfo) ([]byte, error) { return nil, Check() }

// PreCommit2 needs the proofs library.
func PreCommit2(Sector, []byte) (storiface.SectorCids, error) { return storiface.SectorCids{}, Check() }

// Commit1 needs the proofs library.
func Commit1(Sector, abi.SealRandomness, abi.InteractiveSealRandomness, []abi.PieceInfo, storiface.SectorCids) ([]byte, error) {
	return nil, Check()
}

// Commit2 needs the proofs library.
func Commit2(Sector, []byte) ([]byte, error) { return nil, Check() }

// Verify needs the proofs library.
func Verify(Sector, abi.SealRandomness, abi.InteractiveSealRandomness, storiface.SectorCids, []byte) error {
	return Check()
}

// Finalize needs the proofs library.
func Finalize(Sector) error { return Check() }

// GenerateParams needs the proofs library.
func GenerateParams(_ string, _ abi.SectorSize, _, _ string) error { return Check() }
