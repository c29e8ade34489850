package api

import (
	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A DownloadRequest says where a sector's finalized files are.
type DownloadRequest struct {
	Files map[storiface.SectorFileType]storiface.SectorLocation
	// Replace first deletes the copies of these files that fail a check.
	Replace bool

	// These describe a sector that is new to the miner. Only CommR is needed to
	// prove it, and Proof is V1_1 unless it is set.
	CommR, CommD string
	Ticket       Randomness
	Proof        *abi.RegisteredSealProof
}

// A SectorCheck is what SectorCheck found.
type SectorCheck struct {
	Number abi.SectorNumber
	// OK is set if every file is good or present.
	OK    bool
	Files []FileCheck
}

// A FileCheck is the state of one copy of a file.
type FileCheck struct {
	File string
	// Path is empty for a file without any copy.
	Path   storiface.PathID
	Status FileStatus
	// Detail explains the status, and Remedy says what to do about a bad one.
	Detail string `json:",omitempty"`
	Remedy string `json:",omitempty"`
}

// FileStatus is the finding for one copy.
type FileStatus string

// The findings. A copy is present if it is there, but was not compared with a checksum.
const (
	FileGood        FileStatus = "good"
	FilePresent     FileStatus = "present"
	FileDamaged     FileStatus = "damaged"
	FileMissing     FileStatus = "missing"
	FileUnreachable FileStatus = "unreachable"
)
