//go:build ffi

package proofs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	ffi "github.com/filecoin-project/filecoin-ffi"
	"github.com/filecoin-project/go-state-types/abi"
)

// Files in a sector's cache.
const (
	treeDFile      = "sc-02-data-tree-d.dat"
	firstLayerFile = "sc-02-data-layer-1.dat"
)

// preCommit2Files match what PreCommit2 writes. It starts tree-c before it
// touches the sealed file.
var preCommit2Files = []string{"sc-02-data-tree-c*", "sc-02-data-tree-r-last*", "?_aux", "syn-porep-*"}

// startAfresh empties the cache and the sealed file. The library would reuse
// any layer of the right size, even one made for another ticket.
func startAfresh(sector Sector) error {
	if err := os.RemoveAll(sector.Cache); err != nil {
		return err
	}
	if err := os.MkdirAll(sector.Cache, 0o755); err != nil {
		return err
	}
	return os.WriteFile(sector.Sealed, nil, 0o644)
}

// undoPreCommit2 puts the files back as PreCommit1 left them. The library
// encodes in place, so a second run would encode what is already encoded.
func undoPreCommit2(sector Sector, size abi.SectorSize) error {
	var traces []string
	for _, pattern := range preCommit2Files {
		names, err := fs.Glob(os.DirFS(sector.Cache), pattern)
		if err != nil {
			return err
		}
		traces = append(traces, names...)
	}
	if len(traces) == 0 {
		return nil
	}
	// The traces go last, so that an interrupted restore is done again.
	if err := restoreSealed(sector, int64(size)); err != nil {
		return err
	}
	for _, name := range traces {
		if err := os.Remove(filepath.Join(sector.Cache, name)); err != nil {
			return err
		}
	}
	return nil
}

// restoreSealed copies the sector's data from the leaves of tree-d, which is
// at hand even when the unsealed file is on another machine.
func restoreSealed(sector Sector, size int64) error {
	tree, err := os.Open(filepath.Join(sector.Cache, treeDFile))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no %s: the sector is finalized, or needs PC1 again", sector.Cache, treeDFile)
	}
	if err != nil {
		return err
	}
	defer func() { _ = tree.Close() }()
	sealed, err := os.OpenFile(sector.Sealed, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(sealed, tree, size); err != nil {
		err = fmt.Errorf("copying the data from %s: %w", tree.Name(), err)
	}
	return errors.Join(err, sealed.Sync(), sealed.Close())
}

// Finalize deletes the cache files that only Commit1 needs. It is repeatable.
func Finalize(sector Sector) error {
	cache, err := os.Open(sector.Cache)
	if err != nil {
		return fmt.Errorf("the sector has no cache: %w", err)
	}
	defer func() { _ = cache.Close() }()
	// The library makes a glob of the path, so it gets one free of *, ? and [.
	path := fmt.Sprintf("/proc/self/fd/%d", cache.Fd())
	if err := ffi.ClearCache(path); err != nil {
		return err
	}
	if abi.Synthetic[sector.ProofType] {
		return ffi.ClearSyntheticProofs(path)
	}
	return nil
}
