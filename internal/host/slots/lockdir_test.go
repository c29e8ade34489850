package slots

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLockDirIsOpenToAllUsers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "locks")
	t.Setenv("SEALYARD_LOCK_DIR", dir)
	newAllocator(t, "")
	if info, err := os.Stat(dir); err != nil || info.Mode() != fs.ModeDir|fs.ModeSticky|0o777 {
		t.Errorf("got %v, %v; want a sticky directory", info, err)
	}
}

func TestLockDirWithStrayFiles(t *testing.T) {
	dir := t.TempDir()
	link, stale := filepath.Join(dir, "claim-link"), filepath.Join(dir, "claim-stale")
	err := errors.Join(os.Symlink(dir, link), unix.Mkfifo(filepath.Join(dir, "claim-pipe"), 0o600),
		os.WriteFile(stale, []byte(`{"CPUs":[0]}`), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	lease, err := newAllocator(t, dir).Acquire(t.Context(), Request{Cores: 32})
	if err != nil {
		t.Fatal(err)
	}
	lease.Release()
	if _, err := os.Stat(stale); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the stale claim is still there: %v", err)
	}

	_, err = New(Options{LockDir: link + "/"})
	wantError(t, err, "symbolic link")
}

func TestNeighbours(t *testing.T) {
	dir := t.TempDir()
	register := func(worker Worker) *Registration {
		r, err := Register(dir, worker)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(r.Close)
		return r
	}
	a, b := Worker{"a", "here", 1}, Worker{"b", "here", 2}
	self := register(a)
	register(b)
	register(Worker{"remote", "elsewhere", 3})
	register(Worker{"stopped", "here", 4}).Close()

	if got, err := self.Neighbours(); err != nil || !slices.Equal(got, []Worker{b}) {
		t.Errorf("neighbours: %v, %v", got, err)
	}
	if got, err := Workers(dir, "here"); err != nil || !slices.Equal(got, []Worker{a, b}) {
		t.Errorf("workers: %v, %v", got, err)
	}
}
