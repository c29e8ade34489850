package sdr

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/filecoin-project/go-state-types/abi"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
	"github.com/sealyard/sealyard/internal/proof/piece"
)

// TreeDName is that of the tree over a sector's data, in its cache.
const TreeDName = sectorfile.TreeDName

const (
	// subtreeSize is the data that one thread hashes at a time.
	subtreeSize = 1 << 20
	// treeThreads are enough for any disk.
	treeThreads = 8
)

// A treeWriter is one run of WriteTreeD. The file has the data, then each row above it, and last the root.
type treeWriter struct {
	size, subtree          int64
	unsealed, sealed, tree *os.File
	// zeroRows are the rows above a subtree of zeros, and roots the roots of all subtrees.
	zeroRows [][]byte
	roots    []byte
}

// WriteTreeD copies a sector's padded data to the sealed file, writes tree-d into the cache, and
// returns its root. Data that is missing from the end counts as zeros. Zeros are neither hashed nor written.
// A sector that has nothing else gets its tree from sharedTree: see [emptytree.Tree.Place].
func WriteTreeD(ctx context.Context, size abi.SectorSize, unsealed, sealed, cache, sharedTree string) (root [32]byte, err error) {
	w := &treeWriter{size: int64(size), subtree: min(int64(size), subtreeSize)}
	if w.unsealed, err = os.Open(unsealed); err != nil {
		return root, err
	}
	defer func() { _ = w.unsealed.Close() }()
	if w.sealed, err = createAnew(sealed, w.size); err != nil {
		return root, err
	}
	defer func() { err = errors.Join(err, closeUncached(w.sealed)) }()
	if err := sectorfile.ReserveZeros(w.sealed, 0, w.size); err != nil {
		return root, err
	}
	switch empty, err := osfile.StartsWithZeros(ctx, w.unsealed, w.size); {
	case err != nil:
		return root, err
	case empty:
		tree := emptytree.Of(size)
		return tree.Root(), tree.Place(ctx, cache, sharedTree)
	}
	if w.tree, err = createAnew(filepath.Join(cache, TreeDName), 2*w.size-labelSize); err != nil {
		return root, err
	}
	defer func() { err = errors.Join(err, closeUncached(w.tree)) }()

	if err := w.writeSubtrees(ctx); err != nil {
		return root, err
	}
	top, err := w.writeRowsAbove(w.roots, 0, int64(len(w.roots)))
	if err != nil {
		return root, err
	}
	return [32]byte(top), nil
}

// closeUncached leaves the page cache to the graph: nothing reads the file again for hours.
func closeUncached(file *os.File) error {
	err := file.Sync()
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	return errors.Join(err, file.Close())
}

func (w *treeWriter) writeSubtrees(ctx context.Context) error {
	for row := make([]byte, w.subtree); len(row) > labelSize; {
		row = piece.Parents(row)
		w.zeroRows = append(w.zeroRows, bytes.Clone(row))
	}
	count := w.size / w.subtree
	w.roots = make([]byte, count*labelSize)

	var taken atomic.Int64
	threads, ctx := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), treeThreads) {
		threads.Go(func() error {
			data := make([]byte, w.subtree)
			for index := taken.Add(1) - 1; index < count && ctx.Err() == nil; index = taken.Add(1) - 1 {
				root, err := w.writeSubtree(index, data)
				if err != nil {
					return err
				}
				copy(w.roots[index*labelSize:], root)
			}
			return ctx.Err()
		})
	}
	return threads.Wait()
}

func (w *treeWriter) writeSubtree(index int64, data []byte) (root []byte, err error) {
	read, err := w.unsealed.ReadAt(data, index*w.subtree)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	clear(data[read:])
	if osfile.AllZeros(data) {
		for _, root = range w.zeroRows {
			if err := w.writeRow(root, index, w.size/w.subtree*int64(len(root))); err != nil {
				return nil, err
			}
		}
		return root, nil
	}
	if _, err := w.sealed.WriteAt(data, index*w.subtree); err != nil {
		return nil, err
	}
	if err := w.writeRow(data, index, w.size); err != nil {
		return nil, err
	}
	return w.writeRowsAbove(data, index, w.size)
}

// writeRowsAbove reduces one of the equal parts of a row to its root, and writes each row on the way.
func (w *treeWriter) writeRowsAbove(part []byte, index, rowSize int64) (root []byte, err error) {
	for len(part) > labelSize {
		part, rowSize = piece.Parents(part), rowSize/2
		if err := w.writeRow(part, index, rowSize); err != nil {
			return nil, err
		}
	}
	return part, nil
}

// writeRow writes one of the equal parts of a row. That row and those above it take twice its size.
func (w *treeWriter) writeRow(part []byte, index, rowSize int64) error {
	_, err := w.tree.WriteAt(part, 2*(w.size-rowSize)+index*int64(len(part)))
	return err
}
