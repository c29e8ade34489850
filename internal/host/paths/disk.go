package paths

import (
	"errors"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sealyard/sealyard/internal/host/sectorfile"
	"github.com/sealyard/sealyard/internal/proof/emptytree"
)

// discard deletes something whose survival would cost only space.
func discard(name string) {
	if err := os.RemoveAll(name); err != nil {
		log.Warnw("cannot delete an unfinished file", "error", err)
	}
}

// absent is true only if the file is known not to be there.
func absent(name string) bool {
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// diskUsage is the bytes written to a file or under a directory. Holes and symbolic links
// do not count, nor does what vanishes while it is being measured. A tree-d that has other
// links counts only under its shared name: deleting this link would free nothing.
func diskUsage(name string) (bytes int64) {
	info, err := os.Lstat(name)
	if err != nil || info.Mode().Type() == fs.ModeSymlink {
		return 0
	}
	if info.IsDir() {
		return dirUsage(name)
	}
	if info.Name() == sectorfile.TreeDName && emptytree.Links(info) > 1 {
		return 0
	}
	const statBlock = 512
	return min(withoutTrailer(info.Size()), info.Sys().(*syscall.Stat_t).Blocks*statBlock)
}

// withoutTrailer leaves out the few bytes by which an unsealed file is longer than its sector. No reservation
// includes them, so they would keep a path whose MaxStorage is exactly what one sector needs from ever starting PC1.
func withoutTrailer(size int64) int64 {
	const smallestSector, longestTrailer = 2 << 10, 64
	if size < smallestSector {
		return size
	}
	if sector := int64(1) << (bits.Len64(uint64(size)) - 1); size-sector <= longestTrailer {
		return sector
	}
	return size
}

// writtenTo is how much of its reservation a file has taken. A link to the shared tree-d
// takes no room, but it stands for a tree that will not be written any more.
func writtenTo(name string) int64 {
	bytes := diskUsage(name)
	if tree, err := os.Lstat(filepath.Join(name, sectorfile.TreeDName)); err == nil && emptytree.Links(tree) > 1 {
		bytes += tree.Size()
	}
	return bytes
}

func dirUsage(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be counted
	for _, entry := range entries {
		bytes += diskUsage(filepath.Join(dir, entry.Name()))
	}
	return bytes
}

// syncTree makes a file, or a cache with its files, durable.
func syncTree(root string) error {
	info, err := os.Lstat(root)
	if err != nil || (!info.IsDir() && !info.Mode().IsRegular()) {
		return err
	}
	var entries []string
	if info.IsDir() {
		if entries, err = sectorfile.CacheEntries(root); err != nil {
			return err
		}
	}
	for _, entry := range append(entries, "") {
		if err := Sync(filepath.Join(root, entry)); err != nil {
			return err
		}
	}
	return nil
}

// Sync makes one file, or one directory's entries, durable.
func Sync(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// syncParents makes a sector file's name durable, in a type directory that may be new.
func syncParents(name string) error {
	typeDir := filepath.Dir(name)
	return errors.Join(Sync(typeDir), Sync(filepath.Dir(typeDir)))
}
