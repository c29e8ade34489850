package slots

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	// A turn takes a millisecond, so one that outlasts turnTimeout belongs to a stopped process.
	turnTimeout = 5 * time.Second
	turnRetry   = 2 * time.Millisecond
	// maxRecordSize bounds what we read, since any user can write a record.
	maxRecordSize = 64 << 10
)

var errDirBusy = errors.New("another process keeps the directory locked")

// DefaultLockDir returns SEALYARD_LOCK_DIR, or else a directory on which all
// users of the machine agree. TMPDIR plays no part: workers often differ in it.
func DefaultLockDir() string {
	if dir := os.Getenv("SEALYARD_LOCK_DIR"); dir != "" {
		return dir
	}
	const writableByAll = 0o002
	if info, err := os.Stat("/run/lock"); err == nil && info.Mode()&writableByAll != 0 {
		return "/run/lock/sealyard"
	}
	return "/dev/shm/sealyard"
}

// A lockDir holds records that last only as long as their owners. Other users
// write there too, so we follow no link and write to no file that we did not create.
type lockDir string

// inTurn runs work while no other process reads or adds records.
func (d lockDir) inTurn(work func() error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("lock directory %s: %w", d, err)
		}
	}()
	if err := d.create(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), turnTimeout)
	defer cancel()
	turn := flock.New(string(d), flock.SetFlag(os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW))
	switch _, err := turn.TryLockContext(ctx, turnRetry); {
	case errors.Is(err, context.DeadlineExceeded):
		return errDirBusy
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		return errors.New("it is a file or a symbolic link, not a directory")
	case err != nil:
		return err
	}
	defer func() { _ = turn.Close() }()
	return work()
}

// create makes a missing directory like /tmp. One that exists keeps its mode.
func (d lockDir) create() error {
	if err := os.MkdirAll(filepath.Dir(string(d)), 0o755); err != nil {
		return err
	}
	err := os.Mkdir(string(d), 0o700)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(string(d), fs.ModeSticky|0o777)
}

// A record is a file that we keep locked.
type record struct{ file *os.File }

// publish adds a record. The caller must have the turn.
func (d lockDir) publish(prefix string, content any) (record, error) {
	file, err := os.OpenFile(filepath.Join(string(d), prefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return record{}, err
	}
	r := record{file}
	// It is opened to other users only once it is locked.
	err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), json.NewEncoder(file).Encode(content), file.Chmod(0o644))
	if err != nil {
		r.withdraw()
		return record{}, err
	}
	return r, nil
}

// withdraw ignores errors, since either step alone ends the record.
func (r record) withdraw() {
	_ = os.Remove(r.file.Name())
	_ = r.file.Close()
}

// liveRecords returns the records that have an owner, by path. The caller must
// have the turn.
func liveRecords[T any](d lockDir, prefix string) (map[string]T, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	records := map[string]T{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(string(d), entry.Name())
		content, err := readIfOwned(path)
		if err != nil {
			return nil, err
		}
		var value T
		if json.Unmarshal(content, &value) == nil {
			records[path] = value
		}
	}
	return records, nil
}

// readIfOwned returns nothing for a file that no worker holds, and tries to remove it.
func readIfOwned(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ELOOP) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	switch err := unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB); {
	case err == nil:
		_ = os.Remove(path) // That of another user stays, and does no harm.
		return nil, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return io.ReadAll(io.LimitReader(file, maxRecordSize))
	default:
		return nil, fmt.Errorf("testing the lock on %s: %w", path, err)
	}
}
