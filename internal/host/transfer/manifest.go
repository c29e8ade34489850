package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
)

const (
	// blockSize is the unit in which files are checksummed and resumed. It is part
	// of the protocol and of stored checksums, and fits a core's cache.
	blockSize  = 512 << 10
	digestSize = 16
)

// A digest is the checksum of one block.
type digest = [digestSize]byte

func digestOf(block []byte) digest { return xxh3.Hash128(block).Bytes() }

// A frame has room for a block and its digest.
type frame = [blockSize + digestSize]byte

var frames = sync.Pool{New: func() any { return new(frame) }}

// A manifest describes one copy of a sector file. Its entries are cut into
// blocks, which are numbered straight through.
type manifest struct {
	// Version changes whenever the copy does.
	Version string
	// Entries are a cache's files in order of name, or one without a name.
	Entries []entry
	// Packs is set by a host that can send its blocks packed.
	Packs bool `json:",omitempty"`
}

type entry struct {
	Name string
	Size int64
}

func (e entry) blocks() int64 { return (e.Size + blockSize - 1) / blockSize }

// manifestOf reads the manifest of the copy at root.
func manifestOf(file sectorfile.ID, root string) (m manifest, err error) {
	names := []string{""}
	if file.IsDir() {
		if names, err = sectorfile.CacheEntries(root); err != nil {
			return m, err
		}
	}
	version := xxh3.New()
	for _, name := range names {
		info, err := os.Stat(filepath.Join(root, name))
		if err != nil {
			return m, err
		}
		if !info.Mode().IsRegular() {
			return m, fmt.Errorf("%s is not a plain file", filepath.Join(root, name))
		}
		inode := info.Sys().(*syscall.Stat_t)
		changed := inode.Ctim.Nano()
		if emptytree.IsShared(info) {
			changed = 0 // or every other sector that comes or goes would cut this one's transfer
		}
		_, _ = fmt.Fprintln(version, name, info.Size(), inode.Ino, inode.Mtim.Nano(), changed) // a hash takes everything
		m.Entries = append(m.Entries, entry{name, info.Size()})
	}
	m.Version = checksum(version)
	return m, nil
}

// check refuses a peer's manifest that would write outside the file, or more than limit bytes.
func (m manifest) check(file sectorfile.ID, limit int64) error {
	if !file.IsDir() && (len(m.Entries) != 1 || m.Entries[0].Name != "") {
		return errors.New("the manifest is not that of a plain file")
	}
	if len(m.Entries) > maxArchiveEntries {
		return fmt.Errorf("the manifest has more than %d entries", maxArchiveEntries)
	}
	room, previous := limit, ""
	for _, e := range m.Entries {
		switch {
		case file.IsDir() && (!isBareName(e.Name) || e.Name <= previous):
			return fmt.Errorf("the manifest's entry %.100q is out of order, or not a bare name", e.Name)
		case e.Size < 0 || e.Size > room:
			return tooLarge(limit)
		}
		room, previous = room-e.Size, e.Name
	}
	return nil
}

func (m manifest) blocks() (count int64) {
	for _, e := range m.Entries {
		count += e.blocks()
	}
	return count
}

// bytesBefore is the size of the first blocks together.
func (m manifest) bytesBefore(block int64) (bytes int64) {
	for _, e := range m.Entries {
		bytes += min(e.Size, max(block, 0)*blockSize)
		block -= e.blocks()
	}
	return bytes
}

func (m manifest) size() int64 { return m.bytesBefore(m.blocks()) }

// ownSize leaves out the files in a cache that are not the sector's.
func (m manifest) ownSize() (bytes int64) {
	for _, e := range m.Entries {
		if isOwn(e.Name) {
			bytes += e.Size
		}
	}
	return bytes
}

// A span is the bytes of one entry that some blocks cover.
type span struct {
	entry
	from, to int64
}

// spans yields the parts of the entries that the blocks from first up to end cover.
func (m manifest) spans(first, end int64) iter.Seq[span] {
	return func(yield func(span) bool) {
		first, end := first, end
		for _, e := range m.Entries {
			s := span{e, max(first, 0) * blockSize, min(end*blockSize, e.Size)}
			first, end = first-e.blocks(), end-e.blocks()
			if s.from < s.to && !yield(s) {
				return
			}
		}
	}
}

// blockSizes yields the size of each block from first up to end.
func (m manifest) blockSizes(first, end int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for s := range m.spans(first, end) {
			for offset := s.from; offset < s.to; offset += blockSize {
				if !yield(min(blockSize, s.to-offset)) {
					return
				}
			}
		}
	}
}

// walk opens the entries under root in turn, and visits the places of the blocks from first up to end.
func (m manifest) walk(root string, flag int, first, end int64, visit func(file *os.File, offset, size int64) error) error {
	for s := range m.spans(first, end) {
		file, err := os.OpenFile(filepath.Join(root, s.Name), flag, 0)
		if err != nil {
			return err
		}
		for offset := s.from; offset < s.to && err == nil; offset += blockSize {
			err = visit(file, offset, min(blockSize, s.to-offset))
		}
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// read passes the blocks from first up to end to use, which must not keep them. Each has the capacity for a digest more.
func (m manifest) read(root string, first, end int64, use func(block []byte) error) error {
	buffer := frames.Get().(*frame)
	defer frames.Put(buffer)
	return m.walk(root, os.O_RDONLY, first, end, func(file *os.File, offset, size int64) error {
		if _, err := file.ReadAt(buffer[:size], offset); err != nil {
			return fmt.Errorf("reading %s at %d: %w", file.Name(), offset, err)
		}
		return use(buffer[:size])
	})
}
