//go:build ffi

package ffi

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/storiface"
)

// Files in a sector's cache.
const (
	treeDFile     = sectorfile.TreeDName
	rootsFile     = "p_aux"
	syntheticFile = "syn-porep-vanilla-proofs.dat"
)

const smallestProductionSector abi.SectorSize = 32 << 30

func layerFiles(size abi.SectorSize) []string {
	if size < smallestProductionSector {
		return numbered("sc-02-data-layer-%d.dat", 1, 2)
	}
	return numbered("sc-02-data-layer-%d.dat", 1, 11)
}

func treeRFiles(size abi.SectorSize) []string {
	if size < smallestProductionSector {
		return []string{"sc-02-data-tree-r-last.dat"}
	}
	const perTree = 4 << 30
	return numbered("sc-02-data-tree-r-last-%d.dat", 0, int(size/perTree))
}

func numbered(format string, first, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf(format, first+i)
	}
	return names
}

// emptyDir is how every output directory starts. The library would reuse any
// layer or tree of the right size, even one made from other input.
func emptyDir(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.MkdirAll(path, 0o755)
}

func (s Sector) scratchDir() string {
	return filepath.Join(cmp.Or(s.Scratch, os.TempDir()), storiface.SectorName(s.ID))
}

// inScratch lends use a directory, as prepareDir leaves it.
func inScratch(sector Sector, use func(dir string) error) error {
	dir := sector.scratchDir()
	if err := sector.prepareDir(dir); err != nil {
		return err
	}
	return errors.Join(use(dir), os.RemoveAll(dir))
}

// allocate makes a file of zeros for the library to map. In a sparse one, a
// full disk would end the process instead of giving an error.
func allocate(path string, size abi.SectorSize) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = unix.Fallocate(int(file.Fd()), 0, 0, int64(size)); errors.Is(err, errors.ErrUnsupported) {
		err = file.Truncate(int64(size))
	} else if err != nil {
		err = &os.PathError{Op: "allocate", Path: path, Err: err}
	}
	return errors.Join(err, file.Close())
}

// Finalize deletes the cache files that only Commit1 needs. It is repeatable.
func Finalize(sector Sector) error {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return err
	}
	if err := checkCache(storiface.FTCache, sector.Cache, size); err != nil {
		return err
	}
	if abi.Synthetic[sector.ProofType] {
		if err := trim(sector.Cache, ffi.ClearSyntheticProofs); err != nil {
			return err
		}
	}
	return trim(sector.Cache, ffi.ClearCache)
}

// FinalizeUpdate is Finalize for both caches of an updated sector.
func FinalizeUpdate(sector Sector) error {
	size, err := sector.ProofType.SectorSize()
	if err != nil {
		return err
	}
	if err := checkCache(storiface.FTUpdateCache, sector.UpdateCache, size); err != nil {
		return err
	}
	if err := Finalize(sector); err != nil {
		return err
	}
	return trim(sector.UpdateCache, ffi.ClearCache)
}

// trim hands a cache to one of the library's clearing functions. They make a
// glob of the path, so they get one that is free of *, ? and [.
func trim(cache string, clearFiles func(path string) error) error {
	dir, err := os.Open(cache)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	return clearFiles(fmt.Sprintf("/proc/self/fd/%d", dir.Fd()))
}

// syncReplica makes a replica and its cache durable.
func syncReplica(replica, cache string) error {
	entries, err := sectorfile.CacheEntries(cache)
	if err != nil {
		return err
	}
	paths := []string{replica, cache}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(cache, entry))
	}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
