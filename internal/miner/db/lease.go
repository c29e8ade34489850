package db

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/timing"
)

// errDeposed means that another miner may be in charge. It never passes: the
// process must drop what it knows, and wait for the lock again.
var errDeposed = errors.New("this miner is no longer in charge")

// A lease is the time for which a miner may act on having held the lock. Its
// successor waits that long before it acts itself.
type lease struct {
	length time.Duration
	// ctx ends with the lease.
	ctx context.Context
	end context.CancelCauseFunc

	mu sync.Mutex
	// proved is the latest uptime at which the lock is known to have been ours.
	proved time.Duration
}

func newLease(length, proved time.Duration) *lease {
	l := &lease{length: length, proved: proved}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	return l
}

// uptime, unlike Go's monotonic clock, goes on while the machine is suspended.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Linux has this clock
	return time.Duration(now.Nano())
}

// renew takes the time at which a statement was sent that the lock's session has
// now answered. A lease that has run out stays so.
func (l *lease) renew(sent time.Duration) {
	if l.check() == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.proved = max(l.proved, sent)
	}
}

func (l *lease) left() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.proved + l.length - uptime()
}

func (l *lease) check() error {
	if l.left() <= 0 {
		return l.depose(fmt.Sprintf("it has not heard from its lock in PostgreSQL for %s", l.length))
	}
	return context.Cause(l.ctx)
}

func (l *lease) depose(reason string) error {
	l.end(fmt.Errorf("%w: %s", errDeposed, reason))
	return context.Cause(l.ctx)
}

// watch ends the lease on time, even if nobody checks it.
func (l *lease) watch() {
	for l.check() == nil {
		timing.Pause(l.ctx, l.left())
	}
}
