package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/sealyard/sealyard/internal/units"
)

const (
	// maxCalls bounds the calls that run at once on one websocket.
	maxCalls = 4096
	// A caller without a token can only ask for the version.
	maxAnonymousCalls   = 8
	maxAnonymousSockets = 64
	anonymousLifetime   = time.Minute

	// recheckInterval bounds how long an idle socket, or a running call, outlasts its token.
	recheckInterval = 5 * time.Second
	closeTimeout    = time.Second
	// maxCloseText is what fits a websocket's closing frame.
	maxCloseText = 123
)

var upgrader = websocket.Upgrader{WriteBufferSize: writeBuffer, WriteBufferPool: &writeBuffers}

// A conversation is the server's end of a websocket. go-jsonrpc's own bounds no
// calls, never looks at the token again, and hangs up on a message that is too large.
type conversation struct {
	*dispatcher
	conn  *websocket.Conn
	token string
	limit int
	// slots has a value for each running call.
	slots chan struct{}
	calls sync.WaitGroup
	open  context.Context
	end   func()

	// midMessage is set while a message is read, or waits for its turn.
	midMessage atomic.Bool

	writing sync.Mutex
	// cancels holds a context.CancelFunc for each running call, by its ID as JSON.
	cancels sync.Map
}

func (d *dispatcher) serveSocket(w http.ResponseWriter, r *http.Request, limit int) {
	ctx, calls := r.Context(), maxCalls
	if Caller(ctx) == RoleAnyone {
		defer d.anonymous.Add(-1)
		if d.anonymous.Add(1) > maxAnonymousSockets {
			WriteError(w, http.StatusTooManyRequests, fmt.Errorf("%d websockets without a token are open, which is the limit", maxAnonymousSockets))
			return
		}
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, anonymousLifetime)
		defer cancel()
		calls = maxAnonymousCalls
	}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered
	}
	defer Vouch(ctx) // net/http reports no end of a connection that it has handed over

	c := &conversation{dispatcher: d, conn: conn, limit: limit, slots: make(chan struct{}, calls)}
	c.token, _ = tokenOf(r) // it was admitted
	c.open, c.end = context.WithCancel(ctx)
	defer c.calls.Wait()
	defer c.end()
	context.AfterFunc(c.open, func() { _ = conn.Close() })
	c.keepChecking()
	for err == nil {
		err = c.receive()
	}
}

func (c *conversation) keepChecking() {
	time.AfterFunc(recheckInterval, func() {
		if c.open.Err() == nil && c.tokenHolds() {
			c.keepChecking()
			c.showLife()
		}
	})
}

// showLife keeps a caller whose message waits for its turn from hanging up, since its
// pings are not read meanwhile. It also ends the wait of a caller that has gone.
func (c *conversation) showLife() {
	if !c.midMessage.Load() {
		return
	}
	err := c.conn.WriteControl(websocket.PongMessage, nil, time.Now().Add(paceTime))
	if failure, _ := errors.AsType[net.Error](err); err != nil && (failure == nil || !failure.Timeout()) { // A long reply may be in the way.
		c.end()
	}
}

// tokenHolds ends the conversation, with the reason, once its token has expired or is revoked.
func (c *conversation) tokenHolds() bool {
	if c.token == "" {
		return true
	}
	_, err := c.verify(c.open, c.token)
	if err == nil || errors.Is(err, ErrUnreachable) {
		return true
	}
	goodbye := websocket.FormatCloseMessage(websocket.ClosePolicyViolation, units.Clip(err.Error(), maxCloseText))
	_ = c.conn.WriteControl(websocket.CloseMessage, goodbye, time.Now().Add(closeTimeout)) // it ends either way
	c.end()
	return false
}

func (c *conversation) receive() error {
	_, r, err := c.conn.NextReader()
	if err != nil {
		return err
	}
	c.midMessage.Store(true)
	message, release, err := c.intake.read(c.open, r, c.limit, c.conn.SetReadDeadline)
	c.midMessage.Store(false)
	if err != nil {
		return err
	}
	o := outlineOf(message)
	err = o.check(len(message), c.limit)
	if err == nil {
		err = c.start(o, message, release)
	}
	if err != nil {
		release()
		c.send(refusalOf(o, err))
	}
	_, err = io.Copy(io.Discard, r) // the rest of a message that is too large
	return err
}

// start calls release once it has no more use for the message, unless it fails.
func (c *conversation) start(o outline, message []byte, release func()) error {
	if string(o.method) == `"`+cancelMethod+`"` {
		c.cancel(o.params)
		release()
		return nil
	}
	select {
	case c.slots <- struct{}{}:
	default:
		return fmt.Errorf("%d calls are running on this connection, which is the limit", cap(c.slots))
	}
	id := string(o.id)
	ctx, cancel := context.WithCancel(c.open)
	c.cancels.Store(id, cancel)
	c.calls.Go(func() {
		var reply bytes.Buffer
		if c.tokenHolds() {
			c.run(ctx, o, message, &reply)
		}
		release()
		c.cancels.Delete(id)
		cancel()
		c.send(reply.Bytes())
		<-c.slots // only now, so that a caller who reads no replies cannot pile them up
	})
	return nil
}

func (c *conversation) cancel(ids []json.RawMessage) {
	for _, id := range ids {
		if cancel, ok := c.cancels.Load(string(id)); ok {
			cancel.(context.CancelFunc)()
		}
	}
}

// send sends nothing for a notification, whose reply is empty.
func (c *conversation) send(reply []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if len(reply) > 0 && c.open.Err() == nil && c.conn.WriteMessage(websocket.TextMessage, reply) != nil {
		c.end()
	}
}
