package paths

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/storiface"
)

// A system call on a dead network mount neither returns nor can be interrupted. So
// whoever has business with several paths touches each from a goroutine that it can
// leave behind. Time alone does not tell a dead mount from long work, such as a scan. So
// the one who waits pings the mount meanwhile, and leaves once a ping goes unanswered.

const (
	pingInterval = 250 * time.Millisecond
	// slowLimit is the silence after which work that can do without a path goes on.
	slowLimit = 2 * time.Second
	// hangLimit is the silence after which a path is failing. It allows for a disk that has to spin up.
	hangLimit = 30 * time.Second
)

// A mount is a directory that may stop answering.
type mount struct {
	dir string

	mu sync.Mutex
	// silentSince is zero unless a ping is under way. pingedAt is when the latest began.
	silentSince, pingedAt time.Time
}

// mounts has a *mount for each directory, so that a process waits only once for a dead one.
var mounts sync.Map

func mountAt(dir string) *mount {
	m, _ := mounts.LoadOrStore(dir, &mount{dir: dir})
	return m.(*mount)
}

// A silentError is a mount that does not answer.
type silentError struct {
	dir     string
	silence time.Duration
}

func (e *silentError) Error() string {
	return fmt.Sprintf("%s has not answered for %s", e.dir, e.silence.Round(time.Second))
}

func (e *silentError) Unwrap() error { return errPathAway }

// ping starts a ping, unless one is under way. A call on a mount that was replaced may
// never return, so an old ping is followed by another. Each ties up a thread, so the
// pause grows to a quarter of the silence: a year of it takes fewer than 100 pings.
func (m *mount) ping() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.silentSince.IsZero() {
		m.silentSince = now
	} else if now.Sub(m.pingedAt) < max(slowLimit, m.pingedAt.Sub(m.silentSince)/4) {
		return
	}
	m.pingedAt = now
	go m.touch()
}

// touch makes calls that a network file system cannot answer from its cache. An error is an answer too.
func (m *mount) touch() {
	var calls sync.WaitGroup
	calls.Go(func() { _, _ = os.ReadFile(filepath.Join(m.dir, pathConfigName)) })
	calls.Go(func() { _ = unix.Statfs(m.dir, new(unix.Statfs_t)) })
	for _, fileType := range storiface.FTAll.Each() { // each may be a mount of its own
		calls.Go(func() { _ = unix.Statfs(filepath.Join(m.dir, fileType.String()), new(unix.Statfs_t)) })
	}
	calls.Wait()
	m.forgetSilence()
}

func (m *mount) forgetSilence() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.silentSince = time.Time{}
}

// check fails if the mount is known to have been silent for the limit. It does not wait.
func (m *mount) check(limit time.Duration) error {
	m.mu.Lock()
	since := m.silentSince
	m.mu.Unlock()
	if since.IsZero() || time.Since(since) < limit {
		return nil
	}
	m.ping()
	return &silentError{m.dir, time.Since(since)}
}

// watch pings until ctx ends, or fails once the mount has been silent for the limit.
func (m *mount) watch(ctx context.Context, limit time.Duration) error {
	for ticks := time.Tick(pingInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := m.check(limit); err != nil {
			return err
		}
		m.ping()
	}
}

// attend waits for work of any length, for as long as the mount is not silent for the limit.
// After that the work's context ends, with the error as its cause, and the work is left behind.
func (m *mount) attend(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	if err := m.check(limit); err != nil {
		return err
	}
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	running, ended := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() {
		defer ended()
		result <- work(ctx)
	}()
	if err := m.watch(running, limit); err != nil {
		abandon(err)
		return err
	}
	return <-result
}

// look is attend for a few quick calls. It also leaves them if they hang on a mount that answers its pings.
func look[T any](m *mount, limit time.Duration, read func() (T, error)) (none T, _ error) {
	if err := m.check(limit); err != nil {
		return none, err
	}
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	running, ended := context.WithTimeout(context.Background(), hangLimit)
	go func() {
		defer ended()
		value, err := read()
		answers <- answer{value, err}
	}()
	if err := m.watch(running, limit); err != nil {
		return none, err
	}
	select {
	case a := <-answers:
		return a.value, a.err
	default:
		return none, &silentError{m.dir, hangLimit}
	}
}

// inParallel calls do for all items at once, so that one path does not wait for another.
func inParallel[In, Out any](items []In, do func(In) (Out, error)) ([]Out, []error) {
	results, errs := make([]Out, len(items)), make([]error, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { results[i], errs[i] = do(item) })
	}
	calls.Wait()
	return results, errs
}

// Read runs a function that reads a little from a directory which may be a dead mount.
// If the mount does not answer, Read fails and the function may go on, so it must share no variable with its caller.
func Read[T any](dir string, read func(dir string) (T, error)) (T, error) {
	return look(mountAt(dir), slowLimit, func() (T, error) { return read(dir) })
}

// ReadEach is Read for several directories at once. It returns a result and an error for each.
func ReadEach[T any](dirs []string, read func(dir string) (T, error)) ([]T, []error) {
	return inParallel(dirs, func(dir string) (T, error) { return Read(dir, read) })
}
