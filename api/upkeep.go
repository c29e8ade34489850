package api

import (
	"context"
	"io"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// Upkeep is the part of the miner's API that keeps stored sectors over the years. All of it is an extension.
type Upkeep struct {
	// SectorImportable lists the sectors whose replica is on a long-term path, and that the miner does not know or knows too little of.
	SectorImportable func(ctx context.Context) ([]abi.SectorNumber, error) `roles:"read"`
	// SectorImport checks such a sector's files where they lie, and has them count as stored.
	SectorImport func(ctx context.Context, number abi.SectorNumber, request ImportRequest) (Imported, error)
	// SectorRebuild begins to make a lost or damaged replica again. data is the request's files, one after the other.
	SectorRebuild func(ctx context.Context, number abi.SectorNumber, request RebuildRequest, data io.Reader) error

	// MoveStart plans moves of stored files, and stores them unless it is a dry run.
	MoveStart func(ctx context.Context, request MoveRequest) (MovePlan, error)
	// MoveList returns the jobs that have moves left, and the latest others.
	MoveList func(ctx context.Context) ([]MoveJob, error) `roles:"read"`
	// MoveCancel drops the moves that a job has left, and counts them.
	MoveCancel func(ctx context.Context, job int64) (int, error)

	ScrubStatus func(ctx context.Context) (Scrub, error) `roles:"read"`
}

// BackupRoute is where the miner serves a backup of itself, to admins.
const BackupRoute = "/backup"

// An ImportRequest says how a sector is imported.
type ImportRequest struct {
	// FromLotus, if set, takes the place of the description that lies beside the sector.
	FromLotus *storiface.Description
	// Quick takes no checksums, and so reads only a sample of the replica.
	Quick bool
	// Lost takes a sector whose replica is gone or fails the check, so that it can be rebuilt. What is left of the replica does not count.
	Lost   bool
	DryRun bool
}

// Imported is what an import has found.
type Imported struct {
	Number abi.SectorNumber
	// Known is set if there was nothing to do.
	Known bool
	CommR string
	// Files gives the path of each file that counts.
	Files map[string]storiface.PathID
	// LeftOut says which files stay where they are without counting, and why.
	LeftOut []string `json:",omitempty"`
}

// A RebuildRequest needs Files only for a sector whose data the cluster no longer has. They are its pieces, in any order.
type RebuildRequest struct {
	Files []File
	// Force rebuilds a replica that matches its checksum too.
	Force bool
}

// A MoveRequest is one of three kinds. With Sectors and To it moves those sectors, with From
// it empties that path, and with neither it evens out how full the paths are.
type MoveRequest struct {
	Sectors []abi.SectorNumber
	From    storiface.PathID
	// To are the paths that may be chosen. None means all.
	To []storiface.PathID
	// Rate, unless zero, is the most bytes a second that are taken from each path.
	Rate   float64
	DryRun bool
}

// A MovePlan is the answer to a MoveRequest.
type MovePlan struct {
	// Job is zero for a dry run, and if nothing is to move.
	Job   int64
	Moves []Move
	// Left says what stays where it is although it was asked to move, and why.
	Left     []string
	Warnings []string
}

// A Move takes some of a sector's files from one path to another.
type Move struct {
	Sector   abi.SectorNumber
	Files    []string
	From, To storiface.PathID
	// Bytes is the room that the files take, unless they have holes.
	Bytes int64
	// Reason says why it waits, or has failed.
	Reason string `json:",omitempty"`
}

// A MoveJob is the moves of one request.
type MoveJob struct {
	ID                              int64
	Started                         time.Time
	Waiting, Done, Failed, Canceled int
	BytesWaiting, BytesDone         int64
	// Active has the moves that are being made, and for each path the latest that had to wait. Failures has the first 100 that failed.
	Active, Failures []Move
}

// Scrub is how far the slow check of all stored sectors has come.
type Scrub struct {
	// Interval is how long a round takes. It is zero if the scrub is off.
	Interval time.Duration
	// Checked and Skipped count the sectors of this round, which has Sectors in all. One is skipped if a file of it is out of reach.
	Sectors, Checked, Skipped int
	LastRoundEnded            time.Time `json:",omitzero"`
	// Findings are the failed checks of the sectors that have not passed one since.
	Findings []SectorCheck
}
