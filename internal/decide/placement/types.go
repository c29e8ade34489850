package placement

import (
	"errors"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// A Task is what the scheduler must know of a piece of work to place it.
type Task struct {
	// ID is chosen by the caller, and used once.
	ID       uuid.UUID
	Type     storiface.TaskType
	Sector   storiface.SectorRef
	Priority int

	// Reads must be on the worker before the task runs, and Writes need room there.
	Reads  storiface.SectorFileType
	Writes storiface.SectorFileType
	// InPlace sends the task only to a worker that already holds its Reads.
	InPlace bool
	// Store asks for the files to end on a long-term path instead of a sealing one.
	Store bool
	// Ticketed marks a PC1 whose ticket expires, and which is in vain on a worker that is too slow.
	Ticketed bool
	// Avoid is the session of a worker that gets the task only if no other could run it.
	Avoid uuid.UUID
	// Exclude has the sessions of workers that never get it.
	Exclude []uuid.UUID
}

// A Description is what a worker offers.
type Description struct {
	Info  storiface.WorkerInfo
	Tasks []storiface.TaskType
	Paths []storiface.PathID
	// GPUs must have distinct UUIDs.
	GPUs []storiface.GPU
	// Unready gives the reason for each of Tasks that the worker cannot do yet.
	Unready map[storiface.TaskType]string
	// Local marks a worker in the miner's own process, whose answers say nothing
	// about the network.
	Local bool
	// Machine outlives the session, and so does what is learned of its speed.
	Machine uuid.UUID
	// Stock marks a lotus-worker, which cannot fetch every cache directory.
	Stock bool
	// Cordoned keeps new work away. Tasks whose files are there still run.
	Cordoned bool
	// Draining is Cordoned, and also sends those tasks to any other worker that could run them.
	Draining bool
	// Slowness keeps the tasks that are Ticketed away.
	Slowness Slowness
}

// A Path is a storage path and its latest health report.
type Path struct {
	Config storiface.PathConfig
	Health storiface.HealthReport
}

// Holders maps each of a sector's files to the paths that hold it.
type Holders map[storiface.SectorFileType][]storiface.PathID

var (
	// ErrSilent is how a worker's link says that no answer came.
	ErrSilent = errors.New("no answer")
	// ErrWorkerLost ends the tasks of a worker that was silent past the timeout.
	ErrWorkerLost = errors.New("the worker was silent past the worker timeout")
	// ErrOverrun is the cause with which to cancel a task that has outlasted its ticket.
	ErrOverrun = errors.New("the task has outlasted its ticket")
	// ErrWorkerGone ends the tasks of a worker that has restarted or closed.
	ErrWorkerGone = errors.New("the worker restarted or shut down")
)

// An Effect is something that the core wants done. Those for one worker must be
// carried out in order.
type Effect struct {
	Action Action
	Worker uuid.UUID
	Task   uuid.UUID
	// Job is whatever came with the task.
	Job any
	Err error
}

// An Action is what an Effect asks for.
type Action int

const (
	// DoPrepare fetches a task's files. StepEnded or StepNotBegun must follow.
	DoPrepare Action = iota
	// DoRun runs a task. StepEnded or StepNotBegun must follow.
	DoRun
	// DoAdopt is DoRun for work that has begun already, and so cannot be taken back.
	DoAdopt
	// DoStop asks a step to end early. The task keeps its resources until it has.
	DoStop
	// DoFinish tells the job that its task is over.
	DoFinish
	// DoCheckSlowly lengthens a worker's heartbeat until it answers again.
	DoCheckSlowly
	// DoDrop closes a worker's link.
	DoDrop
)
