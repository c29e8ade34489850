package parents

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/hardware"
	"github.com/sealyard/sealyard/internal/units"
)

// Variable names the directory, for us and for the library.
const Variable = "FIL_PROOFS_PARENT_CACHE"

const (
	filePrefix = "v28-sdr-parent-"
	fileSuffix = ".cache"
	// partialSuffix follows the name of a file that is being made, and
	// digestSuffix that of the note of a digest that nobody has published.
	partialSuffix = ".partial"
	digestSuffix  = ".sha256"
	// lockName is held by whoever makes a file.
	lockName = "sealyard.lock"
)

// A Dir is the directory of the parent cache.
type Dir string

// DefaultDir is the one that the library uses under this process's environment.
func DefaultDir() Dir {
	// The library joins these two without a separator.
	fallback := cmp.Or(os.Getenv("FIL_PROOFS_CACHE_DIR"), "/var/tmp/") + "filecoin-parents"
	return Dir(cmp.Or(os.Getenv(Variable), fallback))
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// FileSize is what the cache takes for each proof type of a sector size.
func FileSize(size abi.SectorSize) int64 { return int64(size) / nodeSize * entrySize }

// LacksRoom is empty unless the first PC1 of a sector size would find the disk too full.
func (d Dir) LacksRoom(size abi.SectorSize) string {
	need := d.roomNeeded(size)
	// What cannot be measured is left to the PC1, whose error names the cause.
	if _, free, err := hardware.FreeDisk(hardware.NearestExisting(string(d))); err == nil && free < need {
		return fmt.Sprintf("the parent cache needs %s in %s, which has %s free: make room, or set %s to another directory",
			units.Bytes(need), d, units.Bytes(free), Variable)
	}
	return ""
}

// roomNeeded is zero if a proof type of the size has its file.
func (d Dir) roomNeeded(size abi.SectorSize) int64 {
	need := FileSize(size)
	names, _ := fs.Glob(os.DirFS(string(d)), filePrefix+"*") // fails only for a bad pattern
	for _, name := range names {
		info, err := os.Stat(d.path(name))
		switch {
		case err != nil:
		case strings.HasSuffix(name, fileSuffix) && info.Size() == FileSize(size):
			return 0
		case strings.HasSuffix(name, partialSuffix): // it is either finished or deleted
			need -= info.Size()
		}
	}
	return max(need, 0)
}
