package api

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Sectors is the part of the miner's API that concerns sectors. All of it is an extension.
type Sectors struct {
	// SectorSubmit starts sectors and returns their numbers. data is the
	// request's files, one after the other. A refused request changes nothing.
	SectorSubmit func(ctx context.Context, request SealRequest, data io.Reader) ([]abi.SectorNumber, error)
	// SectorList returns up to limit sectors, from the given number upwards.
	SectorList func(ctx context.Context, from abi.SectorNumber, limit int) ([]Sector, error) `roles:"read"`
	// SectorListBrief is SectorList without tickets, seeds, CommD, CommR, proofs, the
	// pieces' names and CIDs, and the attempts that have ended. Those are most of a sealed sector.
	SectorListBrief func(ctx context.Context, from abi.SectorNumber, limit int) ([]Sector, error) `roles:"read"`
	SectorInfo      func(ctx context.Context, number abi.SectorNumber) (Sector, error)            `roles:"read"`
	// SectorWatch returns a sector once its Revision differs from the one
	// given, or after a second or so, since Waiting can change by itself.
	SectorWatch func(ctx context.Context, number abi.SectorNumber, revision uint64) (Sector, error) `roles:"read"`
	// SectorExpectedFinish estimates, from the speeds seen so far, when a sector will be sealed
	// or need its seed, if its later tasks do not queue. It is the zero time if nobody can tell.
	SectorExpectedFinish func(ctx context.Context, number abi.SectorNumber) (time.Time, error) `roles:"read"`
	// SectorSeed gives a sector the seed that it was submitted without.
	SectorSeed func(ctx context.Context, number abi.SectorNumber, seed []byte) error
	// SectorVerify checks a sector's proof again. A bad proof is an error.
	SectorVerify func(ctx context.Context, number abi.SectorNumber) (Verification, error)
	// SectorRetry resumes a failed sector.
	SectorRetry func(ctx context.Context, number abi.SectorNumber) error
	// SectorRemove stops a sector's work and deletes it. Its files in long-term storage go to the trash.
	SectorRemove func(ctx context.Context, number abi.SectorNumber) error
	// SectorRemoveWith is SectorRemove that, unless it is forced, refuses to lose a precommit's deposit.
	SectorRemoveWith func(ctx context.Context, number abi.SectorNumber, options RemoveOptions) error

	// The rest concern sealed sectors, which stay provable while they are worked on.

	// SectorCheck reads every copy of a sector's stored files, or if quick only looks for them.
	SectorCheck func(ctx context.Context, number abi.SectorNumber, quick bool) (SectorCheck, error)
	// SectorUnseal makes an unsealed copy unless the data can be read already. It
	// reports whether the copy has yet to be waited for.
	SectorUnseal          func(ctx context.Context, number abi.SectorNumber) (bool, error)
	SectorReleaseUnsealed func(ctx context.Context, number abi.SectorNumber) error
	// SectorUpdate starts a snap update of an empty sector. data is as in SectorSubmit.
	SectorUpdate func(ctx context.Context, number abi.SectorNumber, files []File, data io.Reader) error
	// SectorReleaseKey deletes the replica from before an update, and SectorRegenerateKey makes it again.
	SectorReleaseKey    func(ctx context.Context, number abi.SectorNumber) error
	SectorRegenerateKey func(ctx context.Context, number abi.SectorNumber) error
	// SectorDownload restores a sector's files from URLs, or takes in a new sector.
	SectorDownload func(ctx context.Context, number abi.SectorNumber, request DownloadRequest) error
	// SectorCancel drops what any of these has begun.
	SectorCancel func(ctx context.Context, number abi.SectorNumber) error
}

// A SealRequest asks for one sector of files, or for Count empty ones.
type SealRequest struct {
	Files []File
	Count int
	// Number is that of the first sector. Nil takes the next that is free.
	Number   *abi.SectorNumber
	Priority int
	// Proof is V1_1 unless it is set.
	Proof  *abi.RegisteredSealProof
	Ticket Randomness
	Seed   Randomness
}

// RemoveOptions say how a sector is removed.
type RemoveOptions struct {
	// Force removes a sector that is precommitted and not yet proved.
	Force bool
	// SkipTrash deletes its stored files at once.
	SkipTrash bool
}

// A File becomes one piece of a sector.
type File struct {
	Name string
	Size int64
	// XXH128, unless empty, is the file's XXH3-128 hash in hex, as xxh128sum prints
	// it. The miner refuses an upload that arrives with another.
	XXH128 string `json:",omitempty"`
}

// Randomness is a ticket or a seed: 64 hex digits, or one of the words below.
// Empty means random for sectors up to 8MiB, and is refused above.
type Randomness string

// The words that stand for a value. Only a seed can come later.
const (
	Random Randomness = "random"
	Later  Randomness = "later"
)

// SectorState is how far a sector has come.
type SectorState string

// The states, in order. Failed can follow any of the others.
const (
	StateAddPiece   SectorState = "AddPiece"
	StatePreCommit1 SectorState = "PreCommit1"
	StatePreCommit2 SectorState = "PreCommit2"
	StateWaitSeed   SectorState = "WaitSeed"
	StateCommit1    SectorState = "Commit1"
	StateCommit2    SectorState = "Commit2"
	StateFinalize   SectorState = "Finalize"
	StateSealed     SectorState = "Sealed"
	StateFailed     SectorState = "Failed"
)

// The states of further work on a sealed sector, which is Sealed again afterwards.
const (
	StateUpdateAddPiece  SectorState = "UpdateAddPiece"
	StateReplicaUpdate   SectorState = "ReplicaUpdate"
	StateProveUpdate1    SectorState = "ProveUpdate1"
	StateProveUpdate2    SectorState = "ProveUpdate2"
	StateFinalizeUpdate  SectorState = "FinalizeUpdate"
	StateUnseal          SectorState = "Unseal"
	StateReleaseUnsealed SectorState = "ReleaseUnsealed"
	StateRegenSectorKey  SectorState = "RegenSectorKey"
	StateDownload        SectorState = "Download"
	StateRebuild         SectorState = "Rebuild"
)

// SectorStates lists them all, in the order in which to show them.
func SectorStates() []SectorState {
	return []SectorState{
		StateAddPiece, StatePreCommit1, StatePreCommit2, StateWaitSeed, StateCommit1, StateCommit2, StateFinalize,
		StateHandOver, StateWaitChain, StateSealed,
		StateUpdateAddPiece, StateReplicaUpdate, StateProveUpdate1, StateProveUpdate2, StateFinalizeUpdate,
		StateUnseal, StateReleaseUnsealed, StateRegenSectorKey, StateDownload, StateRebuild, StateFailed,
	}
}

// A Sector is all that the miner knows of one. What is not known yet is empty.
type Sector struct {
	Number    abi.SectorNumber
	State     SectorState
	ProofType abi.RegisteredSealProof
	Priority  int
	// Pieces are the sector's files, without the zeros between them.
	Pieces []Piece
	// Ticket and Seed are in hex.
	Ticket string
	Seed   string
	// CommD and CommR are the update's once that is stored, and SectorKey is the CommR from before it.
	CommD     string
	CommR     string
	SectorKey string `json:",omitempty"`
	// Proof and UpdateProof are set once they have been verified.
	Proof       []byte
	UpdateProof []byte `json:",omitempty"`
	// InsecureParams is set if either was made with development parameters.
	InsecureParams bool
	// Stored names the files that are in long-term storage.
	Stored []string
	// OutOfReach names those of them that no path in reach holds.
	OutOfReach []string `json:",omitempty"`
	// Chain is set for a sector that a lotus-miner is to take over, or has.
	Chain *OnChain `json:",omitempty"`
	// NeverFits is set while its task fits no known worker, even an idle one.
	NeverFits bool
	// Waiting says why no task of the sector is running, and Error why it failed.
	Waiting  string
	Error    string
	Attempts []Attempt
	// Revision changes whenever anything but Waiting does.
	Revision uint64
}

// A Piece is a file in a sector.
type Piece struct {
	Name string
	// Size is the file's length. Offset and PaddedSize are in the sector's padded bytes.
	Size       int64
	Offset     abi.PaddedPieceSize
	PaddedSize abi.PaddedPieceSize
	PieceCID   string
}

// Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	OutcomeRunning Outcome = "running"
	OutcomeDone    Outcome = "done"
	OutcomeFailed  Outcome = "failed"
	OutcomeLost    Outcome = "lost"
	OutcomeAborted Outcome = "aborted"
)

// An Attempt is one run of a task.
type Attempt struct {
	// Task is the short name, such as PC1.
	Task   string
	Worker string
	// Call is the worker's ID for the attempt's latest call, and zeros before it has one.
	Call    uuid.UUID
	Outcome Outcome
	Error   string
	// AbortPending is set for a running attempt that is aborted, and that its worker has not stopped yet.
	AbortPending bool `json:",omitempty"`
	// Warning is what the operator should know whatever the outcome, such as a fallback to the CPU.
	Warning string `json:",omitempty"`
	// Progress is that of a running attempt of the native engine.
	Progress storiface.Progress `json:",omitzero"`
	Started  time.Time
	Ended    time.Time `json:",omitzero"`
}

// Headline is the first line of the attempt's error, or else its warning.
func (a Attempt) Headline() string {
	line, _, _ := strings.Cut(cmp.Or(a.Error, a.Warning), "\n")
	return line
}

// Verification is what SectorVerify found of a good proof.
type Verification struct {
	InsecureParams bool
	// Updated is set if the proof of a snap update was checked too.
	Updated bool
}
