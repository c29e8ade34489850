// Package osfile asks the operating system small questions about a file. It changes none.
package osfile

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Exists is false only if nothing is at path. A file that cannot be looked at counts
// as there, so that nobody creates another in its place.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Same reports whether two paths lead to one file or directory, which exists.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// IsLocked reports whether anyone has an exclusive flock on the file. The caller
// must have no lock through this descriptor, since the test would release it.
func IsLocked(file *os.File) bool {
	descriptor := int(file.Fd())
	defer func() { _ = unix.Flock(descriptor, unix.LOCK_UN) }() // there may be nothing to release
	return errors.Is(unix.Flock(descriptor, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
