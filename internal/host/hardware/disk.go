package hardware

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// FreeDisk measures the file system that holds dir, in bytes, as an
// unprivileged user finds it. Neither amount includes the blocks kept for root,
// and nothing is available where no file can be created.
func FreeDisk(dir string) (capacity, available int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, fmt.Errorf("measuring the free space of %s: %w", dir, err)
	}
	capacity, available = usableSpace(&stat)
	return capacity, available, nil
}

func usableSpace(stat *unix.Statfs_t) (capacity, available int64) {
	keptForRoot := minus(stat.Bfree, stat.Bavail)
	capacity = int64(minus(stat.Blocks, keptForRoot)) * stat.Frsize

	// File systems that make inodes on demand report a total of zero.
	outOfInodes := stat.Files > 0 && stat.Ffree == 0
	if outOfInodes || stat.Flags&unix.ST_RDONLY != 0 {
		return capacity, 0
	}
	return capacity, int64(stat.Bavail) * stat.Frsize
}

// NearestExisting is dir or, if that has yet to be made, the directory that would hold it.
func NearestExisting(dir string) string {
	for {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
}
