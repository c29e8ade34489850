package child

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// yieldInterval is small beside the time that the library takes to reach its next kernel.
const yieldInterval = 100 * time.Millisecond

// yield makes the task let go of its GPU while another program holds the lock
// j.YieldTo, until ctx ends. A stock Lotus has one priority lock for the whole
// box, and our tasks one for each card, so this holds the task's for as long.
func (j job) yield(ctx context.Context) {
	own := flock.New(filepath.Join(j.path(tempDir), filepath.Base(j.YieldTo)))
	defer func() { _ = own.Close() }()
	yielding := false
	for looks := time.Tick(yieldInterval); ; {
		switch locked := isLocked(j.YieldTo); {
		case locked:
			_, _ = own.TryLock() // which fails while a PoSt, or another task on the card, does the same job
			if !yielding {
				sayWaiting(j.Dir, "it leaves the GPU to a PoSt of Lotus's on this box")
			}
			yielding = true
		case yielding:
			_ = own.Unlock()
			sayWaiting(j.Dir, "")
			yielding = false
		}
		select {
		case <-ctx.Done():
			return
		case <-looks:
		}
	}
}

// isLocked follows no link and creates nothing, since any user can write to the directory.
func isLocked(path string) bool {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(file) }()
	return errors.Is(unix.Flock(file, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
