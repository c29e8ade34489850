package rpc

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A lan is a network in memory, on which clients and servers run in virtual time.
type lan struct {
	t     *testing.T
	boxes sync.Map
}

// A box is a listener on a lan. A frozen one takes connections and bytes, and does nothing with them.
type box struct {
	net.Listener
	conns  chan net.Conn
	closed context.Context
	close  func()
	frozen atomic.Bool
}

func newLAN(t *testing.T) *lan {
	l, original := &lan{t: t}, dialTCP
	t.Cleanup(func() { dialTCP = original })
	dialTCP = func(_ context.Context, _, address string) (net.Conn, error) {
		found, ok := l.boxes.Load(address)
		if !ok {
			return nil, errors.New("connection refused")
		}
		b := found.(*box)
		client, server := net.Pipe()
		b.conns <- boxConn{server, b}
		return client, nil
	}
	return l
}

func (l *lan) listen(address string) *box {
	b := &box{conns: make(chan net.Conn, maxAnonymousSockets)}
	b.closed, b.close = context.WithCancel(l.t.Context())
	l.boxes.Store(address, b)
	return b
}

func (l *lan) serve(address string, server *Server) *box {
	b := l.listen(address)
	go func() { _ = server.Serve(l.t.Context(), b, time.Minute) }()
	return b
}

func (b *box) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.closed.Done():
		return nil, net.ErrClosed
	}
}

func (b *box) Close() error { b.close(); return nil }

type boxConn struct {
	net.Conn
	box *box
}

func (c boxConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.box.frozen.Load() {
			return n, err
		}
	}
}
