package sectorfile

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// TreeDName is that of the tree over a sector's data, in its cache.
	TreeDName = "sc-02-data-tree-d.dat"
	// RootsName is that of the file in a cache that PC2 writes once its trees are whole.
	RootsName = "p_aux"
	// EmptyTreePrefix begins the names that EmptyTreeIn gives.
	EmptyTreePrefix = "empty-tree-d."

	zerosWriteSize = 1 << 20
)

// EmptyTreeIn names the tree-d that the empty sectors of one size share on the path at dir.
func EmptyTreeIn(dir string, size abi.SectorSize) string {
	return filepath.Join(dir, storiface.FTCache.String(), StagingDir, EmptyTreePrefix+strconv.FormatUint(uint64(size), 10))
}

// ReserveZeros gives a part of a file that has not been written its room on the disk. The proofs
// library writes through a mapping, and crashes at a hole that a full disk cannot fill.
// The zeros are written only where the file system has no other way, as over NFS before 4.2.
func ReserveZeros(file *os.File, offset, length int64) error {
	switch err := unix.Fallocate(int(file.Fd()), 0, offset, length); {
	case err == nil:
		return nil
	case !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, unix.EINTR):
		return &os.PathError{Op: "allocate", Path: file.Name(), Err: err}
	}
	zeros := make([]byte, min(length, zerosWriteSize))
	for end := offset + length; offset < end; offset += zerosWriteSize {
		if _, err := file.WriteAt(zeros[:min(zerosWriteSize, end-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}
