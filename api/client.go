package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"github.com/filecoin-project/go-state-types/abi"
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

// DialMiner returns a client, and a function that closes it. The client opens a
// websocket on first use, and again after losing it. Each call returns when its
// context ends, and none is ever sent twice.
func DialMiner(e Endpoint) (*Miner, func()) { return dial[Miner](e) }

// DialWorker is DialMiner for a worker.
func DialWorker(e Endpoint) (*Worker, func()) { return dial[Worker](e) }

func dial[Table any](e Endpoint) (*Table, func()) {
	table := new(Table)
	methods := methodsOf(table)
	c := newConnection(e, methods)
	for _, m := range methods {
		m.fn.Set(reflect.MakeFunc(m.fn.Type(), func(args []reflect.Value) []reflect.Value {
			var results []reflect.Value
			var value any
			if m.returnsValue() {
				pointer := reflect.New(m.fn.Type().Out(0))
				results, value = append(results, pointer.Elem()), pointer.Interface()
			}
			err := c.invoke(args[0].Interface().(context.Context), m.name, args[1:], value)
			return append(results, reflect.ValueOf(&err).Elem())
		}))
	}
	return table, c.close
}

func (c *connection) invoke(ctx context.Context, name string, args []reflect.Value, value any) (err error) {
	params := make([]any, len(args))
	for i, arg := range args {
		params[i] = arg.Interface()
		if arg.Type() == readerType {
			// A stream outlives a call that succeeds, since the call may be asynchronous.
			data, _ := params[i].(io.Reader)
			var stop func()
			params[i], stop = c.push(data)
			defer func() {
				if err != nil {
					stop()
				}
			}()
		}
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return fmt.Errorf("encoding the call of %s: %w", name, err)
	}
	reply, err := c.call(ctx, name, encoded)
	if err != nil || value == nil || reply == nil {
		return err
	}
	if err := json.Unmarshal(reply, value); err != nil {
		return fmt.Errorf("%s gave a reply to %s that is not of this API: %w", c.endpoint.Host(), name, err)
	}
	return nil
}

// PieceRoute is where the miner serves a piece's original bytes, as a gorilla/mux pattern.
const PieceRoute = "/sectors/{number:[0-9]+}/pieces/{index:[0-9]+}"

// ReadPiece streams one of a sector's files from the miner. The first has index 0.
func (e Endpoint) ReadPiece(ctx context.Context, number abi.SectorNumber, index int) (io.ReadCloser, error) {
	response, err := e.get(ctx, fmt.Sprintf("/sectors/%d/pieces/%d", number, index))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, e.refusal(response)
	}
	return response.Body, nil
}

// direct is for peers on the LAN, which no proxy from the environment is meant for.
var direct = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (e Endpoint) get(ctx context.Context, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL(path), http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header = e.Header()
	response, err := direct.Do(request)
	if err != nil {
		return nil, e.unreachable(err)
	}
	return response, nil
}

// refusal closes a response that is not a success, and returns its reason.
func (e Endpoint) refusal(response *http.Response) error {
	defer response.Body.Close()
	reason := httpError{Error: e.Host() + " answered " + response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 4<<10)).Decode(&reason) // the status will do without it
	if response.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%w by %s: %s", ErrUnauthorized, e.Host(), reason.Error)
	}
	return errors.New(reason.Error)
}

// unreachable keeps only the innermost cause, since the layers above it repeat the address.
func (e Endpoint) unreachable(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, e.Host(), err)
}
