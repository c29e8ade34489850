package parents

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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

// Derived is a file that a PC1 needs beside the graph's own. See File.Derive.
type Derived struct {
	Suffix string
	// Size is the most that it takes.
	Size int64
}

// Footprint is FileSize with some derived files.
func Footprint(size abi.SectorSize, derived ...Derived) int64 {
	bytes := FileSize(size)
	for _, file := range derived {
		bytes += file.Size
	}
	return bytes
}

// Problem is empty unless a PC1 of a sector size would lack a file here, and be
// unable to make it. Any proof type's files of that size count.
func (d Dir) Problem(size abi.SectorSize, derived ...Derived) string {
	return d.problem(filePrefix+"*"+fileSuffix, size, derived)
}

// ProblemFor is Problem for one proof type.
func (d Dir) ProblemFor(proof abi.RegisteredSealProof, derived ...Derived) string {
	g, err := GraphOf(proof)
	if err != nil {
		return "" // which is the task's fault, and not the box's
	}
	return d.problem(g.fileName(), abi.SectorSize(g.nodes*nodeSize), derived)
}

func (d Dir) problem(pattern string, size abi.SectorSize, derived []Derived) string {
	need := Footprint(size, derived...)
	for name, bytes := range d.sizes(pattern) {
		if bytes == FileSize(size) {
			need = min(need, d.lacks(name, derived))
		}
	}
	if size == 0 || need == 0 {
		return ""
	}
	dir := hardware.NearestExisting(string(d))
	if err := unix.Access(dir, unix.W_OK); errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		return fmt.Sprintf("the parent cache cannot be made in %s (%v): let this user write there, or set %s to another directory", d, err, Variable)
	}
	// What cannot be measured is left to the PC1, whose error names the cause.
	_, free, err := hardware.FreeDisk(dir)
	for _, bytes := range d.sizes(filePrefix + "*" + partialSuffix) {
		free += bytes // it is either finished or deleted
	}
	if err != nil || free >= need {
		return ""
	}
	return fmt.Sprintf("the parent cache needs %s in %s, which has %s free: make room, or set %s to another directory",
		units.Bytes(need), d, units.Bytes(free), Variable)
}

// lacks adds up the derived files that a graph's file does not have beside it.
func (d Dir) lacks(graph string, derived []Derived) (bytes int64) {
	for _, file := range derived {
		if _, err := os.Stat(d.path(graph + file.Suffix)); err != nil {
			bytes += file.Size
		}
	}
	return bytes
}

// sizes has those of the files that match a pattern, by name.
func (d Dir) sizes(pattern string) map[string]int64 {
	sizes := map[string]int64{}
	names, _ := fs.Glob(os.DirFS(string(d)), pattern) // fails only for a bad pattern
	for _, name := range names {
		if info, err := os.Stat(d.path(name)); err == nil {
			sizes[name] = info.Size()
		}
	}
	return sizes
}
