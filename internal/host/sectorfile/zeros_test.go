package sectorfile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestZerosGetTheirRoom(t *testing.T) {
	const length = 2*zerosWriteSize + 100
	// ramfs cannot allocate, like an old network mount.
	for _, kind := range []string{"tmpfs", "ramfs"} {
		t.Run(kind, func(t *testing.T) {
			dir := t.TempDir()
			if err := unix.Mount(kind, dir, kind, 0, ""); err != nil {
				t.Skipf("mounting a disk needs root: %v", err)
			}
			t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
			name := filepath.Join(dir, "sealed")
			file, err := os.Create(name)
			if err != nil {
				t.Fatal(err)
			}
			_, err = file.WriteString("head")
			if err := errors.Join(err, ReserveZeros(file, 4, length), file.Close()); err != nil {
				t.Fatal(err)
			}
			// ramfs counts no blocks, but only a write can have made its file longer.
			if info, _ := os.Stat(name); kind == "tmpfs" && info.Sys().(*syscall.Stat_t).Blocks*512 < length {
				t.Error("the zeros are a hole")
			}
			if content, _ := os.ReadFile(name); !bytes.Equal(content, append([]byte("head"), make([]byte, length)...)) {
				t.Errorf("the file has %d bytes, or the wrong ones", len(content))
			}
		})
	}
}
