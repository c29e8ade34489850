//go:build !ffi

package ffi

import (
	"errors"

	"github.com/filecoin-project/go-state-types/abi"
)

// Check reports that this binary lacks the proofs library.
func Check() error {
	return errors.New("this binary was built without the proofs library: build it with `make`")
}

// GenerateParams needs the proofs library.
func GenerateParams(_ string, _ abi.SectorSize, _, _ string) error { return Check() }

// Answer needs the proofs library.
func (PoSt) Answer(Replica) ([]byte, error) { return nil, Check() }
