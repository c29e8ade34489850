package scheduler

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/core"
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
	Task = core.Task
	// A Description is what a worker offers.
	Description = core.Description
	// A Path is a storage path and its latest health report.
	Path = core.Path
	// Holders maps each of a sector's files to the paths that hold it.
	Holders = core.Holders
)

// What it answers.
type (
	// A WorkerView is a worker's load.
	WorkerView = core.WorkerView
	// A TaskView is a task that a worker has been given.
	TaskView = core.TaskView
	// A Wait explains why a task is not running.
	Wait = core.Wait
	// A Reason is the short form of a Wait.
	Reason = core.Reason
	// A Backlog is the tasks of one type that wait by one rule.
	Backlog = core.Backlog
	// A WorkerRefusal is one worker's part in a Wait.
	WorkerRefusal = core.WorkerRefusal
	// A RefusalGroup counts the workers that refuse a task by one rule.
	RefusalGroup = core.RefusalGroup
	// A Refusal says why a task cannot start on a worker now.
	Refusal = core.Refusal
	// A Rule is one reason why a worker may refuse a task.
	Rule = core.Rule
	// Speeds is what has been learned of one machine.
	Speeds = core.Speeds
	// A TaskSpeed is how long a machine takes for one task.
	TaskSpeed = core.TaskSpeed
)

// The rules. The first six compare amounts.
const (
	RuleConcurrency   = core.RuleConcurrency
	RuleMemory        = core.RuleMemory
	RuleVirtualMemory = core.RuleVirtualMemory
	RuleThreads       = core.RuleThreads
	RuleGPU           = core.RuleGPU
	RuleDisk          = core.RuleDisk
	RuleDisabled      = core.RuleDisabled
	RuleTask          = core.RuleTask
	RuleFiles         = core.RuleFiles
	RulePaths         = core.RulePaths
	RuleHeld          = core.RuleHeld
	RuleCordoned      = core.RuleCordoned
	RulePace          = core.RulePace
	RuleNetwork       = core.RuleNetwork
	RuleSooner        = core.RuleSooner
)

var (
	// ErrSilent is how a Worker says that no answer came.
	ErrSilent = core.ErrSilent
	// ErrWorkerLost ends the tasks of a worker that was silent past the timeout.
	ErrWorkerLost = core.ErrWorkerLost
	// ErrWorkerGone ends the tasks of a worker that has restarted or closed.
	ErrWorkerGone = core.ErrWorkerGone
	// ErrStopped is returned by a scheduler whose Run has ended.
	ErrStopped = errors.New("the scheduler has stopped")
)
