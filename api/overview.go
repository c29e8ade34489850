package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// Overview is the part of the miner's API that says how the cluster fares. The
// dashboard and the commands both show its answers. All of it is an extension.
type Overview struct {
	// WorkerRoster lists, by name, every worker that has attached and has not been forgotten.
	WorkerRoster func(ctx context.Context) ([]WorkerStatus, error) `roles:"read"`
	// WorkerForget takes the dead and missing workers of a name off the roster. One that comes back is listed again.
	WorkerForget func(ctx context.Context, name string) error
	// WorkerAttempts returns the attempts that have ended on the workers of a name, newest first, after skipping some.
	WorkerAttempts func(ctx context.Context, name string, skip, limit int) ([]SectorAttempt, error) `roles:"read"`
	// SealingQueue groups the tasks that wait by type and reason, largest group first.
	// The sectors that wait without a task follow, by state.
	SealingQueue      func(ctx context.Context) ([]QueueGroup, error)  `roles:"read"`
	SealingBottleneck func(ctx context.Context) (Bottleneck, error)    `roles:"read"`
	SealedHistory     func(ctx context.Context) (SealedHistory, error) `roles:"read"`
	StorageHealth     func(ctx context.Context) (StorageHealth, error) `roles:"read"`
}

// WorkerState is whether a worker is there.
type WorkerState string

// The states of a worker.
const (
	WorkerEnabled WorkerState = "enabled"
	// WorkerDisabled is attached, and has failed its latest check or was disabled by hand.
	WorkerDisabled WorkerState = "disabled"
	// WorkerMissing is not attached, and was last heard from within the worker timeout.
	WorkerMissing WorkerState = "missing"
	// WorkerDead has not been heard from for the worker timeout.
	WorkerDead WorkerState = "dead"
)

// A WorkerStatus is one entry of the roster.
type WorkerStatus struct {
	Name string
	// Session is zeros for a worker that is not attached. Its WorkerStats then have only its name and its tasks.
	Session     uuid.UUID
	State       WorkerState
	Address     string
	LastContact time.Time
	// Stock is set for a lotus-worker.
	Stock bool
	// WorkerStats lacks the rows of the resource table that are the defaults.
	storiface.WorkerStats
	Paths    []storiface.PathID
	Standing Standing
	// Troubles says what keeps it from working in full, apart from what Standing has set aside.
	Troubles []string
	// Notes says what it cannot do, where most clusters never need that.
	Notes  []string
	Speeds []WorkerSpeed
}

// InTrouble reports whether the worker needs the operator.
func (w WorkerStatus) InTrouble() bool { return len(w.Troubles)+len(w.Standing.SetAside) > 0 }

// IsSlow reports whether it is slow at any task.
func (w WorkerStatus) IsSlow() bool {
	return slices.ContainsFunc(w.Speeds, func(s WorkerSpeed) bool { return s.Slow })
}

// IsGone reports whether it is dead or missing, and so can be forgotten.
func (w WorkerStatus) IsGone() bool { return w.State == WorkerDead || w.State == WorkerMissing }

// WorkerCounts sums up a roster. It includes the miner's own worker.
type WorkerCounts struct {
	Attached, Enabled int
	// Known also counts the workers that are not attached.
	Known, InTrouble, Dead, Slow int
}

// CountWorkers sums up a roster.
func CountWorkers(roster []WorkerStatus) (counts WorkerCounts) {
	count := func(sum *int, applies bool) {
		if applies {
			*sum++
		}
	}
	for _, w := range roster {
		counts.Known++
		count(&counts.Attached, w.Session != uuid.Nil)
		count(&counts.Enabled, w.Enabled)
		count(&counts.InTrouble, w.InTrouble())
		count(&counts.Dead, w.State == WorkerDead)
		count(&counts.Slow, w.IsSlow())
	}
	return counts
}

// A WorkerSpeed is how long one task takes on a worker, beside the other workers that run it.
type WorkerSpeed struct {
	Task storiface.TaskType
	// Takes is the median of the worker's latest successful runs, and Runs counts those.
	Takes time.Duration
	Runs  int
	// PeersTake is the median of the other workers' Takes, and zero if Peers is.
	PeersTake time.Duration
	Peers     int
	Slow      bool
}

// Ratio is Takes over PeersTake, or zero without peers.
func (s WorkerSpeed) Ratio() float64 {
	if s.PeersTake == 0 {
		return 0
	}
	return float64(s.Takes) / float64(s.PeersTake)
}

func (s WorkerSpeed) String() string {
	text := fmt.Sprintf("%s takes %s", s.Task.Short(), units.Duration(s.Takes))
	if s.Peers > 0 {
		text += fmt.Sprintf(", %.2f times its peers' %s", s.Ratio(), units.Duration(s.PeersTake))
	}
	return text
}

// A SectorAttempt is an attempt with its sector.
type SectorAttempt struct {
	Sector abi.SectorNumber
	Attempt
}

// A QueueGroup is the tasks of one type that wait by one rule, or the sectors in one state that wait without a task.
type QueueGroup struct {
	// Either Task or State is set. A group with a State has no Rule and no Since.
	Task  storiface.TaskType
	State SectorState `json:",omitempty"`
	Rule  string
	// Reason is that of the first task or sector.
	Reason string
	// NeverFits is set if no known worker could run them, even when idle.
	NeverFits bool
	Count     int
	// Since is when the oldest began to wait, and Sectors are those of the first ten.
	Since   time.Time
	Sectors []abi.SectorNumber
}

// A Bottleneck is the tightest limit of the attached workers, as `miner plan --from-cluster` finds it.
type Bottleneck struct {
	// Resource is empty while no worker that seals is attached.
	Resource      string
	SectorsPerDay float64
	// Detail says what keeps each kind of box from running more, if the resource is a task.
	Detail string
	// Notes say which figures are assumed.
	Notes []string
}

// SealedHistory counts sectors by when this miner finished sealing them. It leaves out those that were removed since.
type SealedHistory struct {
	// Hours has the last 24 periods of an hour, oldest first, and Last24Hours is their sum.
	Last24Hours int
	Hours       []int
	// Days has the last 30 days in the miner's time zone, ending with today, and Last30Days is their sum.
	Last30Days int
	Days       []SealedDay
}

// A SealedDay is the sectors of one date, which is written as 2026-01-31.
type SealedDay struct {
	Date    string
	Sectors int
}

// StorageHealth is how the cluster's paths fare.
type StorageHealth struct {
	// Paths are sorted by ID.
	Paths []PathStatus
	StorageTotals
}

// StorageTotals sums up the paths.
type StorageTotals struct {
	// InTrouble counts the paths of any kind that are.
	InTrouble int
	// The rest is for the long-term paths in reach that take sealed files. A shared file system counts once.
	Capacity, Available int64
	Filling             Filling
}

// Filling is the pace at which newly sealed sectors have taken up space in the last week.
type Filling struct {
	BytesPerDay int64
	// DaysUntilFull is 0 if there is no room for one more sector, and otherwise null if nothing has arrived.
	DaysUntilFull *float64
}

// IsFull reports whether there is no room for one more sector.
func (f Filling) IsFull() bool { return f.DaysUntilFull != nil && *f.DaysUntilFull == 0 }

func (f Filling) String() string {
	switch {
	case f.IsFull():
		return "full: no room for a sector"
	case f.DaysUntilFull == nil:
		return "not filling"
	case *f.DaysUntilFull < 10:
		return fmt.Sprintf("full in %.1f days, at %s a day", *f.DaysUntilFull, units.Bytes(f.BytesPerDay))
	case *f.DaysUntilFull < 1000:
		return fmt.Sprintf("full in %.0f days, at %s a day", *f.DaysUntilFull, units.Bytes(f.BytesPerDay))
	}
	return fmt.Sprintf("full in over 1,000 days, at %s a day", units.Bytes(f.BytesPerDay))
}

// A PathStatus is one path with its latest report.
type PathStatus struct {
	storiface.StorageInfo
	// Attached is unset for a path that only the roster or the database knows. Nothing but its ID and its sectors is known then.
	Attached bool
	// Workers names those that have it, and LocalPath is set for the miner's own paths.
	Workers   []string
	LocalPath string
	// Problem says why it cannot be read, in which case Stat is blank.
	Problem string
	Stat    storiface.FsStat
	// Sectors counts those of which it has any file. For a path with a Problem, it goes by the sectors' records too.
	Sectors int
	Filling Filling
}

// InTrouble reports whether the path cannot be read, or takes no new files.
func (p PathStatus) InTrouble() bool { return p.Problem != "" || p.Stat.Unwritable != "" }

// Size is the path's capacity, or its cap if that is less.
func (p PathStatus) Size() int64 {
	if p.Stat.Max > 0 {
		return min(p.Stat.Max, p.Stat.Capacity)
	}
	return p.Stat.Capacity
}
