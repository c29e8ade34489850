//go:build ffi

package ffi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

// preCommit2Files match what PreCommit2 writes.
var preCommit2Files = []string{"sc-02-data-tree-c*", "sc-02-data-tree-r-last*", "?_aux", "syn-porep-*"}

// rewind puts the files back as PreCommit1 left them, with the sector's data
// in the sealed file. The library encodes in place whatever it finds there,
// so an earlier run or a flipped bit would silently give a wrong CommR.
//
// The leaves of tree-d are a second copy of the data, which is at hand even
// when the unsealed file is on another machine.
func rewind(sector Sector, size abi.SectorSize, commD cid.Cid) error {
	tree := filepath.Join(sector.Cache, treeDFile)
	if !startsWith(tree, sector.Sealed, size) {
		if err := checkData(tree, size, commD); err != nil {
			return blame(storiface.FTCache, err)
		}
		if err := overwrite(sector.Sealed, tree, size); err != nil {
			return fmt.Errorf("restoring the data: %w", err)
		}
	}
	for _, pattern := range preCommit2Files {
		names, _ := fs.Glob(os.DirFS(sector.Cache), pattern) // fails only for a bad pattern
		for _, name := range names {
			if err := os.Remove(filepath.Join(sector.Cache, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// startsWith reports whether the file at prefixPath has size bytes, with which the other begins.
func startsWith(path, prefixPath string, size abi.SectorSize) bool {
	if info, err := os.Stat(prefixPath); err != nil || info.Size() != int64(size) {
		return false
	}
	var files [2]*os.File
	var chunks [2][]byte
	for i, name := range []string{path, prefixPath} {
		file, err := os.Open(name)
		if err != nil {
			return false
		}
		defer func() { _ = file.Close() }()
		files[i], chunks[i] = file, make([]byte, min(size, 1<<20))
	}
	for range int(size) / len(chunks[0]) {
		for i, file := range files {
			if _, err := io.ReadFull(file, chunks[i]); err != nil {
				return false
			}
		}
		if !bytes.Equal(chunks[0], chunks[1]) {
			return false
		}
	}
	return true
}

// overwrite durably copies the first size bytes of source. It writes in place,
// so a target that has these bytes already is whole at every instant.
func overwrite(target, source string, size abi.SectorSize) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if _, err = io.CopyN(to, from, int64(size)); err == nil {
		err = errors.Join(to.Truncate(int64(size)), to.Sync())
	}
	return errors.Join(err, to.Close())
}
