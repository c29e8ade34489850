package storiface

import (
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"
)

// A CallID names an asynchronous call. The worker answers a request with one at
// once, and later hands the result to the miner under it.
type CallID struct {
	Sector abi.SectorID
	ID     uuid.UUID
}

func (c CallID) String() string {
	return fmt.Sprintf("%d-%d-%s", c.Sector.Miner, c.Sector.Number, c.ID)
}

// ErrorCode tells a call's failures apart across RPC.
type ErrorCode int

// The codes from 100 up are no fault of the sector's.
const (
	ErrUnknown           ErrorCode = 0
	ErrTempUnknown       ErrorCode = 100
	ErrTempWorkerRestart ErrorCode = 101
	ErrTempAllocateSpace ErrorCode = 102
)

// CallError is the failure of a call.
type CallError struct {
	Code    ErrorCode
	Message string
	// Damaged, an extension, names the sector's files that were missing or
	// unusable, so that the miner can have them made again.
	Damaged SectorFileType `json:",omitempty"`
	// GPUs, an extension, has the UUIDs of those that the call ran on.
	GPUs []string `json:",omitempty"`
	// Foreign, an extension, names a file that was in the call's way on the path
	// ForeignOn, and that the worker left alone because the miner does not list it.
	Foreign   SectorFileType `json:",omitempty"`
	ForeignOn PathID         `json:",omitempty"`
	// BadSource, an extension, says that a piece could not be fetched from its URL, which is no fault of the worker's.
	BadSource bool `json:",omitempty"`
}

func (e *CallError) Error() string { return e.Message }

// SectorCids are a sector's commitments: CommD and CommR.
type SectorCids struct {
	Unsealed cid.Cid
	Sealed   cid.Cid
}

// Range is a part of a sector's data, in unpadded bytes.
type Range struct {
	Offset abi.UnpaddedPieceSize
	Size   abi.UnpaddedPieceSize
}
