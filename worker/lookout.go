package worker

import (
	"sync"
	"sync/atomic"
	"time"
)

// lookLimit is how long anyone waits for a directory, which may be a dead mount.
const lookLimit = time.Second

// A lookout keeps the latest answer to a question about the disk.
type lookout[T any] struct {
	looking sync.Mutex
	found   atomic.Pointer[T]
}

// look asks again, unless the last question is still open. An answer that comes late is kept too.
func (l *lookout[T]) look(ask func() T) {
	if !l.looking.TryLock() {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer l.looking.Unlock()
		l.found.Store(new(ask()))
	}()
	select {
	case <-done:
	case <-time.After(lookLimit):
	}
}

// latest is the zero value until the first answer.
func (l *lookout[T]) latest() (answer T) {
	if found := l.found.Load(); found != nil {
		return *found
	}
	return answer
}
