package storiface

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

// A PathID identifies a storage directory. Hosts that share a mount share its ID.
type PathID string

// PathType is what a path is used for.
type PathType string

// The kinds of path.
const (
	PathSealing PathType = "sealing"
	PathStorage PathType = "storage"
)

// AcquireMode says whether a fetch leaves its source in place.
type AcquireMode string

// The ways to fetch.
const (
	AcquireMove AcquireMode = "move"
	AcquireCopy AcquireMode = "copy"
)

// PathConfig is a path's sectorstore.json. An empty allow list allows
// everything, and a deny list wins over it.
type PathConfig struct {
	ID PathID
	// Weight ranks paths for new files, multiplied by their free space. A path of weight 0 is the last resort.
	Weight   uint64
	CanSeal  bool
	CanStore bool
	// MaxStorage, unless zero, caps the bytes of sector files on the path.
	MaxStorage uint64
	Groups     []string
	// AllowTo names the groups that may fetch from this path.
	AllowTo     []string
	AllowTypes  []string
	DenyTypes   []string
	AllowMiners []string
	DenyMiners  []string
}

// Serves reports whether the path is of that kind.
func (p PathConfig) Serves(kind PathType) bool {
	return kind == PathSealing && p.CanSeal || kind == PathStorage && p.CanStore
}

// Allows reports whether the path's filters admit all these files of that miner.
func (p PathConfig) Allows(types SectorFileType, miner abi.ActorID) bool {
	for _, file := range types.Each() {
		if !passes(p.AllowTypes, p.DenyTypes, func(name string) bool { return strings.EqualFold(name, file.String()) }) {
			return false
		}
	}
	id := strconv.FormatUint(uint64(miner), 10)
	return passes(p.AllowMiners, p.DenyMiners, func(address string) bool {
		return strings.EqualFold(address, "f0"+id) || strings.EqualFold(address, "t0"+id)
	})
}

func passes(allow, deny []string, matches func(string) bool) bool {
	return (len(allow) == 0 || slices.ContainsFunc(allow, matches)) && !slices.ContainsFunc(deny, matches)
}

// SendsTo reports whether files on this path may be fetched to the other.
func (p PathConfig) SendsTo(other PathConfig) bool {
	return passes(p.AllowTo, nil, func(group string) bool { return slices.Contains(other.Groups, group) })
}

// StorageInfo is a path as the index knows it.
type StorageInfo struct {
	PathConfig
	// URLs are the /remote routes that serve it.
	URLs []string
}

// StoragePath is a path as the worker that has it mounted knows it.
type StoragePath struct {
	ID        PathID
	Weight    uint64
	LocalPath string
	CanSeal   bool
	CanStore  bool
}

// FsStat is the space on a path, in bytes.
type FsStat struct {
	Capacity int64
	// Available is what new work may use: FSAvailable, or what is left under
	// Max if that is less, without Reserved.
	Available int64
	// FSAvailable includes the trash and what cut transfers have left, which give way to new work.
	FSAvailable int64
	// Reserved is what running tasks have yet to write, and what PC2 will add to the replicas that wait for it.
	Reserved int64
	// Max and Used are set only on a path with a MaxStorage.
	Max  int64
	Used int64
	// Filesystem, an extension, is the same for all paths that draw on one pool
	// of free space. It is empty if that is not known.
	Filesystem string `json:",omitempty"`
	// Trash, an extension, is what the path's trash holds. It counts as available, and not as used.
	Trash int64 `json:",omitempty"`
	// Unscanned, an extension, is set until the path's host has declared all of its files.
	Unscanned bool `json:",omitempty"`
	// SharedWith, an extension, has the IDs of other paths that use a directory of this one's, joined by dots.
	SharedWith string `json:",omitempty"`
	// Unwritable, an extension, says why a path that can be read takes no new files. Available is then zero.
	Unwritable string `json:",omitempty"`
	// MinerRepo, an extension, marks the miner's own repo, which gets a sector only after the other long-term paths.
	MinerRepo bool `json:",omitempty"`
}

// A TrashedFile is a sector's file that was deleted from a long-term path, and can still be restored.
type TrashedFile struct {
	Path   PathID
	Sector abi.SectorID
	Type   SectorFileType
	Bytes  int64
	// Deleted is by the clock of the path's host, and tells apart two copies of one file.
	Deleted time.Time
}

// HealthReport is a path's heartbeat. A path with Err set gets no new files.
type HealthReport struct {
	Stat FsStat
	Err  string
	// Reservations, an extension, is nil unless the host also reports whenever a task takes or frees room.
	Reservations *Reservations `json:",omitempty"`
}

// Reservations says whose room a report has taken off Available already.
type Reservations struct {
	Sectors []SectorReservation `json:",omitempty"`
}

// A SectorReservation is the room of the files that are being written for one sector, with what is written so far.
type SectorReservation struct {
	Sector abi.SectorID
	Bytes  int64
}

// SectorStorageInfo is a path that holds, or could fetch, some of a sector's files.
type SectorStorageInfo struct {
	ID PathID
	// URLs are those of the file itself, and so usable only if one type was asked for.
	URLs     []string
	BaseURLs []string
	Weight   uint64
	CanSeal  bool
	CanStore bool
	// Primary marks the copy that counts, where there are several.
	Primary     bool
	AllowTypes  []string
	DenyTypes   []string
	AllowMiners []string
	DenyMiners  []string
}

// Decl says which of a sector's files a path holds.
type Decl struct {
	abi.SectorID
	SectorFileType SectorFileType
}

// SectorLock counts the holders of each of a sector's files, by bit position.
type SectorLock struct {
	Sector abi.SectorID
	Write  [FileTypeCount]uint
	Read   [FileTypeCount]uint
}

// SectorLocks lists the sectors that are locked.
type SectorLocks struct {
	Locks []SectorLock
}
