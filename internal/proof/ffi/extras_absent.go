//go:build ffi && prebuilt

package ffi

import (
	"errors"
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
)

// GenerateParams always fails: only a library compiled by make holds the generator.
func GenerateParams(_ string, _ abi.SectorSize, _, _ string) error {
	return errors.New("this binary has no parameter generator: build it with `make`, without FETCH=1, or run `params fetch`")
}

func hashRoots([64]byte) ([32]byte, error) {
	return [32]byte{}, fmt.Errorf("%w by the prebuilt library: build with `make`, without FETCH=1", errors.ErrUnsupported)
}
