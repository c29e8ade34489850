package api

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// headStart is how long an address may stay silent before the next is tried beside it.
const headStart = 300 * time.Millisecond

// A connection keeps a socket to whichever address of an endpoint answers.
type connection struct {
	endpoint Endpoint
	lifetime context.Context
	close    func()
	lastID   atomic.Uint64

	mu     sync.Mutex
	latest *search
}

// A search is one round over the addresses. Its fields are set once done is closed.
type search struct {
	done   chan struct{}
	socket *socket
	err    error
}

func newConnection(ctx context.Context, e Endpoint) *connection {
	c := &connection{endpoint: e}
	c.lifetime, c.close = context.WithCancel(ctx)
	return c
}

// socket returns the open socket, or dials one. Callers that come meanwhile share the dial.
func (c *connection) socket(ctx context.Context) (*socket, error) {
	c.mu.Lock()
	if c.latest == nil || c.latest.spent() {
		next := &search{done: make(chan struct{})}
		go func() {
			defer close(next.done)
			next.socket, next.err = dialAny(c.lifetime, c.endpoint)
		}()
		c.latest = next
	}
	current := c.latest
	c.mu.Unlock()

	select {
	case <-current.done:
		return current.socket, current.err
	case <-ctx.Done():
		return nil, c.endpoint.unreachable(ctx.Err())
	}
}

func (s *search) spent() bool {
	select {
	case <-s.done:
		return s.err != nil || s.socket.open.Err() != nil
	default:
		return false
	}
}

// dialAny tries the addresses in turn, and keeps the first socket that opens.
func dialAny(ctx context.Context, e Endpoint) (*socket, error) {
	if len(e.Standbys) == 0 {
		return dialSocket(ctx, e, silentPulses)
	}
	peers := append([]Endpoint{e}, e.Standbys...)
	type outcome struct {
		peer   int
		socket *socket
		err    error
	}
	outcomes := make(chan outcome, len(peers))
	failures := make([]error, len(peers))
	var cancels []context.CancelFunc
	for ended := 0; ended < len(peers); {
		var impatience <-chan time.Time
		if next := len(cancels); next < len(peers) {
			attempt, cancel := context.WithCancel(ctx)
			cancels, impatience = append(cancels, cancel), time.After(headStart)
			go func() {
				s, err := dialSocket(attempt, peers[next], silentPulsesStandby)
				outcomes <- outcome{next, s, err}
			}()
		}
		select {
		case <-impatience:
		case o := <-outcomes:
			if o.err == nil {
				context.AfterFunc(o.socket.open, cancels[o.peer])
				cancels[o.peer] = func() {}
				cancelAll(cancels)
				return o.socket, nil
			}
			failures[o.peer] = o.err
			ended++
		}
	}
	cancelAll(cancels)
	return nil, summarize(failures)
}

func cancelAll(cancels []context.CancelFunc) {
	for _, cancel := range cancels {
		cancel()
	}
}

// summarize prefers a refusal, since it comes from the daemon that is in charge.
func summarize(failures []error) error {
	var all error
	for _, err := range failures {
		switch {
		case errors.Is(err, ErrUnauthorized):
			return err
		case all == nil:
			all = err
		default:
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}
