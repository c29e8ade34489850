package sector

import (
	"errors"
	"fmt"

	"github.com/ipfs/go-cid"
)

// A piece from the catalog has its bytes elsewhere, often at a URL that can change or vanish.
// Until AP has succeeded once, that is the piece's fault: the sector fails, and names it, so that
// the catalog can pack the others anew. After that, the sector holds on to the work that it has.

// A PieceError is a failure to get the right bytes for one entry of the catalog.
type PieceError struct {
	Entry int64
	Err   error
}

func (e PieceError) Error() string { return e.Err.Error() }
func (e PieceError) Unwrap() error { return e.Err }

// errSourceMissed makes a setback of a PieceError, since the worker that has the data may still return.
var errSourceMissed = errors.New("a piece cannot be had again")

func wrongBytes(p Piece, got cid.Cid) error {
	if p.Entry != 0 {
		return PieceError{p.Entry, fmt.Errorf("its bytes give the piece CID %s, not %s", got, p.CID)}
	}
	return fmt.Errorf("the piece at %d came out as %s instead of %s: the miner's copy or the worker's is damaged", p.Offset, got, p.CID)
}

// HasPassedAP reports whether all of the sector's data has been written once.
func (r *Record) HasPassedAP() bool { return r.CommD != "" }

// notePieceError stores which piece a failure is due to, if any. It returns the failure as it is to count.
func (r *Record) notePieceError(cause error) error {
	bad, ok := errors.AsType[PieceError](cause)
	r.Custody.BadPiece = bad.Entry
	if !ok {
		return cause
	}
	cause = fmt.Errorf("piece %d: %w", bad.Entry, cause)
	if r.HasPassedAP() {
		return Mark(cause, errSourceMissed)
	}
	return cause
}

// mustDoWithoutUnsealed holds if only the unsealed file is missing, and lotus-miner has not been promised that.
func (r *Record) mustDoWithoutUnsealed() bool {
	return r.Custody.BadPiece != 0 && r.step().remedial && (r.Chain == nil || r.Chain.Offered == "")
}

func (s *state) goOnWithoutUnsealed(cause error) Record {
	s.log(Warning, "the sector goes on without an unsealed copy, so reading it will take an unsealing", "error", cause)
	next := *s.record
	next.Custody.WithoutUnsealed, next.Step = true, next.nextStep()
	next.setLocations(unsealed)
	return next
}

// IsWritingUnsealed reports whether the unsealed file, if there is one, may lack some of the pieces.
func (r *Record) IsWritingUnsealed() bool { return r.InFlow() && r.step().streams() }

// IsRebuilding reports whether the sector's replica is being made again.
func (r *Record) IsRebuilding() bool { return r.Custody.Rebuild != nil }

// IsStored reports whether the sector has been sealed, whatever is being done to it now.
func (r *Record) IsStored() bool { return r.Step == StepSealed || r.Stored != noFiles }

// HasBegunPC1 reports whether a sector that is being sealed for the chain has its PC1 running or behind it.
func (v *View) HasBegunPC1() bool {
	return v.IsPast(StepChainPreCommit1) || (v.Step == StepChainPreCommit1 && v.Activity != nil && v.Activity.Running)
}
