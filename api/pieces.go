package api

import (
	"context"
	"io"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// MaxPieceBatch is how many pieces one call takes or returns.
const MaxPieceBatch = 1000

// Pieces is the part of the miner's API that takes data in, and packs it into sectors. All of it is an extension.
//
// A piece is known if the miner has its deal, or for a piece without a deal, its CID or its URL.
// Adding a known piece adds nothing, but queues it again if it was rejected or removed, and repairs it while it is not sealed.
type Pieces struct {
	// PieceCheck fails for the first request that would be refused, and changes nothing.
	PieceCheck func(ctx context.Context, requests []PieceRequest) error
	// PieceAdd records pieces that have URLs. If one is refused, none is added.
	PieceAdd func(ctx context.Context, requests []PieceRequest) ([]AddedPiece, error)
	// PieceUpload returns once a piece's data is on disk. It waits for room, and reads no data that it has intact under that XXH128.
	PieceUpload func(ctx context.Context, request PieceRequest, data io.Reader) (AddedPiece, error)
	// PieceFlush starts sectors for all waiting pieces, full or not.
	PieceFlush func(ctx context.Context) (Flushed, error)

	PieceList    func(ctx context.Context, query PieceQuery) (PiecePage, error) `roles:"read"`
	PieceSummary func(ctx context.Context) (PieceSummary, error)                `roles:"read"`
	// PieceFind returns all pieces with a CID, or the one with an ID. It fails if there is none.
	PieceFind func(ctx context.Context, cidOrID string) ([]PieceInfo, error) `roles:"read"`

	// PieceRetry queues the rejected pieces among those again, and PieceRemove gives up those that are in no sector.
	PieceRetry  func(ctx context.Context, cidOrID string) ([]PieceID, error)
	PieceRemove func(ctx context.Context, cidOrID string) ([]PieceID, error)
	// PieceUnseal sees to it that GatewayRoute can serve a piece. It returns the unsealing that this waits for, or nothing.
	PieceUnseal func(ctx context.Context, pieceCID string) (string, error)
}

// A PieceID tells pieces apart before their CIDs are known, and where several deals are for the same data.
type PieceID int64

// A PieceRequest describes one piece. What is not known is left empty.
type PieceRequest struct {
	// Label begins an error about this request, such as "list.csv, row 7".
	Label string `json:",omitempty"`
	Name  string `json:",omitempty"`
	// URL is empty for an upload.
	URL     string                     `json:",omitempty"`
	Headers []storiface.LocationHeader `json:",omitempty"`
	// XXH128 is as in File.
	XXH128 string `json:",omitempty"`

	// Size is the file's length, and PaddedSize the power of two that it takes in a sector.
	Size       int64               `json:",omitempty"`
	PaddedSize abi.PaddedPieceSize `json:",omitempty"`
	PieceCID   string              `json:",omitempty"`

	// A verified allocation is named by its Client's address and its ID, and a published market deal by Deal.
	Client     string     `json:",omitempty"`
	Allocation uint64     `json:",omitempty"`
	Deal       abi.DealID `json:",omitempty"`
	// The sector must be on chain before StartEpoch, and last until EndEpoch and for Duration.
	StartEpoch abi.ChainEpoch `json:",omitempty"`
	EndEpoch   abi.ChainEpoch `json:",omitempty"`
	Duration   abi.ChainEpoch `json:",omitempty"`
	// WithoutChain lets a miner that has no chain take the piece for a sector above 8MiB.
	WithoutChain bool `json:",omitempty"`
}

// An AddedPiece is the answer to a PieceRequest.
type AddedPiece struct {
	ID PieceID
	// PieceCID is empty for a URL that came without one, until a worker has fetched it.
	PieceCID string
	Name     string
	// Known is set if nothing was added, since the miner had the piece.
	Known bool
	// Notes say what of the request was ignored, or has replaced a part of the known piece.
	Notes []string `json:",omitempty"`
}

// Flushed is what PieceFlush has done.
type Flushed struct {
	Sectors []abi.SectorNumber
	// Left counts the pieces that will start as soon as they can, and Reason says why they have not.
	Left   int
	Reason string `json:",omitempty"`
}

// PieceState is how far a piece has come.
type PieceState string

// The states. A piece is checking while its URL is asked for its length. With a chain, it is sealed once its sector is proving.
const (
	PieceChecking PieceState = "checking"
	PieceWaiting  PieceState = "waiting"
	PieceSealing  PieceState = "sealing"
	PieceSealed   PieceState = "sealed"
	PieceRejected PieceState = "rejected"
	PieceRemoved  PieceState = "removed"
)

// PieceStates lists them all, in the order in which to show them.
func PieceStates() []PieceState {
	return []PieceState{PieceChecking, PieceWaiting, PieceSealing, PieceSealed, PieceRejected, PieceRemoved}
}

// PieceInfo is all that the miner knows of a piece.
type PieceInfo struct {
	// ID is zero for a file of `sectors seal` or `sectors update`.
	ID         PieceID
	Name       string
	PieceCID   string
	Size       int64
	PaddedSize abi.PaddedPieceSize
	// URL lacks its password and its query. Upload names the file in pieces/ on the path UploadPath, while the miner keeps that.
	URL        string           `json:",omitempty"`
	Upload     string           `json:",omitempty"`
	UploadPath storiface.PathID `json:",omitempty"`
	Added      time.Time        `json:",omitzero"`

	State PieceState
	// Reason says what it waits for, or why it has stopped.
	Reason      string            `json:",omitempty"`
	Sector      *abi.SectorNumber `json:",omitempty"`
	SectorState SectorState       `json:",omitempty"`
	// Deal is nil for a piece that is not meant for the chain.
	Deal *PieceDeal `json:",omitempty"`
}

// A PieceDeal has a piece's terms. With neither an Allocation nor a Deal, it is a direct piece.
type PieceDeal struct {
	Client     abi.ActorID `json:",omitempty"`
	Allocation uint64      `json:",omitempty"`
	Deal       abi.DealID  `json:",omitempty"`
	// Deadline is the sooner of its start epoch and its allocation's expiry.
	Deadline abi.ChainEpoch `json:",omitempty"`
	EndEpoch abi.ChainEpoch `json:",omitempty"`
	Duration abi.ChainEpoch `json:",omitempty"`
	// AtRisk is set while its deadline is near, or its sector has failed.
	AtRisk bool
	// Missed says why its sector went on chain without the deal.
	Missed string `json:",omitempty"`
}

// A PieceQuery asks for a page of pieces, in the order of their arrival. Those without an ID come last.
type PieceQuery struct {
	// State is empty for all.
	State PieceState
	// UploadPath, unless empty, picks the pieces that have their uploads there.
	UploadPath storiface.PathID `json:",omitempty"`
	// From is empty, or the Next of the page before.
	From  string
	Limit int
}

// A PiecePage has no Next if it is the last.
type PiecePage struct {
	Pieces []PieceInfo
	Next   string
}

// A PieceSummary counts the pieces that have an ID.
type PieceSummary struct {
	States map[PieceState]int
	// WaitingBytes are the padded sizes of the waiting pieces.
	WaitingBytes int64
	DealsAtRisk  int
	// HeldUp, unless empty, says why no sector can start, and UploadsWait why uploads stand still.
	HeldUp      string `json:",omitempty"`
	UploadsWait string `json:",omitempty"`
}
