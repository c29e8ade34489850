// Package pathchoice says which paths may take a sector's file, and which of those is best.
// The scheduler, the index and the hosts all choose by it, so a host writes where the scheduler expects.
package pathchoice

import (
	"cmp"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// DefaultWeight is that of a path whose operator has chosen none.
const DefaultWeight = 10

// A tier ranks paths whatever their free space. A path gets a file only if none of a higher tier can take it.
type tier int

const (
	weightless tier = iota
	// minerRepo keeps sectors off the database's disk, unless the operator has raised the repo's weight.
	minerRepo
	// crowded keeps stored sectors from taking the room in which a path seals.
	crowded
	ordinary
)

// A Level is the part of a path's rank that does not depend on its free space.
type Level struct {
	tier   tier
	weight uint64
}

// A Rank is how good a path is for a new file.
type Rank struct {
	Level
	free int64
}

// RankOf ranks a path that has so many bytes free.
func RankOf(weight uint64, isMinerRepo bool, free int64) Rank {
	rank := Rank{Level{ordinary, weight}, free}
	switch {
	case weight == 0:
		rank.tier = weightless
	case isMinerRepo && weight <= DefaultWeight:
		rank.tier = minerRepo
	}
	return rank
}

// ForStoring is the rank of a path as the place for a sealed sector. A path that also seals
// comes after the others if one more stored sector would leave it no room to seal the next.
func (r Rank) ForStoring(canSeal bool, size abi.SectorSize) Rank {
	const files = storiface.FTUnsealed | storiface.FTSealed | storiface.FTCache
	if canSeal && r.tier == ordinary && r.free < files.Space(size, storiface.PathSealing)+files.Space(size, storiface.PathStorage) {
		r.tier = crowded
	}
	return r
}

func (r Rank) score() float64 { return float64(r.weight) * float64(r.free) }

// Compare orders the paths of one box, the best last: by weight times free space, as Lotus does.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.tier, other.tier), cmp.Compare(r.score(), other.score()), cmp.Compare(r.free, other.free))
}

// MayOutrank reports whether a path of this level outranks one of the other, given enough free space.
func (l Level) MayOutrank(other Level) bool { return l != other && l.tier >= other.tier }

// Outranks reports whether a path is to get a file before one of another box, whatever the transfer costs. Paths of
// equal weight never outrank each other: the emptiest would get every file, and the others' links would be idle.
func (r Rank) Outranks(other Rank) bool { return r.MayOutrank(other.Level) && r.Compare(other) > 0 }

// DrawsFrom reports whether a file that was sealed on the other path is to leave it for this
// one. More free space alone is no reason to copy a file that may stay where it is.
func (r Rank) DrawsFrom(other Rank) bool {
	return r.Outranks(other) && (r.tier > other.tier || r.weight > other.weight)
}

// Replicas are the files that a PoSt reads. Each has a cache.
const Replicas = storiface.FTSealed | storiface.FTUpdate

// Partners gives the cache of each replica among some files, and the replica of each cache.
// A PoSt reads a replica and its cache on one box, so they are stored together.
func Partners(files storiface.SectorFileType) (partners storiface.SectorFileType) {
	for _, pair := range [...][2]storiface.SectorFileType{{storiface.FTSealed, storiface.FTCache}, {storiface.FTUpdate, storiface.FTUpdateCache}} {
		if files.Has(pair[0]) {
			partners |= pair[1]
		}
		if files.Has(pair[1]) {
			partners |= pair[0]
		}
	}
	return partners
}
