package child

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/osfile"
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
		switch {
		case j.mustYield():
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

// mustYield follows no link and creates nothing, since any user can write to the lock's directory.
func (j job) mustYield() bool {
	lock, err := os.OpenFile(j.YieldTo, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = lock.Close() }()
	return osfile.IsLocked(lock)
}
