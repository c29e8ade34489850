// Package sectorfile has what the miner's index and the hosts must agree on: how a
// sector's file is named, how files are locked, and which paths are valid and best.
package sectorfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// StagingDir is inside each type's directory, and Lotus ignores it. It has partial copies, fences, signatures and the trash.
const StagingDir = "fetching"

// An ID names one of a sector's files, wherever its copies are.
type ID struct {
	Sector abi.SectorID
	Type   storiface.SectorFileType
}

// String is the file's name within a path, such as sealed/s-t01000-1.
func (f ID) String() string {
	return f.Type.String() + "/" + storiface.SectorName(f.Sector)
}

// In gives the file's name on the path at dir.
func (f ID) In(dir string) string { return filepath.Join(dir, f.String()) }

// URL gives the file's address under a host's /remote route.
func (f ID) URL(base string) string { return strings.TrimSuffix(base, "/") + "/" + f.String() }

// IsDir reports whether the file is a cache, and so a directory.
func (f ID) IsDir() bool { return f.Type.Has(storiface.FTCache | storiface.FTUpdateCache) }

// StagedIn names a download SECTOR.SOURCE.OWNER. The owner keeps apart the hosts that share a mount.
func (f ID) StagedIn(dir string, source storiface.PathID, owner string) string {
	return filepath.Join(dir, f.Type.String(), StagingDir, storiface.SectorName(f.Sector)+"."+string(source)+"."+owner)
}

// CompareSectors orders sectors by miner, and then by number.
func CompareSectors(a, b abi.SectorID) int {
	return cmp.Or(cmp.Compare(a.Miner, b.Miner), cmp.Compare(a.Number, b.Number))
}

// CheckTypes refuses a set with a bit that is no file type.
func CheckTypes(types storiface.SectorFileType) error {
	if types&^storiface.FTAll != 0 {
		return fmt.Errorf("%d is not a set of sector file types", int(types))
	}
	return nil
}

// CheckOneType refuses anything but a single file type.
func CheckOneType(fileType storiface.SectorFileType) error {
	if CheckTypes(fileType) != nil || len(fileType.Each()) != 1 {
		return fmt.Errorf("%d is not a single sector file type", int(fileType))
	}
	return nil
}
