package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/osfile"
)

// A killed worker takes its child with it, but not the processes that the
// child started. Those inherit the record: a locked file that names their group.
const (
	// recordDescriptor is above those that a shell script can redirect.
	recordDescriptor = 10
	// leftoverTimeout allows for a process that has to free a great deal of memory.
	leftoverTimeout = time.Minute
)

func newGroupRecord(path string) (*os.File, error) {
	if err := KillLeftover(filepath.Dir(path)); err != nil {
		return nil, err
	}
	record, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err := tryLock(record); err != nil {
		_ = record.Close()
		return nil, err
	}
	return record, nil
}

func tryLock(file *os.File) error {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return nil
}

// KillLeftover ends what is left of a task that an earlier worker process ran
// in dir, and waits until it is gone. It fails if something is still running
// after a minute, as a process that left its group would be.
func KillLeftover(dir string) error {
	record, err := os.OpenFile(filepath.Join(dir, groupFile), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = record.Close() }()

	var leftover group
	_, _ = fmt.Fscan(record, &leftover) // empty if the worker died before it sent the task
	killed := leftover > 1 && leftover.holds(record.Name())
	if killed {
		leftover.kill()
	}
	for deadline := time.Now().Add(leftoverTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if killed && len(leftover.members()) > 0 {
			continue
		}
		switch err := tryLock(record); {
		case err == nil:
			// Closing would not do: a child that is being forked shares the file for a moment.
			return unix.Flock(int(record.Fd()), unix.LOCK_UN)
		case !errors.Is(err, unix.EWOULDBLOCK):
			return err
		}
	}
	return fmt.Errorf("a process of an earlier task is still running: end the one that has %s open", record.Name())
}

// holds tells the recorded group from a stranger that has since got its ID.
func (g group) holds(record string) bool {
	return slices.ContainsFunc(g.members(), func(pid int) bool {
		return osfile.Same(fmt.Sprintf("/proc/%d/fd/%d", pid, recordDescriptor), record)
	})
}
