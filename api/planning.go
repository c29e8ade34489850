package api

import (
	"context"
	"time"

	"github.com/sealyard/sealyard/storiface"
)

// Planning is the part of the miner's API that `miner plan` reads. It is an extension.
type Planning struct {
	// WorkerProfiles lists the workers that are not lost, by name.
	WorkerProfiles func(ctx context.Context) ([]WorkerProfile, error) `roles:"read"`
}

// A WorkerProfile is a worker's hardware and what the scheduler has learned of it.
type WorkerProfile struct {
	Name            string
	Threads, Memory uint64
	// GPUs leaves out those that are out of service.
	GPUs int
	// Durations has each task that it has enabled, with zero if none has been timed there.
	Durations map[storiface.TaskType]time.Duration
	// Running has, for each task that runs there now, how long the oldest run has lasted.
	Running map[storiface.TaskType]time.Duration `json:",omitempty"`
	// Link is in bytes per second, or zero if it has made no large transfer.
	Link float64
	// Scratch is the size of its sealing paths, and Store is set if it has a long-term one.
	Scratch   int64
	Store     bool
	Overrides []storiface.Setting
}
