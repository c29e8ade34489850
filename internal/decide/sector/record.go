package sector

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// A Record is what the database keeps of a sector. Its copies share their maps,
// slices and pointers, so those are replaced and never changed in place.
type Record struct {
	Number    abi.SectorNumber
	ProofType abi.RegisteredSealProof
	Priority  int
	Step      Step
	// Failures counts the failed attempts since the sector last made progress.
	Failures int
	// Rewinds counts how often its present flow went back for a missing or damaged file.
	Rewinds int
	// Error, unless empty, is why the sector has stopped at Step.
	Error string

	// Pieces cover the whole sector.
	Pieces         []Piece
	Ticket         []byte
	Seed           []byte
	PreCommit1     []byte
	CommD, CommR   string
	Proof          []byte
	InsecureParams bool
	// Archived means that Proof and PreCommit1 are blank here, and stay in the database as they
	// are. They are most of a sealed sector's record, and no decision needs them any more.
	Archived bool `json:",omitempty"`

	// Locations has, for each file, the paths on which a copy is the current one.
	Locations Locations
	// UsedPaths has every path that has been a location.
	UsedPaths []storiface.PathID
	// DirtyPaths has those used paths on which a sector at rest may still have leftovers.
	DirtyPaths []storiface.PathID
	// Checkpoints are sorted with the furthest first.
	Checkpoints []Checkpoint
	// GivenUp has the calls on stock workers that no longer count, and may still be running.
	GivenUp []StockCall

	// SealedAt is when this miner finished sealing it. It is zero for a sector that was imported or downloaded.
	SealedAt time.Time `json:",omitzero"`
	// Stored are the files in long-term storage, and Checksums what they held when they got there.
	Stored    storiface.SectorFileType
	Checksums Checksums
	// StoredAt has the stored files' locations from before the present flow made copies of them.
	StoredAt Locations
	// Update is set from the start of a snap update, and Download while files are being downloaded.
	Update   *Update
	Download map[storiface.SectorFileType]storiface.SectorLocation

	// Chain is set for a sector that a lotus-miner is to take over.
	Chain *Chain

	Custody Custody
}

// Locations gives the paths of each of some files.
type Locations map[storiface.SectorFileType][]storiface.PathID

// Checksums gives the checksum of each of some files.
type Checksums map[storiface.SectorFileType]string

// Custody is what must be known of a sector's files before one is trusted or deleted.
type Custody struct {
	// Made has the checksums that the present flow's tasks took of their files as they made them.
	Made Checksums `json:",omitempty"`
	// Released has the checksums of the stored files that were given up, by which one in the trash is known again.
	Released Checksums `json:",omitempty"`
	// Fallback has the locations of the stored files that the present flow makes again or releases.
	// They count again if the flow is cancelled.
	Fallback Locations `json:",omitempty"`
	// Foreign has the files under the sector's name that this miner did not put there.
	Foreign map[storiface.PathID]storiface.SectorFileType `json:",omitempty"`
	// Finalized and Updated are set for good once the sector has come so far. Until
	// then a finished replica or an update on a disk is not of this record's making.
	Finalized bool `json:",omitempty"`
	Updated   bool `json:",omitempty"`
	// MayBeDone is set for a flow that an old database has unfinished, and that may have been finished since.
	MayBeDone bool `json:",omitempty"`
	// Vanilla is the attempt of C1 or PR1 whose output the next step proves. The miner keeps each
	// attempt's output under its own name, so a late one cannot replace the one that counts.
	Vanilla uuid.UUID `json:",omitzero"`
	// BadPiece, unless zero, is the Entry of the piece whose bytes caused the last failure.
	BadPiece int64 `json:",omitempty"`
	// WithoutUnsealed is set once the unsealed file is lost, and cannot be written again. The replica has the data.
	WithoutUnsealed bool `json:",omitempty"`
	// Moving, if set, has the files of the present task of a step that stores its files in two tasks.
	Moving storiface.SectorFileType `json:",omitempty"`
	// Rebuild is set while the replica is being rebuilt.
	Rebuild *Rebuilding `json:",omitempty"`
	// FromLotus is set for good on a sector that was imported from a lotus-miner, which may still prove it from the same files.
	FromLotus bool `json:",omitempty"`
	// Removed is a sealed sector as it was before its removal, unless SkipTrash is set.
	Removed   *Record `json:",omitempty"`
	SkipTrash bool    `json:",omitempty"`
}

// A StockCall is one on a stock worker. Call is zero if its start got no reply.
type StockCall struct{ Session, Call uuid.UUID }

// An Update is what a snap update puts into a sector.
type Update struct {
	Pieces         []Piece
	CommD, CommR   string
	Proof          []byte
	InsecureParams bool
}

// A Checkpoint is how far a sector had come on a worker that was given up.
type Checkpoint struct {
	Step Step
	// Attempt, unless nil, was running the step.
	Attempt *Attempt
	// Locations has the files that were given up with the worker.
	Locations Locations `json:"Homes"`

	Ticket         []byte
	PreCommit1     []byte
	CommR          string
	Proof          []byte
	InsecureParams bool
	Update         *Update
	Made           Checksums `json:",omitempty"`
}

// A Piece is a file or, with a Length of zero, a filler.
type Piece struct {
	Name   string `json:",omitempty"`
	Length int64  `json:",omitempty"`
	Offset abi.PaddedPieceSize
	Size   abi.PaddedPieceSize
	CID    cid.Cid
	// Entry, unless zero, is its ID in the miner's catalog of pieces, which knows its deal and where its bytes are.
	Entry int64 `json:",omitempty"`
}

// Chain is what a sector has that a lotus-miner is to put on chain.
type Chain struct {
	// Secret is in the URLs that lotus-miner is given.
	Secret string
	// Tickets are the sector's own and those of its checkpoints.
	Tickets []Ticket
	// Redone says why it last gave up a ticket.
	Redone string `json:",omitempty"`
	// Expired counts the tickets that it has given up.
	Expired int `json:",omitempty"`
	// Offered is the CommR that lotus-miner may have heard of. From then on the ticket is fixed.
	Offered string `json:",omitempty"`
	// Downloaded is set once lotus-miner has the files.
	Downloaded bool `json:",omitempty"`
	// FinalState is the state in which lotus-miner had it when it came to rest or failed.
	FinalState string `json:",omitempty"`
}

// A Ticket is the chain's randomness of one epoch.
type Ticket struct {
	Value []byte
	Epoch abi.ChainEpoch
	// DrawnFor is the attempt that had the whole of its life.
	DrawnFor uuid.UUID `json:",omitzero"`
}

// A ForeignNumber is the highest number among the unknown sectors that a path has held.
type ForeignNumber struct {
	Path    storiface.PathID
	Highest abi.SectorNumber
}

// A Batch is stored whole or not at all.
type Batch struct {
	Records []*Record
	// Attempts are in the order of their changes, so one may be there twice.
	Attempts []Attempt
	Foreign  []ForeignNumber
}

// LargestForTests is the largest sector that gets a made-up ticket unasked. A larger one takes real effort, and is worthless on chain with that.
const LargestForTests abi.SectorSize = 8 << 20

// GoneBackCause is the error of a sector that was unfinished in an old database.
const GoneBackCause = "the database has gone back to an earlier state, and this sector may have come further since: " +
	"`miner sectors import` takes it up if it was finished; retry it only if it was not"
