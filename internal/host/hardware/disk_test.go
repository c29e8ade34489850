package hardware

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestUsableSpace(t *testing.T) {
	tests := map[string]struct {
		change    func(*unix.Statfs_t)
		available int64
	}{
		"blocks kept for root": {func(*unix.Statfs_t) {}, 250 * 4096},
		"read-only":            {func(s *unix.Statfs_t) { s.Flags = unix.ST_RDONLY }, 0},
		"out of inodes":        {func(s *unix.Statfs_t) { s.Ffree = 0 }, 0},
		"inodes on demand":     {func(s *unix.Statfs_t) { s.Files, s.Ffree = 0, 0 }, 250 * 4096},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			stat := unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 1000, Bfree: 300, Bavail: 250, Files: 10, Ffree: 5}
			test.change(&stat)
			if capacity, available := usableSpace(&stat); capacity != 950*4096 || available != test.available {
				t.Errorf("got %d of %d, want %d of %d", available, capacity, test.available, 950*4096)
			}
		})
	}
}

func TestFreeDisk(t *testing.T) {
	dir := t.TempDir()
	if capacity, available, err := FreeDisk(dir); err != nil || available <= 0 || available > capacity {
		t.Errorf("got %d of %d, %v", available, capacity, err)
	}

	missing := filepath.Join(dir, "missing")
	_, _, err := FreeDisk(missing)
	wantError(t, err, missing)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want ErrNotExist", err)
	}
}
