package api

import (
	"context"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Standings is the part of the miner's API that takes workers out of use and
// puts them back. All of it is an extension. A name stands for every worker that has it.
type Standings struct {
	// WorkerCordon keeps new sectors off a worker. With drain, the sectors that
	// are there also leave as soon as another worker can take them.
	WorkerCordon func(ctx context.Context, name string, drain bool) error
	// WorkerUncordon lifts a cordon or drain, and puts back what was set aside.
	WorkerUncordon func(ctx context.Context, name string) error
	// WorkerStandings lists the workers that are restricted in any way, by name.
	WorkerStandings   func(ctx context.Context) ([]Standing, error)               `roles:"read"`
	WorkerDrainStatus func(ctx context.Context, name string) (DrainStatus, error) `roles:"read"`
	// WorkerDrainStatuses is WorkerDrainStatus for several exact names. It leaves out the workers that are not attached.
	WorkerDrainStatuses func(ctx context.Context, names []string) ([]DrainStatus, error) `roles:"read"`
}

// A Standing is how a worker's use is restricted.
type Standing struct {
	Worker string
	// Draining implies Cordoned.
	Cordoned, Draining bool
	SetAside           []SetAside
}

// A SetAside is a GPU, or else one task of a worker, that failed what others then completed, or is too slow.
type SetAside struct {
	Task   storiface.TaskType `json:",omitempty"`
	GPU    string             `json:",omitempty"`
	Reason string
	// Until is when it gets another try.
	Until time.Time
	// Overruns, unless zero, counts the PC1s in a row that outlasted their tickets there, the last at Since.
	// The entry then concerns only the PC1s of sectors for the chain.
	Overruns int       `json:",omitempty"`
	Since    time.Time `json:",omitzero"`
}

// DrainStatus says what stopping a worker would interrupt.
type DrainStatus struct {
	Worker string
	// Safe is set while it is cordoned, has no task, and alone holds no unfinished sector.
	Safe  bool
	Tasks []storiface.WorkerJob
	// Unfinished are the sectors on their way whose files no other worker reaches.
	Unfinished []HeldSector
	// Stored counts the sealed sectors that are out of reach while it is stopped.
	Stored int
}

// A HeldSector keeps a drain from ending.
type HeldSector struct {
	Number abi.SectorNumber
	State  SectorState
}
