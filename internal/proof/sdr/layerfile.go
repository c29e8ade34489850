package sdr

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// directAlignment suits the direct I/O of every disk.
const directAlignment = 4096

// LayerName is that of a layer's file in a sector's cache. Layers count from 1.
func LayerName(layer int) string { return fmt.Sprintf("sc-02-data-layer-%d.dat", layer) }

// partialName is the library's too, for a layer that is being made.
func partialName(layer int) string { return fmt.Sprintf("sc-02-data-layer-%d..tmp", layer) }

// bypassCache turns on direct I/O, so that layers do not push the graph and the plan out of
// the page cache. A file system that lacks it refuses, and its files then go through the cache.
func (s shape) bypassCache(file *os.File) {
	if s.chunkSize()%directAlignment == 0 {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	}
}

// createAnew makes a file of zeros. It never writes to an inode that an earlier process may have open.
func createAnew(path string, size int64) (*os.File, error) {
	if err := removeIfThere(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// createReserved also takes the file's room, where the file system can. That keeps it in one piece.
func createReserved(path string, size int64) (*os.File, error) {
	file, err := createAnew(path, size)
	if err != nil {
		return nil, err
	}
	if err := unix.Fallocate(int(file.Fd()), 0, 0, size); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, errors.Join(&os.PathError{Op: "allocate", Path: path, Err: err}, file.Close())
	}
	return file, nil
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func sumText(hash *xxh3.Hasher) string {
	sum := hash.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}

// A layerReader reads a finished layer. The first time through, in order, it compares
// the file's checksum. Labels that are read again are covered by the tally of those used.
type layerReader struct {
	*labeller
	file *os.File
	want string
	// hash covers the chunks before unsummed.
	hash     xxh3.Hasher
	unsummed int
}

func (l *labeller) openLayer(r receipt) (*layerReader, error) {
	file, err := os.Open(filepath.Join(l.dir, LayerName(r.Number)))
	if err != nil {
		return nil, err
	}
	l.bypassCache(file)
	return &layerReader{labeller: l, file: file, want: r.Sum}, nil
}

func (r *layerReader) close() { _ = r.file.Close() }

func (r *layerReader) readChunk(chunk int, labels []label) error {
	began := time.Now()
	_, err := r.file.ReadAt(view[byte](labels), int64(chunk)*r.chunkSize())
	r.reads.note(r.chunkSize(), time.Since(began))
	if errors.Is(err, io.EOF) {
		return failedCheck("%s has been cut short", r.file.Name())
	}
	if err != nil || chunk != r.unsummed {
		return err
	}
	defer r.checks.start().stop()
	_, _ = r.hash.Write(view[byte](labels)) // never fails
	r.unsummed++
	if r.unsummed == r.chunks() && sumText(&r.hash) != r.want {
		return failedCheck("%s does not read back as it was written", r.file.Name())
	}
	return nil
}

// readWhole reads each chunk to the place that is given for it.
func (r *layerReader) readWhole(ctx context.Context, place func(chunk int) []label) error {
	for chunk := range r.chunks() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.readChunk(chunk, place(chunk)); err != nil {
			return err
		}
	}
	return nil
}

// readBack compares a layer's file with its checksum. It overwrites the chunks in memory.
func (l *labeller) readBack(ctx context.Context, r receipt) error {
	reader, err := l.openLayer(r)
	if err != nil {
		return err
	}
	defer reader.close()
	return reader.readWhole(ctx, func(int) []label { return l.arena.span(0, l.chunk) })
}
