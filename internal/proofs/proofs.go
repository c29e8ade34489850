// Package proofs seals and verifies sectors through filecoin-ffi, which no
// other package imports. Without the build tag ffi, every call returns the
// error of Check.
//
// The library's calls cannot be cancelled, may end the process, and read their
// settings only once, so make them in a child process: see package execute.
package proofs

import (
	"errors"

	"github.com/sealyard/sealyard/storiface"
)

// ErrBadProof means that a proof was checked and is not valid.
var ErrBadProof = errors.New("the proof is not valid")

// Sector is a sector, and the paths of those of its files that a call needs.
type Sector struct {
	storiface.SectorRef
	Unsealed, Sealed, Cache string
}
