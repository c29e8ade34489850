// Package packing decides which pieces share a sector, and when that sector starts. It does no I/O.
package packing

import (
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
)

// These are the chain's rules, in epochs.
const (
	Day abi.ChainEpoch = 2880
	// ShortestTerm and LongestTerm bound a new sector's life.
	ShortestTerm = 180 * Day
	LongestTerm  = 1278 * Day
	// DefaultTerm is that of a piece with neither a deal nor a term of its own.
	DefaultTerm = 540 * Day
	// slowestProof bounds the time from a hand-over to the proof: a day for the precommit, and then 30 days and the seed's delay.
	slowestProof = 32 * Day
)

// Terms are what a piece asks of its sector. A field that is zero asks nothing.
type Terms struct {
	// Deadline is the epoch before which the sector's proof must be on chain.
	Deadline abi.ChainEpoch `json:",omitempty"`
	// The sector must last until End, and for Duration from its hand-over.
	End      abi.ChainEpoch `json:",omitempty"`
	Duration abi.ChainEpoch `json:",omitempty"`
	// TermMin and TermMax are a verified allocation's bounds on the time from the proof to the sector's end.
	TermMin abi.ChainEpoch `json:",omitempty"`
	TermMax abi.ChainEpoch `json:",omitempty"`
}

// Ends gives the epochs between which the piece's sector may end, if it is handed over at some height. Pieces
// that can share a sector at one height can at every later one, since no earliest end moves faster than the latest ones.
func (t Terms) Ends(height abi.ChainEpoch) (earliest, latest abi.ChainEpoch) {
	// lotus-miner lengthens a sector that would be too short after the slowest proof.
	earliest, latest = max(height+slowestProof+ShortestTerm, t.End, height+t.Duration), height+LongestTerm
	if t.TermMax > 0 {
		latest = min(latest, height+t.TermMax)
		earliest = max(earliest, min(height+slowestProof+t.TermMin, latest))
	}
	return earliest, latest
}

// ProveBy is the epoch before which a sector with this end must be proved for the piece's sake, or zero if any will do.
func (t Terms) ProveBy(end abi.ChainEpoch) abi.ChainEpoch {
	if t.TermMin > 0 {
		return sooner(t.Deadline, end-t.TermMin)
	}
	return t.Deadline
}

// sooner takes zero for never.
func sooner(a, b abi.ChainEpoch) abi.ChainEpoch {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// WithDeadline adds a second deadline, which may be zero.
func (t Terms) WithDeadline(deadline abi.ChainEpoch) Terms {
	t.Deadline = sooner(t.Deadline, deadline)
	return t
}

// IsWithin reports whether the deadline is less than some epochs away.
func (t Terms) IsWithin(height, epochs abi.ChainEpoch) bool {
	return t.Deadline > 0 && t.Deadline-height < epochs
}

// Check says why the terms cannot be met at some height, by a sector that needs more epochs to be proved.
func (t Terms) Check(height, needs abi.ChainEpoch) error {
	earliest, latest := t.Ends(height)
	switch {
	case t.Deadline > 0 && t.Deadline <= height:
		return fmt.Errorf("it had to be on chain by epoch %d, and the chain is at %d", t.Deadline, height)
	case t.IsWithin(height, needs):
		return fmt.Errorf("it must be on chain by epoch %d, in %d epochs, and sealing takes %d (--seal-time)", t.Deadline, t.Deadline-height, needs)
	case t.End > 0 && t.End <= max(height, t.Deadline):
		return fmt.Errorf("its end, epoch %d, is not after its start", t.End)
	case earliest > latest && t.TermMax > 0 && t.TermMax < LongestTerm:
		return fmt.Errorf("its sector would have to last %s, and its allocation allows %s at most", days(earliest-height), days(t.TermMax))
	case earliest > latest || t.TermMin+Day > LongestTerm:
		return fmt.Errorf("its sector would have to last %s, and the chain allows a new one %s at most", days(max(earliest-height, t.TermMin+Day)), days(LongestTerm))
	case t.TermMax > 0 && t.TermMax-t.TermMin < Day:
		return fmt.Errorf("its allocation's shortest and longest terms are %d epochs apart, and the time of a proof cannot be foreseen to less than a day", t.TermMax-t.TermMin)
	}
	return nil
}

func days(epochs abi.ChainEpoch) string { return fmt.Sprintf("%d days", (epochs+Day-1)/Day) }
