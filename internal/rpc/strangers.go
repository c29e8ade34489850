package rpc

import (
	"container/list"
	"context"
	"net"
	"sync"
)

// maxStrangers bounds the connections that have shown no token yet.
const maxStrangers = 4096

// strangers holds those connections. When it is full the oldest is closed, and not
// the newest refused, so that strangers cannot keep the cluster's own clients out.
type strangers struct {
	capacity int

	mu          sync.Mutex
	oldestFirst list.List
	places      map[net.Conn]*list.Element
}

type removeKey struct{}

func newStrangers(capacity int) *strangers {
	return &strangers{capacity: capacity, places: map[net.Conn]*list.Element{}}
}

// add returns the context for the connection's requests.
func (s *strangers) add(ctx context.Context, conn net.Conn) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.oldestFirst.Len() == s.capacity {
		oldest := s.oldestFirst.Remove(s.oldestFirst.Front()).(net.Conn)
		delete(s.places, oldest)
		go func() { _ = oldest.Close() }() // TLS's goodbye can block
	}
	s.places[conn] = s.oldestFirst.PushBack(conn)
	return context.WithValue(ctx, removeKey{}, func() { s.remove(conn) })
}

func (s *strangers) remove(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if place := s.places[conn]; place != nil {
		s.oldestFirst.Remove(place)
		delete(s.places, conn)
	}
}

// Vouch stops counting the connection on which a request came as a stranger's.
func Vouch(ctx context.Context) {
	if remove, ok := ctx.Value(removeKey{}).(func()); ok {
		remove()
	}
}
