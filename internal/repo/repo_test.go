package repo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestEitherKindOfLockKeepsADaemonOut(t *testing.T) {
	for name, lock := range map[string]func(fd uintptr) error{
		"flock":                func(fd uintptr) error { return unix.Flock(int(fd), unix.LOCK_EX|unix.LOCK_NB) },
		"fcntl, as Lotus does": func(fd uintptr) error { return unix.FcntlFlock(fd, unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			r, err := Open(dir, "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			other, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer other.Close()
			if lock(other.Fd()) == nil {
				t.Error("another daemon can lock our repo")
			}
			if err := errors.Join(r.Close(), lock(other.Fd())); err != nil {
				t.Fatal(err)
			}
			if _, err := Open(dir, "127.0.0.1:0"); err == nil || !strings.Contains(err.Error(), "already running") {
				t.Errorf("got %v", err)
			}
		})
	}
}
