package osfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

func TestLinksAreFollowed(t *testing.T) {
	dir := t.TempDir()
	link, loop, missing := filepath.Join(dir, "link"), filepath.Join(dir, "loop"), filepath.Join(dir, "missing")
	if err := errors.Join(os.Symlink(dir, link), os.Symlink(loop, loop)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{link: true, missing: false, loop: true} {
		if Exists(path) != want {
			t.Errorf("%s: want Exists to be %t", path, want)
		}
		if Same(path, dir) != (path == link) {
			t.Errorf("%s: want Same to be %t", path, path == link)
		}
	}
}

func TestLookingAtALockLeavesItFree(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "lock"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if IsLocked(file) {
		t.Error("a new file is locked")
	}
	other := flock.New(file.Name())
	defer other.Close()
	if taken, err := other.TryLock(); !taken || !IsLocked(file) {
		t.Errorf("the lock was not taken, or not seen: %t, %v", taken, err)
	}
}
