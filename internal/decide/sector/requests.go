package sector

import (
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// A RequestID pairs an Ask with its Answer.
type RequestID uint64

// Ask is the effect that starts a Request about a sector. Exactly one Answer must follow, unless the request is abandoned first.
type Ask struct {
	ID      RequestID
	Sector  abi.SectorID
	Request Request
}

// Abandon stops a request, or lets go of what a Lock or a StartCall still holds after its answer.
type Abandon struct{ ID RequestID }

// A Request is work that takes time. Requests can be compared, so that an inquiry knows one that it has made.
type Request interface{ isRequest() }

// An Answer has the fields that its request's comment names, unless it has an error.
type Answer struct {
	ID  RequestID
	Err error

	Size      int64
	Checksum  string
	Finalized bool
	Call      uuid.UUID
	// MayHaveStarted comes with the error of a StartCall that was sent and got no reply.
	MayHaveStarted bool
	Insecure       bool
	Ticket         Ticket
	Lotus          LotusStatus
	Session        uuid.UUID
}

// The requests about files on paths. For a file that a mounted path lacks, the error matches ErrMissing.
type (
	// Lock waits for the index's lock on files, and keeps it until it is abandoned.
	Lock struct{ Read, Write storiface.SectorFileType }
	// Look asks a path's host about a copy.
	Look struct {
		Path storiface.PathID
		File storiface.SectorFileType
		For  Detail
		// Lane says with which others a reading of the whole file takes turns.
		Lane Lane
	}
	// Delete is the one way in which the machine deletes a copy.
	Delete struct {
		Path storiface.PathID
		File storiface.SectorFileType
		// Survivor describes the copy of the data that outlives this one, if there is one.
		Reason, Survivor string
		SkipTrash        bool
		// Damaged is set for a listed copy that has just failed its checksum.
		Damaged bool
		// Before is when the request must fail, since what justified it is no longer fresh.
		Before time.Time
	}
	// Publish has a path's host give their names to the copies that it has staged for a move.
	Publish struct {
		Path  storiface.PathID
		Files storiface.SectorFileType
	}
	// Untrash has a worker put a file back from the trash.
	Untrash struct{ Trashed }
)

// A Detail is what a Look is for.
type Detail int

// The details. Each but KeptChecksum is answered in the field of its name.
const (
	Size Detail = iota
	Checksum
	// KeptChecksum leaves out the part of a cache that FIN deletes. It is answered in Checksum.
	KeptChecksum
	// Finalized asks whether FIN has run on a cache.
	Finalized
)

// A Lane is a kind of reader. Each lane has a limit of its own, so that none starves another.
type Lane int

// The lanes.
const (
	ForOperator Lane = iota
	ForStep
	ForCleanUp
)

// The requests to workers.
type (
	// StartCall is answered with the Call's ID. The data of an AddPiece stays open until it is abandoned.
	StartCall struct {
		Session uuid.UUID
		// Key, unless zero, becomes the call's ID, so that the start can be repeated.
		Key  uuid.UUID
		Task storiface.TaskType
		// Record has the call's arguments.
		Record *Record
		// Piece is the index of the piece that an AddPiece writes.
		Piece int
		// Files are those that a transfer moves. With a Mode it is a Fetch to a Kind of path, and without a MoveStorage.
		Files storiface.SectorFileType
		Mode  storiface.AcquireMode
		Kind  storiface.PathType
	}
	// CancelCall stops a call on a worker of ours, and bars its start if that is still on the way.
	CancelCall struct{ Session, Call uuid.UUID }
	// AwaitQuiet is answered once TransitTime has passed, and a stock worker has then been seen
	// without any call. With Cordon, the worker gets no new sectors meanwhile.
	AwaitQuiet struct {
		Session uuid.UUID
		Cordon  bool
	}
	// Blame counts damage against the worker whose attempt at a task was the last to succeed, and is answered with its Session.
	Blame struct{ Task storiface.TaskType }
)

// TransitTime is how long a request that got no reply may still be on its way.
const TransitTime = 30 * time.Second

// The requests about what the miner keeps of a sector on its own disk.
type (
	// CheckUpload fails unless the miner has all of the files that a record names. With Read, each must also give its piece's CID.
	// A piece that comes from a URL counts until the sector is sealed. With Read, its URL must still answer.
	CheckUpload struct {
		Record *Record
		Read   bool
	}
	// AdoptUpload makes an upload the sector's.
	AdoptUpload struct{ Upload string }
	// DropUpload deletes all that the miner keeps of the sector. Reason is empty if that holds no data.
	DropUpload struct{ Reason, Survivor string }
	// KeepVanilla stores the large output that came with a Deliver command, under an attempt's name.
	KeepVanilla struct {
		Command CommandID
		Attempt uuid.UUID
	}
	// Verify checks the proof of a record's update if it has one, and else that of its sealing. It is
	// answered with whether that took Insecure parameters. For a bad proof, the error matches ErrBadProof.
	Verify struct {
		Record *Record
		Proof  string
	}
)

// The requests to Lotus.
type (
	// DrawTicket is answered with the newest Ticket.
	DrawTicket struct{}
	// AskLotus is answered with what Lotus, the miner, knows of the sector.
	AskLotus struct{}
	// Offer hands a sector over to lotus-miner.
	Offer struct{ Record *Record }
)

func (Lock) isRequest()        {}
func (Look) isRequest()        {}
func (Delete) isRequest()      {}
func (Publish) isRequest()     {}
func (Untrash) isRequest()     {}
func (StartCall) isRequest()   {}
func (CancelCall) isRequest()  {}
func (AwaitQuiet) isRequest()  {}
func (Blame) isRequest()       {}
func (CheckUpload) isRequest() {}
func (AdoptUpload) isRequest() {}
func (DropUpload) isRequest()  {}
func (KeepVanilla) isRequest() {}
func (Verify) isRequest()      {}
func (DrawTicket) isRequest()  {}
func (AskLotus) isRequest()    {}
func (Offer) isRequest()       {}

// Lasts reports whether a request holds something after its answer, until it is abandoned.
func (a Ask) Lasts() bool {
	switch r := a.Request.(type) {
	case Lock:
		return true
	case StartCall:
		return r.Task == storiface.TTAddPiece
	}
	return false
}
