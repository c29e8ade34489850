package sector

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// An Attempt is one run of a task on a worker.
type Attempt struct {
	ID               uuid.UUID
	Sector           abi.SectorNumber
	Task             storiface.TaskType
	Worker           string
	Session, Machine uuid.UUID
	// Repo and Machine are what a worker of ours keeps when it restarts.
	Repo  string
	Stock bool
	// Call is ID where the worker takes that as a key, and otherwise zero until it has answered.
	Call           uuid.UUID
	Outcome        Outcome
	Error, Warning string
	Started, Ended time.Time
}

// An Outcome is how an attempt has ended, in the API's words.
type Outcome string

// The outcomes. An attempt is lost if its worker, and not its task, has failed.
const (
	OutcomeRunning Outcome = "running"
	OutcomeDone    Outcome = "done"
	OutcomeFailed  Outcome = "failed"
	OutcomeLost    Outcome = "lost"
	OutcomeAborted Outcome = "aborted"
)
