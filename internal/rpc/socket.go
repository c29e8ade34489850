package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// pulse is how often a socket looks for a sign of life, and pings if there was none.
	pulse = 3 * time.Second
	// A socket closes after this many silent pulses. With a standby to go to it waits
	// less, but still outlasts the 5 s between the pings of a stock peer, which sends no pongs.
	silentPulses        = 10
	silentPulsesStandby = 3

	readBuffer  = 2 << 10
	writeBuffer = 64 << 10
)

// writeBuffers are lent for one message at a time, so an idle socket has none.
var writeBuffers sync.Pool

var errClosed = errors.New("the connection was closed")

// A socket is a client's websocket, on which calls wait for their replies.
// go-jsonrpc's own takes no TLS settings, and its dial and calls outlive their contexts.
type socket struct {
	peer       Peer
	conn       *websocket.Conn
	goroutines *goroutines
	// open ends with the socket. Its cause is what the waiting calls return.
	open  context.Context
	end   context.CancelCauseFunc
	heard atomic.Bool

	writing sync.Mutex

	mu      sync.Mutex
	waiting map[uint64]chan<- []byte
}

// A listeningConn notes every byte that arrives, so that a long message is no silence.
type listeningConn struct {
	net.Conn
	heard *atomic.Bool
}

func (c listeningConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.heard.Store(true)
	return n, err
}

// dialSocket returns a socket that lasts until ctx ends at the latest.
func (c *connection) dialSocket(ctx context.Context, peer Peer, patience int) (*socket, error) {
	s := &socket{peer: peer, goroutines: &c.goroutines, waiting: map[uint64]chan<- []byte{}}
	s.open, s.end = context.WithCancelCause(ctx)
	dial := dialPlain
	if peer.usesTLS() {
		dial = dialTLS
	}
	connect := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(s.open, func() { _ = conn.Close() })
		return listeningConn{conn, &s.heard}, nil
	}
	dialer := websocket.Dialer{
		NetDialContext: connect, NetDialTLSContext: connect, HandshakeTimeout: dialTimeout,
		ReadBufferSize: readBuffer, WriteBufferSize: writeBuffer, WriteBufferPool: &writeBuffers,
	}
	conn, response, err := dialer.DialContext(s.open, strings.Replace(peer.url(Route), "http", "ws", 1), peer.header())
	if err != nil {
		s.end(err)
		return nil, peer.explainDial(response, err)
	}
	s.conn = conn
	s.goroutines.start(s.receive) // refused only once the socket has ended
	s.watch(0, patience)
	return s, nil
}

func (p Peer) explainDial(response *http.Response, err error) error {
	if response != nil {
		err = p.refusal(response)
	}
	if response != nil && errors.Is(err, ErrUnauthorized) {
		return err
	}
	return p.unreachable(err)
}

// watch counts pulses and not time, so that a pause of our own is not held against the peer.
func (s *socket) watch(silent, patience int) {
	time.AfterFunc(pulse, func() {
		switch {
		case s.open.Err() != nil:
		case s.heard.Swap(false):
			s.watch(0, patience)
		case silent+1 == patience:
			s.end(s.peer.unreachable(fmt.Errorf("it has been silent for %s", time.Duration(patience)*pulse)))
		default:
			s.watch(silent+1, patience)
			_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Time{}) // receive hears of a failure
		}
	})
}

func (s *socket) receive() {
	var err error
	for err == nil {
		err = s.receiveOne()
	}
	if closed, ok := errors.AsType[*websocket.CloseError](err); ok && closed.Code == websocket.ClosePolicyViolation {
		s.end(fmt.Errorf("%w by %s: %s", ErrUnauthorized, s.peer.Host, closed.Text))
	}
	s.end(s.peer.unreachable(errClosed))
}

func (s *socket) receiveOne() error {
	_, r, err := s.conn.NextReader()
	if err != nil {
		return err
	}
	reply, err := readMessage(r, maxMessage)
	if err != nil {
		return err
	}
	id, _ := strconv.ParseUint(string(idOf(reply)), 10, 64) // no call has the ID 0
	if caller := s.forget(id); caller != nil {
		caller <- reply
	}
	_, err = io.Copy(io.Discard, r)
	return err
}

func (s *socket) forget(id uint64) chan<- []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	caller := s.waiting[id]
	delete(s.waiting, id)
	return caller
}

// roundTrip sends a call and returns the reply. It ends with ctx, even if the peer does not read.
func (s *socket) roundTrip(ctx context.Context, id uint64, call []byte) ([]byte, error) {
	replies := make(chan []byte, 1)
	s.mu.Lock()
	s.waiting[id] = replies
	s.mu.Unlock()
	s.goroutines.start(func() { s.send(ctx, call) })

	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
		s.forget(id)
		s.goroutines.start(func() { s.send(s.open, encodeCancel(id)) })
		return nil, s.peer.unreachable(ctx.Err())
	case <-s.open.Done():
		if len(replies) > 0 {
			return <-replies, nil
		}
		return nil, s.failure()
	}
}

// send drops a message whose context ends before its turn.
func (s *socket) send(ctx context.Context, message []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if ctx.Err() == nil {
		_ = s.conn.WriteMessage(websocket.TextMessage, message) // receive hears of a failure, and of its reason
	}
}

// failure says why the socket has ended.
func (s *socket) failure() error {
	if cause := context.Cause(s.open); errors.Is(cause, ErrUnreachable) || errors.Is(cause, ErrUnauthorized) {
		return cause
	}
	return s.peer.unreachable(errClosed)
}
