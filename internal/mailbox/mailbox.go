// Package mailbox passes messages to a loop in order, and never blocks their senders. So
// two loops that write to each other cannot wait for each other.
package mailbox

import "sync"

// A Box has one reader. What can pile up in it must be bounded by its senders.
type Box[T any] struct {
	mu       sync.Mutex
	messages []T
	closed   bool
	ready    chan struct{}
}

// New returns an empty box.
func New[T any]() *Box[T] { return &Box[T]{ready: make(chan struct{}, 1)} }

// Put discards the message, and returns false, once the box is closed.
func (b *Box[T]) Put(message T) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	b.messages = append(b.messages, message)
	select {
	case b.ready <- struct{}{}:
	default:
	}
	return true
}

// Ready has a value whenever there may be messages.
func (b *Box[T]) Ready() <-chan struct{} { return b.ready }

// Close leaves the messages that are there to be taken.
func (b *Box[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
}

// Take empties the box.
func (b *Box[T]) Take() []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	messages := b.messages
	b.messages = nil
	return messages
}
