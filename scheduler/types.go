package scheduler

import (
	"context"
	"errors"

	"github.com/filecoin-project/go-state-types/abi"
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
	// Avoid is the session of a worker that gets the task only if no other could run it.
	Avoid uuid.UUID
}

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
}

// A Path is a storage path and its latest health report.
type Path struct {
	Config storiface.PathConfig
	Health storiface.HealthReport
}

// Holders maps each of a sector's files to the paths that hold it.
type Holders map[storiface.SectorFileType][]storiface.PathID

var (
	// ErrSilent is how a Worker says that no answer came.
	ErrSilent = errors.New("no answer")
	// ErrWorkerLost ends the tasks of a worker that was silent past the timeout.
	ErrWorkerLost = errors.New("the worker was silent past the worker timeout")
	// ErrWorkerGone ends the tasks of a worker that has restarted or closed.
	ErrWorkerGone = errors.New("the worker restarted or shut down")
	// ErrStopped is returned by a scheduler whose Run has ended.
	ErrStopped = errors.New("the scheduler has stopped")
)

func (t Task) pathType() storiface.PathType {
	if t.Store {
		return storiface.PathStorage
	}
	return storiface.PathSealing
}

// sectorSize is zero for an unknown proof, whose files then take no room.
func (t Task) sectorSize() abi.SectorSize {
	size, _ := t.Sector.ProofType.SectorSize()
	return size
}
