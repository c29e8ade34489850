package scheduler

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/placement"
)

// A Job carries out a Task on the worker with the given session. When their
// context ends, Prepare and Run should stop the work, and return only once it
// has stopped or the worker is closed: its resources are held until then.
type Job interface {
	// Prepare fetches the task's Reads. It is skipped if they are there already.
	Prepare(ctx context.Context, session uuid.UUID) error
	Run(ctx context.Context, session uuid.UUID) error
	// Finished is called once, with the error of Prepare or Run, the cause given
	// to Cancel, ErrWorkerLost or ErrWorkerGone. With the last two, Prepare or Run
	// may not have returned yet. It is not called once the scheduler has stopped.
	Finished(err error)
}

// A Worker is the scheduler's link to one worker process.
type Worker interface {
	// Session asks who answers at the worker's address. An error that is neither
	// ErrSilent nor the context's counts as a reply.
	Session(ctx context.Context) (uuid.UUID, error)
	// Describe asks for the worker's present state. It follows an answer to
	// Session, so its failure disables the worker but is not silence.
	Describe(ctx context.Context) (Description, error)
	// Close is called once the session is dropped. It must end any call in progress.
	Close()
}

// What the scheduler is told.
type (
	// A Task is what the scheduler must know of a piece of work to place it.
	Task = placement.Task
	// A Description is what a worker offers.
	Description = placement.Description
	// A Path is a storage path and its latest health report.
	Path = placement.Path
	// Holders maps each of a sector's files to the paths that hold it.
	Holders = placement.Holders
)

// What it answers.
type (
	// A WorkerView is a worker's load.
	WorkerView = placement.WorkerView
	// A TaskView is a task that a worker has been given.
	TaskView = placement.TaskView
	// A Wait explains why a task is not running.
	Wait = placement.Wait
	// A Reason is the short form of a Wait.
	Reason = placement.Reason
	// A Backlog is the tasks of one type that wait by one rule.
	Backlog = placement.Backlog
	// A WorkerRefusal is one worker's part in a Wait.
	WorkerRefusal = placement.WorkerRefusal
	// A RefusalGroup counts the workers that refuse a task by one rule.
	RefusalGroup = placement.RefusalGroup
	// A Refusal says why a task cannot start on a worker now.
	Refusal = placement.Refusal
	// A Rule is one reason why a worker may refuse a task.
	Rule = placement.Rule
	// Slowness is what is known of a worker whose tasks have outlasted their tickets.
	Slowness = placement.Slowness
	// Speeds is what has been learned of one machine.
	Speeds = placement.Speeds
	// A TaskSpeed is how long a machine takes for one task.
	TaskSpeed = placement.TaskSpeed
)

// The rules. The first six compare amounts.
const (
	RuleConcurrency   = placement.RuleConcurrency
	RuleMemory        = placement.RuleMemory
	RuleVirtualMemory = placement.RuleVirtualMemory
	RuleThreads       = placement.RuleThreads
	RuleGPU           = placement.RuleGPU
	RuleDisk          = placement.RuleDisk
	RuleDisabled      = placement.RuleDisabled
	RuleTask          = placement.RuleTask
	RuleFiles         = placement.RuleFiles
	RulePaths         = placement.RulePaths
	RuleWeight        = placement.RuleWeight
	RuleHeld          = placement.RuleHeld
	RuleCordoned      = placement.RuleCordoned
	RulePace          = placement.RulePace
	RuleNetwork       = placement.RuleNetwork
	RuleSooner        = placement.RuleSooner
)

var (
	// ErrSilent is how a Worker says that no answer came.
	ErrSilent = placement.ErrSilent
	// ErrWorkerLost ends the tasks of a worker that was silent past the timeout.
	ErrWorkerLost = placement.ErrWorkerLost
	// ErrWorkerGone ends the tasks of a worker that has restarted or closed.
	ErrWorkerGone = placement.ErrWorkerGone
	// ErrStopped is returned by a scheduler whose Run has ended.
	ErrStopped = errors.New("the scheduler has stopped")
)
