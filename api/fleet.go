package api

import (
	"context"
	"io"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Fleet is the part of the miner's API that concerns workers and their tasks.
type Fleet struct {
	// WorkerConnect asks the miner to dial a worker that is already serving.
	WorkerConnect func(ctx context.Context, url string) error `roles:"worker"`
	// WorkerChanged, an extension, has a worker checked before its next heartbeat.
	WorkerChanged func(ctx context.Context, session uuid.UUID) error                     `roles:"worker"`
	WorkerStats   func(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) `roles:"read"`
	// WorkerLoads, an extension, is WorkerStats without the rows of resource tables that are the defaults.
	WorkerLoads func(ctx context.Context) (map[uuid.UUID]storiface.WorkerStats, error) `roles:"read"`
	WorkerJobs  func(ctx context.Context) (map[uuid.UUID][]storiface.WorkerJob, error) `roles:"read"`
	// WorkerTasksChange, an extension, changes the tasks of the sealing workers whose names match a pattern, such as gpu-*.
	WorkerTasksChange func(ctx context.Context, patterns []string, change TaskChange) ([]TaskOutcome, error)
	// CallWanted, an extension, reports whether the miner still waits for a call.
	CallWanted func(ctx context.Context, call storiface.CallID) (bool, error) `roles:"worker"`
	// CallWarning, an extension, comes before a result that has a warning, for which Lotus's Return methods have no room.
	CallWarning func(ctx context.Context, call storiface.CallID, warning string) error `roles:"worker"`
	// CallChecksums, an extension, comes before a result, with the checksums of the files that the call has made.
	CallChecksums func(ctx context.Context, call storiface.CallID, sums map[storiface.SectorFileType]string) error `roles:"worker"`
	// MachineList is an extension.
	MachineList func(ctx context.Context) ([]Machine, error) `roles:"read"`

	// SealingSchedDiag ignores its argument: every event is followed by a pass.
	SealingSchedDiag func(ctx context.Context, forcePass bool) (SchedDiag, error) `roles:"read"`
	// SealingAbort fails a call's attempt. It returns once the work has stopped.
	SealingAbort func(ctx context.Context, call storiface.CallID) error
	// SealingAbortStart, an extension, is SealingAbort that returns once the abort is stored.
	SealingAbortStart func(ctx context.Context, call storiface.CallID) error
	// SealingRemoveRequest fails a queued task, named by its SchedId.
	SealingRemoveRequest func(ctx context.Context, id uuid.UUID) error
	// SealingWhy, an extension, says what a sector waits for.
	SealingWhy func(ctx context.Context, number abi.SectorNumber) (Wait, error) `roles:"read"`
	// ComputeDataCid pads data with zeros to size, which must be a piece size.
	ComputeDataCid func(ctx context.Context, size abi.UnpaddedPieceSize, data io.Reader) (abi.PieceInfo, error)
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
	// NeverFits is set if no known worker could run its task, even when idle.
	NeverFits bool
	// ExpectedStart is an estimate from the speeds seen so far, and absent if there is none.
	ExpectedStart time.Time `json:",omitzero"`
	// Workers has each worker that refuses the task, and Groups sums them up by rule.
	Workers []WorkerRefusal
	Groups  []RefusalGroup `json:",omitempty"`
}

// A RefusalGroup counts the workers that refuse a task by one rule.
type RefusalGroup struct {
	Count int
	// Example is the one that comes closest to taking it.
	Example WorkerRefusal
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
