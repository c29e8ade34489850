package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/filecoin-project/go-jsonrpc"
)

// Dial fills the struct that table points to with calls to whichever of the peers
// answers. It opens a websocket on first use, and again after losing it.
//
// hangUp fails the calls in flight and waits for the client's goroutines, except
// for those that send streams: a Read of the caller's data cannot be interrupted.
func Dial(table any, peers []Peer) (hangUp func()) {
	c := newConnection(context.Background(), peers)
	for _, m := range MethodsOf(table) {
		name, signature := m.Name, m.Func.Type()
		m.Func.Set(reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
			var results []reflect.Value
			var value any
			if signature.NumOut() == 2 {
				pointer := reflect.New(signature.Out(0))
				results, value = append(results, pointer.Elem()), pointer.Interface()
			}
			err := c.invoke(args[0].Interface().(context.Context), name, args[1:], value)
			return append(results, reflect.ValueOf(&err).Elem())
		}))
	}
	return c.close
}

var readerType = reflect.TypeFor[io.Reader]()

func (c *connection) invoke(ctx context.Context, name string, args []reflect.Value, value any) (err error) {
	s, err := c.socket(ctx)
	if err != nil {
		return err
	}
	params := make([]any, len(args))
	for i, arg := range args {
		params[i] = arg.Interface()
		if arg.Type() == readerType {
			// A stream outlives a call that succeeds, since the call may be asynchronous.
			data, _ := params[i].(io.Reader)
			ref := refTo(data)
			params[i] = ref
			stop := push(c.lifetime, s.peer, ref, data)
			defer func() {
				if err != nil {
					stop()
				}
			}()
		}
	}
	id := c.lastID.Add(1)
	encoded, err := encodeCall(id, name, params)
	if err != nil {
		return fmt.Errorf("encoding the call of %s: %w", name, err)
	}
	// A stock peer would answer this by closing the socket, with every call on it.
	if len(encoded) > maxMessage {
		return tooLarge("the call of "+name, maxMessage)
	}
	reply, err := s.roundTrip(ctx, id, encoded)
	if err != nil {
		return err
	}
	return decodeReply(s.peer, name, reply, value)
}

func decodeReply(peer Peer, name string, reply []byte, value any) error {
	if len(reply) > maxMessage {
		return tooLarge("the reply to "+name, maxMessage)
	}
	decoded := struct {
		Result any
		Error  *jsonrpc.JSONRPCError
	}{Result: value}
	switch err := json.Unmarshal(reply, &decoded); {
	case decoded.Error != nil && decoded.Error.Code == codeUnknownMethod:
		return fmt.Errorf("%s: %w", name, ErrUnsupported)
	case decoded.Error != nil:
		return &ReplyError{decoded.Error.Message}
	case err != nil:
		return fmt.Errorf("%s gave a reply to %s that is not of this API: %w", peer.Host, name, err)
	}
	return nil
}
