package api

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/storiface"
)

// Version is the miner's answer to Version.
type Version struct {
	Version    string
	APIVersion build.APIVersion
	BlockDelay uint64
	Agent      string
}

// MinerInfo describes a running miner.
type MinerInfo struct {
	// Address is the host:port at which other boxes reach it, unless LoopbackOnly.
	Address      string
	LoopbackOnly bool
	SectorSize   abi.SectorSize
	// Key is the state of the key that proofs are verified with.
	Key storiface.ParamsStatus
}

// A Machine is a box that has run a worker.
type Machine struct {
	ID uuid.UUID
	// Name and Address are those of the worker that was heard from last.
	Name    string
	Address string
	Version string
	CPUs    uint64
	Memory  uint64
	GPUs    []storiface.GPU
	// Dead is set once LastContact is more than the worker timeout ago.
	LastContact time.Time
	Dead        bool
}

// SchedDiag is the scheduler's queue.
type SchedDiag struct {
	SchedInfo SchedInfo
}

// SchedInfo lists the tasks that no worker has been given, and the open windows by session.
type SchedInfo struct {
	Requests    []SchedRequest
	OpenWindows []uuid.UUID
}

// A SchedRequest is a waiting task.
type SchedRequest struct {
	Sector   abi.SectorID
	TaskType storiface.TaskType
	Priority int
	SchedID  uuid.UUID `json:"SchedId"`
}

// A Wait says what a sector waits for.
type Wait struct {
	Summary string
	Workers []WorkerRefusal
}

// A WorkerRefusal is why one worker does not start a task.
type WorkerRefusal struct {
	Worker string
	Rule   string
	// Need and Free are in the rule's unit, and zero for a rule without amounts.
	Need, Free float64
	// Reason is the rule and the amounts, for people.
	Reason string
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

// A File becomes one piece of a sector.
type File struct {
	Name string
	Size int64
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
	CommD  string
	CommR  string
	// Proof is set once it has been verified.
	Proof []byte
	// InsecureParams is set if Proof was made with development parameters.
	InsecureParams bool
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
	Started time.Time
	Ended   time.Time `json:",omitzero"`
}

// Verification is what SectorVerify found of a good proof.
type Verification struct {
	InsecureParams bool
}
