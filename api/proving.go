package api

import (
	"context"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

// Proving is the part of the miner's API that makes proofs of spacetime. All of it is an extension.
type Proving struct {
	// ProvingWindow and ProvingWinning answer when the proof is verified or has
	// failed, and stop when ctx ends. An error means that nothing was tried.
	ProvingWindow  func(ctx context.Context, options PoStOptions) (PoSt, error)
	ProvingWinning func(ctx context.Context, options PoStOptions) (PoSt, error)
}

// PoStOptions shape a PoSt. Each has a default, for its zero value.
type PoStOptions struct {
	// Sectors narrows the proof to these, from all that are sealed.
	Sectors []abi.SectorNumber
	// Randomness has 32 bytes, which are otherwise drawn at random.
	Randomness abi.PoStRandomness
	// Patience is how long a worker has a partition to itself, before another starts on it too.
	Patience time.Duration
	// Timeout bounds the whole proof.
	Timeout time.Duration
}

// A PoSt is a proof that the miner still has its sectors, and how it came about.
type PoSt struct {
	// Verified is set if there is a Proof. Otherwise Error says why not.
	Verified bool
	Error    string

	ProofType abi.RegisteredPoStProof
	// Randomness is in hexadecimal, as it was given or drawn.
	Randomness string
	// Sectors are those that Proof covers.
	Sectors        []abi.SectorNumber
	Skipped        []SkippedSector
	Proof          []byte
	InsecureParams bool

	Attempts []PoStAttempt
	Took     time.Duration
}

// A SkippedSector could not be read, and is left out of a PoSt.
type SkippedSector struct {
	Number abi.SectorNumber
	Reason string
}

// A PoStAttempt is one worker's try at one partition.
type PoStAttempt struct {
	Partition int
	Worker    string
	// Outcome is done, failed, or aborted once it was no longer needed.
	Outcome Outcome
	Error   string
	Took    time.Duration
}
