package storiface

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
)

// SectorRef names a sector and the proof that it is sealed under.
type SectorRef struct {
	ID        abi.SectorID
	ProofType abi.RegisteredSealProof
}

// SectorFileType is a set of a sector's files, one bit each.
type SectorFileType int

// The files of a sector. The two caches are directories.
const (
	FTUnsealed SectorFileType = 1 << iota
	FTSealed
	FTCache
	FTUpdate
	FTUpdateCache
	FTPiece

	FTNone SectorFileType = 0
	FTAll                 = FTPiece<<1 - 1
)

// FileTypeCount is the number of bits in FTAll.
const FileTypeCount = 6

// Space is in tenths of a sector.
var fileTraits = [FileTypeCount]struct {
	name            string
	sealing, stored int64
}{
	{"unsealed", 10, 10},
	{"sealed", 10, 10},
	{"cache", 141, 1},
	{"update", 10, 10},
	{"update-cache", 21, 1},
	{"piece", 10, 10},
}

// ParseFileType reads the name of one file type, which is also its directory.
func ParseFileType(name string) (SectorFileType, error) {
	for bit, traits := range fileTraits {
		if traits.name == name {
			return 1 << bit, nil
		}
	}
	return FTNone, fmt.Errorf("%.100q is not a sector file type: use one of %s", name, strings.ReplaceAll(FTAll.String(), "+", ", "))
}

// Has reports whether t includes any of the types in other.
func (t SectorFileType) Has(other SectorFileType) bool { return t&other != 0 }

// Each splits the set into single types, lowest bit first.
func (t SectorFileType) Each() []SectorFileType {
	var types []SectorFileType
	for bit := range FileTypeCount {
		if t.Has(1 << bit) {
			types = append(types, 1<<bit)
		}
	}
	return types
}

// String joins the types' names with "+".
func (t SectorFileType) String() string {
	var names []string
	for bit, traits := range fileTraits {
		if t.Has(1 << bit) {
			names = append(names, traits.name)
		}
	}
	return strings.Join(names, "+")
}

// Space is how many bytes the files take at most, on a path of that kind.
func (t SectorFileType) Space(size abi.SectorSize, kind PathType) int64 {
	var tenths int64
	for bit, traits := range fileTraits {
		switch {
		case !t.Has(1 << bit):
		case kind == PathStorage:
			tenths += traits.stored
		default:
			tenths += traits.sealing
		}
	}
	return tenths * int64(size) / 10
}

// SpaceToFetch is Space for one file that comes from another path. A cache that is copied
// instead of moved is that of a stored sector, which has been trimmed. Lotus does not allow for that.
func (t SectorFileType) SpaceToFetch(size abi.SectorSize, kind PathType, mode AcquireMode) int64 {
	if t == FTCache && mode == AcquireCopy {
		kind = PathStorage
	}
	return t.Space(size, kind)
}

// SectorName is the name of a sector's files. It has t0 on every network.
func SectorName(id abi.SectorID) string {
	return fmt.Sprintf("s-t0%d-%d", id.Miner, id.Number)
}

var sectorNamePattern = regexp.MustCompile(`^s-t0(0|[1-9]\d*)-(0|[1-9]\d*)$`)

// ParseSectorName is the inverse of SectorName.
func ParseSectorName(name string) (abi.SectorID, error) {
	if match := sectorNamePattern.FindStringSubmatch(name); match != nil {
		miner, minerErr := strconv.ParseUint(match[1], 10, 64)
		number, numberErr := strconv.ParseUint(match[2], 10, 64)
		if minerErr == nil && numberErr == nil {
			return abi.SectorID{Miner: abi.ActorID(miner), Number: abi.SectorNumber(number)}, nil
		}
	}
	return abi.SectorID{}, fmt.Errorf("%.100q is not a sector name such as s-t01000-1", name)
}
