package api

import (
	"container/list"
	"context"
	"net"
	"sync"
)

// maxStrangers bounds the connections that have shown no token yet.
const maxStrangers = 4096

// A lobby holds those connections. When it is full the oldest is closed, and not
// the newest refused, so that strangers cannot keep the cluster's own out.
type lobby struct {
	capacity int

	mu     sync.Mutex
	queue  list.List
	places map[net.Conn]*list.Element
}

type leaveKey struct{}

func newLobby(capacity int) *lobby {
	return &lobby{capacity: capacity, places: map[net.Conn]*list.Element{}}
}

// enter returns the context for the connection's requests.
func (l *lobby) enter(ctx context.Context, conn net.Conn) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue.Len() == l.capacity {
		oldest := l.queue.Remove(l.queue.Front()).(net.Conn)
		delete(l.places, oldest)
		go func() { _ = oldest.Close() }() // TLS's goodbye can block
	}
	l.places[conn] = l.queue.PushBack(conn)
	return context.WithValue(ctx, leaveKey{}, func() { l.leave(conn) })
}

func (l *lobby) leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.places[conn]; place != nil {
		l.queue.Remove(place)
		delete(l.places, conn)
	}
}

// leaveLobby takes out the connection on which a request came.
func leaveLobby(ctx context.Context) {
	if leave, ok := ctx.Value(leaveKey{}).(func()); ok {
		leave()
	}
}
