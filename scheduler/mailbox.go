package scheduler

import "sync"

// A mailbox passes messages in order and never blocks its senders, so that the
// loop and the workers' goroutines cannot wait for each other. What can pile up
// in one is bounded by the number of tasks and workers.
type mailbox[T any] struct {
	mu       sync.Mutex
	messages []T
	// ready has a value whenever there may be messages.
	ready chan struct{}
}

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{ready: make(chan struct{}, 1)} }

func (m *mailbox[T]) put(message T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.messages = append(m.messages, message)
	select {
	case m.ready <- struct{}{}:
	default:
	}
}

func (m *mailbox[T]) take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	messages := m.messages
	m.messages = nil
	return messages
}
