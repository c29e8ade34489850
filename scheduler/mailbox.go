package scheduler

import "sync"

// A mailbox passes messages in order and never blocks its senders, so that the
// loop and the workers' goroutines cannot wait for each other. What can pile up
// in one is bounded by the number of tasks and workers.
type mailbox[T any] struct {
	mu       sync.Mutex
	messages []T
	closed   bool
	// ready has a value whenever there may be messages.
	ready chan struct{}
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{ready: make(chan struct{}, 1)} }

// put discards the message, and returns false, once the mailbox is closed.
func (m *mailbox[T]) put(message T) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return false
	}
	m.messages = append(m.messages, message)
	select {
	case m.ready <- struct{}{}:
	default:
	}
	return true
}

func (m *mailbox[T]) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
}

func (m *mailbox[T]) take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	messages := m.messages
	m.messages = nil
	return messages
}
