// Package ffi seals, updates, proves and verifies sectors through
// filecoin-ffi, which no other package imports. Without the build tag ffi,
// the calls are left out and Check says so.
//
// The library's calls cannot be cancelled, may end the process, and read their
// settings only once, so make them in a child process: see package child.
package ffi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// ErrBadProof means that a proof was checked and is not valid.
var ErrBadProof = errors.New("the proof is not valid")

// A DamageError blames files of the sector's: the same call will fail anywhere
// until they are made again.
type DamageError struct {
	Types storiface.SectorFileType
	Err   error
}

func (e *DamageError) Error() string { return e.Err.Error() }

func (e *DamageError) Unwrap() error { return e.Err }

// Sector is a sector, and the paths of those of its files that a call needs.
type Sector struct {
	storiface.SectorRef
	Unsealed, Sealed, Cache, Update, UpdateCache string
	// Scratch is a directory for files that do not outlast the call.
	Scratch string
	// EmptyTree, if set, names the tree-d that empty sectors share on the path of Cache.
	EmptyTree string
	// Cores, unless empty, are the CPUs on which its layers are computed.
	Cores []int
	// Native, if set, labels in the library's place, for the proof types that it covers.
	Native *sdr.Engine
	// Waiting, if set, is told what a call waits for, and an empty reason when it goes on.
	Waiting func(reason string)
}

// A PoSt is one Window or Winning proof that a miner still has its replicas.
type PoSt struct {
	Proof abi.RegisteredPoStProof
	// SealProof is any seal proof of the sectors' size.
	SealProof  abi.RegisteredSealProof
	Miner      abi.ActorID
	Randomness abi.PoStRandomness
}

// VerifiableAlone is false for the later partitions of the first Window PoSt
// types, whose challenges depend on their place among the others.
func (p PoSt) VerifiableAlone(partition int) bool {
	return partition == 0 || p.Proof >= abi.RegisteredPoStProof_StackedDrgWindow2KiBV1_1
}

// A Replica is a sector as a PoSt sees it.
type Replica struct {
	Number    abi.SectorNumber
	SealedCID cid.Cid
	Challenge []uint64 `json:",omitzero"`
	// The paths are the update's, for a sector that has one.
	Sealed, Cache string `json:",omitzero"`
}

// IsNoSpace reports whether a disk or a quota was full. The library's errors are only text.
func IsNoSpace(err error) bool {
	return hasErrno(err, syscall.ENOSPC, syscall.EDQUOT)
}

func hasErrno(err error, numbers ...syscall.Errno) bool {
	return err != nil && slices.ContainsFunc(numbers, func(number syscall.Errno) bool {
		// Rust prints the first form for an error, and the second for a panic.
		return errors.Is(err, number) ||
			strings.Contains(err.Error(), fmt.Sprintf("(os error %d)", number)) ||
			strings.Contains(err.Error(), fmt.Sprintf("Os { code: %d,", number))
	})
}
