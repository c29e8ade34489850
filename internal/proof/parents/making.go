package parents

import (
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// inTurn runs work under the lock that whoever makes a file holds.
func (d Dir) inTurn(waiting func(reason string), work func() error) error {
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	lock := flock.New(d.path(lockName), flock.SetPermissions(0o644))
	defer func() { _ = lock.Close() }()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		waiting(whileAwaiting)
		err = lock.Lock()
	}
	if err != nil {
		return err
	}
	return work()
}

// replace needs the lock. It leaves the whole file or nothing, so a full disk does not stay full.
func (d Dir) replace(path string, fill func(*os.File) error) error {
	// The room of a damaged file, or of one whose maker was killed, may be needed.
	obsolete := []string{path}
	partials, _ := fs.Glob(os.DirFS(string(d)), filePrefix+"*"+partialSuffix) // fails only for a bad pattern
	for _, name := range partials {
		obsolete = append(obsolete, d.path(name))
	}
	for _, name := range obsolete {
		if err := os.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}

	partial, err := os.OpenFile(path+partialSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err := errors.Join(fill(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
