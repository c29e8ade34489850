package rpc

import "sync"

// goroutines is a WaitGroup that turns work away once it is closed, so that work may arrive during the wait.
type goroutines struct {
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// enter counts the calling goroutine in, unless the group is closed. If it does, call leave later.
func (g *goroutines) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Add(1)
	}
	return !g.closed
}

func (g *goroutines) leave() { g.running.Done() }

// start runs work in a new goroutine, unless the group is closed.
func (g *goroutines) start(work func()) bool {
	if !g.enter() {
		return false
	}
	go func() {
		defer g.leave()
		work()
	}()
	return true
}

func (g *goroutines) closeAndWait() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}
