//go:build ffi

package ffi

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/storiface"
)

// The two kinds of replica, each with its cache.
const (
	sealedFiles = storiface.FTSealed | storiface.FTCache
	updateFiles = storiface.FTUpdate | storiface.FTUpdateCache
)

const nodeSize = 32

// blame makes err the fault of some of the sector's files, unless it is this
// machine's: making a file again can take hours, and would not help then.
func blame(types storiface.SectorFileType, err error) error {
	if err == nil || isMachineFault(err) {
		return err
	}
	return &DamageError{Types: types, Err: err}
}

func isMachineFault(err error) bool {
	return IsNoSpace(err) || hasErrno(err, syscall.ENOMEM, syscall.EAGAIN, syscall.EMFILE, syscall.ENFILE,
		syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ESTALE, syscall.ENOTCONN, syscall.ETIMEDOUT)
}

// diagnose explains a failure of the library, whose own words rarely name a
// file, by the damage that inspect finds. It may read whole files.
func diagnose(err error, inspect func() error) error {
	if err == nil || isMachineFault(err) {
		return err
	}
	if damage, ok := errors.AsType[*DamageError](inspect()); ok {
		return damage
	}
	return err
}

func sizeOf(fileType storiface.SectorFileType, path string) (int64, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, blame(fileType, fmt.Errorf("the sector has no %s file %s", fileType, path))
	}
	if err != nil {
		return 0, blame(fileType, err)
	}
	return info.Size(), nil
}

// checkSize keeps a short file from the library, which would map it and crash.
func checkSize(fileType storiface.SectorFileType, path string, want int64) error {
	size, err := sizeOf(fileType, path)
	if err == nil && size != want {
		return blame(fileType, fmt.Errorf("%s has %d bytes instead of %d", path, size, want))
	}
	return err
}

// checkLayers requires what PreCommit1 leaves in the cache.
func checkLayers(cache string, size abi.SectorSize) error {
	if err := checkSize(storiface.FTCache, filepath.Join(cache, treeDFile), 2*int64(size)-nodeSize); err != nil {
		return err
	}
	for _, name := range layerFiles(size) {
		if err := checkSize(storiface.FTCache, filepath.Join(cache, name), int64(size)); err != nil {
			return err
		}
	}
	return nil
}

// checkCache requires the files that a cache keeps for good.
func checkCache(fileType storiface.SectorFileType, cache string, size abi.SectorSize) error {
	if err := checkSize(fileType, filepath.Join(cache, rootsFile), 2*nodeSize); err != nil {
		return err
	}
	for _, name := range treeRFiles(size) {
		path := filepath.Join(cache, name)
		length, err := sizeOf(fileType, path)
		if err != nil {
			return err
		}
		if length == 0 || length%nodeSize != 0 {
			return blame(fileType, fmt.Errorf("%s is cut short, at %d bytes", path, length))
		}
	}
	return nil
}

// checkReplica requires a replica of either kind, and its cache. If commR is
// defined they must be the ones that it commits to, which the library takes on trust.
func checkReplica(types storiface.SectorFileType, replica, cache string, size abi.SectorSize, commR cid.Cid) error {
	replicaType, cacheType := types.Each()[0], types.Each()[1]
	if err := checkSize(replicaType, replica, int64(size)); err != nil {
		return err
	}
	if err := checkCache(cacheType, cache, size); err != nil || !commR.Defined() {
		return err
	}
	found, err := readCommR(cache)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil
	case err == nil && found != commR:
		err = fmt.Errorf("%s belongs to another replica: its CommR is %s instead of %s", cache, found, commR)
	}
	return blame(cacheType, err)
}

func readCommR(cache string) (cid.Cid, error) {
	path := filepath.Join(cache, rootsFile)
	roots, err := os.ReadFile(path)
	if err != nil {
		return cid.Undef, err
	}
	if len(roots) != 2*nodeSize {
		return cid.Undef, fmt.Errorf("%s has %d bytes instead of %d", path, len(roots), 2*nodeSize)
	}
	commR, err := hashRoots([2 * nodeSize]byte(roots))
	if err != nil {
		return cid.Undef, fmt.Errorf("%s: %w", path, err)
	}
	return commcid.ReplicaCommitmentV1ToCID(commR[:])
}

// checkData hashes the padded data at the start of a file. Missing bytes count as zeros.
func checkData(path string, size abi.SectorSize, commD cid.Cid) error {
	return readNodes(path, size, func(nodes io.Reader) error {
		return checkCommD(piece.Unpad(nodes), size, commD)
	})
}

func checkCommD(unpadded io.Reader, size abi.SectorSize, commD cid.Cid) error {
	found, err := piece.Commit(unpadded, abi.PaddedPieceSize(size).Unpadded())
	if err == nil && found.PieceCID != commD {
		return fmt.Errorf("the data hashes to %s instead of the sector's CommD %s", found.PieceCID, commD)
	}
	return err
}

// checkLabels finds the damage to a layer that makes the library fail.
func checkLabels(cache string, size abi.SectorSize) error {
	for _, name := range layerFiles(size) {
		err := readNodes(filepath.Join(cache, name), size, func(nodes io.Reader) error {
			_, err := io.Copy(io.Discard, nodes)
			return err
		})
		if err != nil {
			return blame(storiface.FTCache, err)
		}
	}
	return nil
}

func readNodes(path string, size abi.SectorSize, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := read(&nodeReader{from: io.LimitReader(io.MultiReader(file, piece.Zeros(int64(size))), int64(size))}); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// nodeReader fails at a node that has one of its top two bits set, as no data and no label does.
type nodeReader struct {
	from   io.Reader
	offset int64
}

func (r *nodeReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	for last := nodeSize - 1 - int(r.offset%nodeSize); last < n; last += nodeSize {
		if p[last]&0xc0 != 0 {
			return 0, fmt.Errorf("byte %d is damaged", r.offset+int64(last))
		}
	}
	r.offset += int64(n)
	return n, err
}
