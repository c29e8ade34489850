package rpc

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

// A connection keeps a socket to whichever of its peers answers.
type connection struct {
	peers      []Peer
	lifetime   context.Context
	end        func()
	goroutines goroutines
	lastID     atomic.Uint64

	mu     sync.Mutex
	latest *search
}

// A search is one round over the addresses. Its fields are set once done is closed.
type search struct {
	done   chan struct{}
	socket *socket
	err    error
}

func newConnection(ctx context.Context, peers []Peer) *connection {
	c := &connection{peers: peers}
	c.lifetime, c.end = context.WithCancel(ctx)
	return c
}

func (c *connection) close() {
	c.end()
	c.goroutines.closeAndWait()
}

// socket returns the open socket, or dials one. Callers that come meanwhile share the dial.
func (c *connection) socket(ctx context.Context) (*socket, error) {
	current := c.currentSearch()
	select {
	case <-current.done:
		return current.socket, current.err
	case <-ctx.Done():
		return nil, c.peers[0].unreachable(ctx.Err())
	}
}

func (c *connection) currentSearch() *search {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest != nil && !c.latest.spent() {
		return c.latest
	}
	next := &search{done: make(chan struct{})}
	started := c.goroutines.start(func() {
		defer close(next.done)
		next.socket, next.err = c.dialAny()
	})
	if !started {
		next.err = c.peers[0].unreachable(c.lifetime.Err())
		close(next.done)
	}
	c.latest = next
	return next
}

// spent reports whether the search has failed, or its socket has ended.
func (s *search) spent() bool {
	select {
	case <-s.done:
		return s.err != nil || s.socket.open.Err() != nil
	default:
		return false
	}
}

// dialAny tries the addresses in turn, and keeps the first socket that opens.
func (c *connection) dialAny() (*socket, error) {
	peers := c.peers
	if len(peers) == 1 {
		return c.dialSocket(c.lifetime, peers[0], silentPulses)
	}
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
			attempt, cancel := context.WithCancel(c.lifetime)
			cancels, impatience = append(cancels, cancel), time.After(headStart)
			// This goroutine is counted, so it may add to the count even while close waits.
			c.goroutines.running.Go(func() {
				s, err := c.dialSocket(attempt, peers[next], silentPulsesStandby)
				outcomes <- outcome{next, s, err}
			})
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
