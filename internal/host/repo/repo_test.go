package repo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
)

func TestADaemonOnAFullDiskIsPublishedOnceThereIsRoom(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=64k"); err != nil {
		t.Skip("it takes root to mount a small disk: ", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	filler := filepath.Join(dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 128<<10), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	synctest.Test(t, func(t *testing.T) {
		r, want := &Repo{Dir: dir}, api.EndpointAt("127.0.0.1:2345", "token")
		if err := r.Publish(want); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if _, err := Endpoint(dir); !errors.Is(err, ErrNotRunning) || os.Remove(filler) != nil {
			t.Fatalf("got %v", err)
		}
		time.Sleep(time.Minute)
		if got, err := Endpoint(dir); got.String() != want.String() || err != nil {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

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
