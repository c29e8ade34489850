package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/filecoin-project/go-jsonrpc"
	"github.com/gorilla/websocket"
)

// go-jsonrpc's error codes.
const (
	codeUnknownMethod = -32601
	codeInvalidParams = -32602
	codeSocketClosed  = -1111111
)

type rawCall = func(context.Context, jsonrpc.RawParams) (json.RawMessage, error)

// A connection wraps go-jsonrpc's websocket client, whose dial and calls outlive
// their deadlines and whose reconnection waits up to 5 s for no caller.
type connection struct {
	endpoint Endpoint
	// shape is a struct with one rawCall per method, for go-jsonrpc to fill.
	shape    reflect.Type
	lifetime context.Context
	close    func()

	mu     sync.Mutex
	socket *socket
}

// A socket is one attempt to dial. Its fields are set once dialled is closed.
type socket struct {
	dialled chan struct{}
	calls   reflect.Value
	err     error
	hangUp  func()
}

func newConnection(e Endpoint, methods []method) *connection {
	fields := make([]reflect.StructField, len(methods))
	for i, m := range methods {
		fields[i] = reflect.StructField{Name: m.name, Type: reflect.TypeFor[rawCall]()}
	}
	c := &connection{endpoint: e, shape: reflect.StructOf(fields)}
	c.lifetime, c.close = context.WithCancel(context.Background())
	return c
}

func (c *connection) call(ctx context.Context, name string, params []byte) (json.RawMessage, error) {
	type outcome struct {
		reply json.RawMessage
		err   error
	}
	done := make(chan outcome, 1)
	// An abandoned call ends with its socket, after 30 s of silence at most.
	go func() {
		reply, sent, err := c.send(ctx, name, params)
		if !sent && ctx.Err() == nil {
			reply, _, err = c.send(ctx, name, params)
		}
		done <- outcome{reply, err}
	}()
	select {
	case o := <-done:
		return o.reply, o.err
	case <-ctx.Done():
		return nil, c.endpoint.unreachable(ctx.Err())
	}
}

// send makes one try. sent is false if an idle socket turned out to be closed.
func (c *connection) send(ctx context.Context, name string, params []byte) (reply json.RawMessage, sent bool, err error) {
	s := c.open()
	if <-s.dialled; s.err != nil {
		return nil, true, s.err
	}
	if ctx.Err() != nil {
		return nil, true, c.endpoint.unreachable(ctx.Err())
	}
	reply, err = s.calls.FieldByName(name).Interface().(rawCall)(ctx, params)

	remote, answered := errors.AsType[*jsonrpc.JSONRPCError](err)
	switch {
	case err == nil:
		return reply, true, nil
	case answered && remote.Code == codeUnknownMethod:
		return nil, true, fmt.Errorf("%s: %w", name, ErrUnsupported)
	case answered && remote.Code != codeSocketClosed:
		return nil, true, errors.New(remote.Message)
	}
	c.discard(s)
	// A call in flight gets codeSocketClosed. Only one that never left gets this.
	sent = !strings.HasSuffix(err.Error(), "websocket routine exiting")
	return nil, sent, c.endpoint.unreachable(errors.New("the connection was closed"))
}

func (c *connection) open() *socket {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket == nil {
		ctx, hangUp := context.WithCancel(c.lifetime)
		c.socket = &socket{dialled: make(chan struct{}), hangUp: hangUp}
		go c.dial(ctx, c.socket)
	}
	return c.socket
}

func (c *connection) discard(s *socket) {
	s.hangUp()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket == s {
		c.socket = nil
	}
}

func (c *connection) dial(ctx context.Context, s *socket) {
	defer close(s.dialled)
	calls := reflect.New(c.shape)
	err := ctx.Err()
	if err == nil {
		address := strings.Replace(c.endpoint.URL(rpcRoute), "http", "ws", 1)
		_, err = jsonrpc.NewMergeClient(ctx, address, strings.TrimSuffix(namespace, "."),
			[]any{calls.Interface()}, c.endpoint.Header(), jsonrpc.WithNoReconnect())
	}
	if err == nil {
		s.calls = calls.Elem()
		return
	}
	s.err = c.explainDial(ctx, err)
	c.discard(s)
}

// explainDial asks a server that refused the upgrade again, as the library drops its answer.
func (c *connection) explainDial(ctx context.Context, err error) error {
	if !errors.Is(err, websocket.ErrBadHandshake) {
		return c.endpoint.unreachable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, streamWait)
	defer cancel()
	response, err := c.endpoint.get(ctx, rpcRoute)
	if err != nil {
		return err
	}
	if err = c.endpoint.refusal(response); errors.Is(err, ErrUnauthorized) {
		return err
	}
	return c.endpoint.unreachable(err)
}
