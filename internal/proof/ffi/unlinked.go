//go:build !ffi

package ffi

import (
	"errors"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// Check reports that this binary lacks the proofs library.
func Check() error {
	return errors.New("this binary was built without the proofs library: build it with `make`")
}

// PreCommit1 needs the proofs library.
func PreCommit1(Sector, abi.SealRandomness, []abi.PieceInfo) ([]byte, error) { return nil, Check() }

// PreCommit2 needs the proofs library.
func PreCommit2(Sector, []byte, string) (storiface.SectorCids, error) {
	return storiface.SectorCids{}, Check()
}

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

// Unseal needs the proofs library.
func Unseal(Sector, storiface.Range, abi.SealRandomness, cid.Cid) error { return Check() }

// EncodeUpdate needs the proofs library.
func EncodeUpdate(Sector, []abi.PieceInfo) (storiface.SectorCids, error) {
	return storiface.SectorCids{}, Check()
}

// ProveUpdate1 needs the proofs library.
func ProveUpdate1(Sector, cid.Cid, storiface.SectorCids) ([][]byte, error) { return nil, Check() }

// ProveUpdate2 needs the proofs library.
func ProveUpdate2(Sector, cid.Cid, storiface.SectorCids, [][]byte) ([]byte, error) {
	return nil, Check()
}

// VerifyUpdate needs the proofs library.
func VerifyUpdate(Sector, cid.Cid, storiface.SectorCids, []byte) error { return Check() }

// FinalizeUpdate needs the proofs library.
func FinalizeUpdate(Sector) error { return Check() }

// RecoverKey needs the proofs library.
func RecoverKey(Sector, cid.Cid) error { return Check() }

// Challenge needs the proofs library.
func (PoSt) Challenge([]Replica) ([]Replica, error) { return nil, Check() }

// Answer needs the proofs library.
func (PoSt) Answer(Replica) ([]byte, error) { return nil, Check() }

// Prove needs the proofs library.
func (PoSt) Prove([][]byte, int) ([]byte, error) { return nil, Check() }

// Verify needs the proofs library.
func (PoSt) Verify([]Replica, [][]byte) ([]byte, error) { return nil, Check() }
