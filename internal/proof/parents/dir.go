package parents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/hardware"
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

// PathOf names a graph's file, which may be missing or damaged. Only Open checks it.
func (d Dir) PathOf(g Graph) string { return d.path(g.fileName()) }

// FileSize is what the cache takes for each proof type of a sector size.
func FileSize(size abi.SectorSize) int64 { return int64(size) / nodeSize * entrySize }

// Problem is empty unless a PC1 of a sector size would find no file here, and be
// unable to make one. Any proof type's file of that size counts.
func (d Dir) Problem(size abi.SectorSize) string {
	return d.problem(filePrefix+"*"+fileSuffix, FileSize(size))
}

// ProblemFor is Problem for one proof type.
func (d Dir) ProblemFor(proof abi.RegisteredSealProof) string {
	g, err := GraphOf(proof)
	if err != nil {
		return "" // which is the task's fault, and not the box's
	}
	return d.problem(g.fileName(), g.fileSize())
}

func (d Dir) problem(pattern string, need int64) string {
	if need == 0 || slices.Contains(d.sizes(pattern), need) {
		return ""
	}
	dir := hardware.NearestExisting(string(d))
	if err := unix.Access(dir, unix.W_OK); errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		return fmt.Sprintf("the parent cache cannot be made in %s (%v): let this user write there, or set %s to another directory", d, err, Variable)
	}
	// What cannot be measured is left to the PC1, whose error names the cause.
	_, free, err := hardware.FreeDisk(dir)
	for _, size := range d.sizes(filePrefix + "*" + partialSuffix) {
		free += size // it is either finished or deleted
	}
	if err != nil || free >= need {
		return ""
	}
	return fmt.Sprintf("the parent cache needs %s in %s, which has %s free: make room, or set %s to another directory",
		units.Bytes(need), d, units.Bytes(free), Variable)
}

// sizes has those of the files that match a pattern.
func (d Dir) sizes(pattern string) (sizes []int64) {
	names, _ := fs.Glob(os.DirFS(string(d)), pattern) // fails only for a bad pattern
	for _, name := range names {
		if info, err := os.Stat(d.path(name)); err == nil {
			sizes = append(sizes, info.Size())
		}
	}
	return sizes
}
