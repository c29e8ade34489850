package packing

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

// A Piece waits for a sector. Its size is a power of two, and no more than a sector's.
type Piece struct {
	// ID grows with the time of its arrival.
	ID    int64
	Size  abi.PaddedPieceSize
	Terms Terms
	Added time.Time
	// Hurry has it start without waiting for others.
	Hurry bool
}

// Rules are the same for all pieces.
type Rules struct {
	SectorSize abi.SectorSize
	MaxPieces  int
	// Wait is how long a piece waits for others to fill its sector.
	Wait time.Duration
	// SealTime is how long a sector takes from its start to its proof on chain.
	SealTime abi.ChainEpoch
}

// IsUrgent reports whether a deadline leaves time for less than two tries at sealing.
func (r Rules) IsUrgent(terms Terms, height abi.ChainEpoch) bool {
	return terms.IsWithin(height, 2*r.SealTime)
}

// IsDue reports whether a piece's sector starts even if it is not full.
func (r Rules) IsDue(p Piece, now time.Time, height abi.ChainEpoch) bool {
	return p.Hurry || now.Sub(p.Added) >= r.Wait || r.IsUrgent(p.Terms, height)
}

// A Sector has its pieces with the largest first, so that each is aligned and no gap comes between them.
type Sector struct {
	Pieces []Piece
	// Deadline is the soonest of theirs, or zero.
	Deadline abi.ChainEpoch

	free   abi.PaddedPieceSize
	oldest int64
}

// Plan packs all of the pieces, which it reorders, and returns the sectors that are to start now, the most urgent first.
func (r Rules) Plan(pieces []Piece, now time.Time, height abi.ChainEpoch) (start []Sector) {
	for _, group := range groupByEnd(pieces, height) {
		for pool := newPool(group); pool.count > 0; {
			s := r.fill(pool)
			if r.isFull(s) || slices.ContainsFunc(s.Pieces, func(p Piece) bool { return r.IsDue(p, now, height) }) {
				start = append(start, s)
			}
		}
	}
	slices.SortFunc(start, func(a, b Sector) int {
		return cmp.Or(byDeadline(a.Deadline, b.Deadline), cmp.Compare(a.oldest, b.oldest))
	})
	return start
}

// isFull lets a sector that can take no more pieces wait for larger ones, unless little of it is empty.
func (r Rules) isFull(s Sector) bool {
	return s.free == 0 || (len(s.Pieces) == r.MaxPieces && s.free <= abi.PaddedPieceSize(r.SectorSize)/64)
}

func byDeadline(a, b abi.ChainEpoch) int {
	return cmp.Compare(cmp.Or(a, math.MaxInt64), cmp.Or(b, math.MaxInt64))
}

// groupByEnd makes the fewest groups in each of which some end suits every piece. The
// piece that must end first opens a group, and all that can end by then join it.
func groupByEnd(pieces []Piece, height abi.ChainEpoch) (groups [][]Piece) {
	latestOf := func(p Piece) abi.ChainEpoch {
		_, latest := p.Terms.Ends(height)
		return latest
	}
	slices.SortFunc(pieces, func(a, b Piece) int { return cmp.Compare(latestOf(a), latestOf(b)) })
	var ends []abi.ChainEpoch
	for _, p := range pieces {
		earliest, latest := p.Terms.Ends(height)
		at, _ := slices.BinarySearch(ends, earliest)
		if at == len(ends) {
			ends, groups = append(ends, latest), append(groups, nil)
		}
		groups[at] = append(groups[at], p)
	}
	return groups
}

// A pool has a queue for each size, by the size's logarithm, with the most urgent piece first.
type pool struct {
	queues [64][]Piece
	count  int
}

func newPool(pieces []Piece) *pool {
	slices.SortFunc(pieces, func(a, b Piece) int {
		return cmp.Or(byDeadline(a.Terms.Deadline, b.Terms.Deadline), cmp.Compare(a.ID, b.ID))
	})
	p := &pool{count: len(pieces)}
	for _, piece := range pieces {
		class := classOf(piece.Size)
		p.queues[class] = append(p.queues[class], piece)
	}
	return p
}

func classOf(size abi.PaddedPieceSize) int { return bits.Len64(uint64(size)) - 1 }

// fill takes the largest pieces that fit. Each size divides all larger ones, so that leaves no room in any
// sector but the last. Only the limit on their number can: many tiny pieces would each get a sector that is
// nearly empty. So those go in first, and leave places for one larger piece of each size.
func (r Rules) fill(from *pool) Sector {
	s := Sector{free: abi.PaddedPieceSize(r.SectorSize), oldest: math.MaxInt64}
	largest := classOf(s.free)
	firstAmple := max(0, largest-classOf(abi.PaddedPieceSize(r.MaxPieces)))
	var tiny int
	for _, queue := range from.queues[:firstAmple] {
		tiny += len(queue)
	}
	if places := r.MaxPieces - largest; tiny > places {
		for class := range firstAmple {
			s.take(from, class, places)
		}
	}
	for class := largest; class >= 0; class-- {
		s.take(from, class, r.MaxPieces)
	}
	slices.SortStableFunc(s.Pieces, func(a, b Piece) int { return cmp.Compare(b.Size, a.Size) })
	return s
}

// take adds pieces of one size while they fit, and the sector has fewer than limit.
func (s *Sector) take(from *pool, class, limit int) {
	for queue := &from.queues[class]; len(*queue) > 0 && len(s.Pieces) < limit && (*queue)[0].Size <= s.free; *queue = (*queue)[1:] {
		p := (*queue)[0]
		s.Pieces, s.free = append(s.Pieces, p), s.free-p.Size
		s.Deadline, s.oldest = sooner(s.Deadline, p.Terms.Deadline), min(s.oldest, p.ID)
		from.count--
	}
}
