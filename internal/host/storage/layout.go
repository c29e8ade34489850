package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// stagingDir, inside each type's directory, has the downloads in progress.
const stagingDir = "fetching"

// A sectorFile is one of a sector's files, wherever its copies are.
type sectorFile struct {
	sector   abi.SectorID
	fileType storiface.SectorFileType
}

func (f sectorFile) String() string {
	return f.fileType.String() + "/" + storiface.SectorName(f.sector)
}

func (f sectorFile) in(dir string) string { return filepath.Join(dir, f.String()) }

func (f sectorFile) url(base string) string { return strings.TrimSuffix(base, "/") + "/" + f.String() }

func (f sectorFile) isDir() bool { return f.fileType.Has(storiface.FTCache | storiface.FTUpdateCache) }

// scan lists the sector files in a path, skipping whatever else is there.
func scan(dir string) ([]sectorFile, error) {
	var files []sectorFile
	for _, fileType := range storiface.FTAll.Each() {
		entries, err := os.ReadDir(filepath.Join(dir, fileType.String()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if sector, err := storiface.ParseSectorName(entry.Name()); err == nil {
				files = append(files, sectorFile{sector, fileType})
			}
		}
	}
	return files, nil
}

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

func sameDir(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// diskUsage is the bytes written to a file or under a directory. Holes do not
// count, nor does what vanishes while it is being measured.
func diskUsage(name string) (bytes int64) {
	info, err := os.Lstat(name)
	if err != nil {
		return 0
	}
	if info.IsDir() {
		return dirUsage(name)
	}
	const statBlock = 512
	return min(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*statBlock)
}

func dirUsage(dir string) (bytes int64) {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be counted
	for _, entry := range entries {
		bytes += diskUsage(filepath.Join(dir, entry.Name()))
	}
	return bytes
}

// syncTree makes a file, or a directory with all that is in it, durable.
func syncTree(root string) error {
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || (!entry.IsDir() && !entry.Type().IsRegular()) {
			return err
		}
		return Sync(name)
	})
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

// cacheEntries lists the files of a cache, which is flat.
func cacheEntries(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
		info, err := os.Stat(filepath.Join(dir, names[i]))
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%q in %s is not a plain file", names[i], dir)
		}
	}
	return names, nil
}
