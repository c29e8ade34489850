package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/filecoin-project/go-jsonrpc"
)

// The errors that a client's calls wrap. Any other is the handler's own.
var (
	// ErrUnreachable means that no reply came. The call may have been carried out.
	ErrUnreachable = errors.New("no answer")
	// ErrUnauthorized means that the token was refused.
	ErrUnauthorized = errors.New("the token was refused")
	// ErrUnsupported means that the peer lacks the method, as a stock peer lacks our extensions.
	ErrUnsupported = errors.New("the peer does not have this method")
)

// JSON-RPC's error codes.
const (
	codeInvalidRequest = -32600
	codeUnknownMethod  = -32601
	codeInvalidParams  = -32602
)

// DialMiner returns a client, and a function that closes it. The client opens a
// websocket on first use, and again after losing it, to whichever of the
// endpoint's addresses answers. Each call returns when its context ends, and
// none is ever sent twice.
func DialMiner(e Endpoint) (*Miner, func()) { return dial[Miner](e) }

// DialWorker is DialMiner for a worker.
func DialWorker(e Endpoint) (*Worker, func()) { return dial[Worker](e) }

func dial[Table any](e Endpoint) (*Table, func()) {
	table := new(Table)
	c := newConnection(context.Background(), e)
	for _, m := range methodsOf(table) {
		name, signature := m.name, m.fn.Type()
		m.fn.Set(reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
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
	return table, c.close
}

type request struct {
	Version string `json:"jsonrpc"`
	ID      uint64 `json:"id"`
	Method  string `json:"method"`
	Params  []any  `json:"params"`
}

func (c *connection) invoke(ctx context.Context, name string, args []reflect.Value, value any) (err error) {
	s, err := c.socket(ctx)
	if err != nil {
		return err
	}
	call := request{Version: "2.0", ID: c.lastID.Add(1), Method: namespace + name, Params: make([]any, len(args))}
	for i, arg := range args {
		call.Params[i] = arg.Interface()
		if arg.Type() == readerType {
			// A stream outlives a call that succeeds, since the call may be asynchronous.
			data, _ := call.Params[i].(io.Reader)
			ref := refTo(data)
			call.Params[i] = ref
			stop := push(c.lifetime, s.peer, ref, data)
			defer func() {
				if err != nil {
					stop()
				}
			}()
		}
	}
	encoded, err := json.Marshal(call)
	if err != nil {
		return fmt.Errorf("encoding the call of %s: %w", name, err)
	}
	// A stock peer would answer this by closing the socket, with every call on it.
	if len(encoded) > maxMessage {
		return tooLarge("the call of "+name, maxMessage)
	}
	reply, err := s.roundTrip(ctx, call.ID, encoded)
	if err != nil {
		return err
	}
	return decodeReply(s.peer, name, reply, value)
}

func decodeReply(peer Endpoint, name string, reply []byte, value any) error {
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
		return errors.New(decoded.Error.Message)
	case err != nil:
		return fmt.Errorf("%s gave a reply to %s that is not of this API: %w", peer.Host(), name, err)
	}
	return nil
}
