package sector

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
	"github.com/sealyard/sealyard/storiface"
)

// An Event is something that has happened outside the machine. Each stands beside the code that it concerns:
//
//	the operator and hosts  Command, Withdraw, Reserve, Unreserve, Added
//	the scheduler           TaskBegun, TaskFinished
//	workers                 WorkerAttached, WorkerReported, WorkerLost, WorkerGone
//	paths                   PathReported, PathRemoved
//	the chain               ChainChanged
//	the machine's requests  Answer, Saved, Tick
type Event interface{ apply(*Machine) }

// Tick only lets time pass.
type Tick struct{}

func (Tick) apply(*Machine) {}

// An Effect is something that the machine wants done. None may wait for anything.
type Effect interface{ isEffect() }

// The effects on the scheduler.
type (
	// Submit queues a task. TaskBegun and TaskFinished tell what becomes of it.
	Submit struct{ Task placement.Task }
	// Cancel takes a task back.
	Cancel struct {
		Task  uuid.UUID
		Cause error
	}
	// Prioritize changes a task's place in the queue.
	Prioritize struct {
		Task     uuid.UUID
		Priority int
	}
	// EndStep answers a TaskBegun, and so frees what the task holds on its worker.
	EndStep struct {
		Task uuid.UUID
		Err  error
	}
	// Admit answers a WorkerAttached: the scheduler may use the worker, which is already running
	// the Adopted tasks. Replaces, unless zero, is the session of the worker's earlier process.
	Admit struct {
		Session, Replaces uuid.UUID
		Adopted           []placement.Task
	}
	// Adopt counts a task that an admitted worker is already running.
	Adopt struct {
		Session uuid.UUID
		Task    placement.Task
	}
	// CheckWorker asks for a worker's report now, instead of at its next heartbeat.
	CheckWorker struct{ Session uuid.UUID }
)

// The effects on the index, which lists only what the machine tells it to.
type (
	// List puts a copy into the index.
	List struct {
		Path    storiface.PathID
		Sector  abi.SectorID
		Files   storiface.SectorFileType
		Primary bool
	}
	// Unlist takes a copy out.
	Unlist struct {
		Path   storiface.PathID
		Sector abi.SectorID
		Files  storiface.SectorFileType
	}
)

// The effects that only tell.
type (
	// Show replaces what readers see of a sector.
	Show struct{ *View }
	// ShowReach says whether a path's files can be read.
	ShowReach struct {
		Path    storiface.PathID
		InReach bool
	}
	// AttemptEnded tells of an outcome that has been stored.
	AttemptEnded struct {
		Attempt Attempt
		// Submitted is when its task was queued, as far as this miner process knows.
		Submitted time.Time
		// SaysOfWorker is set if the outcome counts for or against the worker and its GPUs.
		SaysOfWorker bool
		GPUs         []string
		// Of a PC1 for the chain: Overran is set if the worker was too slow for a new ticket, and InTime if it was fast enough.
		Overran, InTime bool
	}
	// Log is a line for the miner's log. Fields are keys and values in turn.
	Log struct {
		Level   Level
		Message string
		Fields  []any
	}
	// Broken reports a fault in the machine itself. The sector has been stopped.
	Broken struct {
		Sector    abi.SectorNumber
		Invariant string
	}
)

// A Level is how much a line of the log matters.
type Level int

// The levels.
const (
	Info Level = iota
	Warning
	Error
)

func (Submit) isEffect()       {}
func (Cancel) isEffect()       {}
func (Prioritize) isEffect()   {}
func (EndStep) isEffect()      {}
func (Admit) isEffect()        {}
func (Adopt) isEffect()        {}
func (CheckWorker) isEffect()  {}
func (List) isEffect()         {}
func (Unlist) isEffect()       {}
func (Show) isEffect()         {}
func (ShowReach) isEffect()    {}
func (AttemptEnded) isEffect() {}
func (Log) isEffect()          {}
func (Broken) isEffect()       {}
func (Ask) isEffect()          {}
func (Abandon) isEffect()      {}
func (Reply) isEffect()        {}

func (s *state) log(level Level, message string, fields ...any) {
	s.emit(Log{level, message, append([]any{"sector", s.record.Number}, fields...)})
}
