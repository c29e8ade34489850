package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"

	"github.com/filecoin-project/go-jsonrpc"

	"github.com/sealyard/sealyard/storiface"
)

// A handler is one method as go-jsonrpc sees it. It takes raw parameters, so
// that nothing is decoded and no stream is opened for a caller without the right.
type handler struct {
	method  Method
	streams *streams
}

type paramsError string

func (e paramsError) Error() string { return string(e) }

// Call checks the caller, decodes the parameters and runs the method.
func (h *handler) Call(ctx context.Context, raw jsonrpc.RawParams) (value any, err error) {
	m := h.method
	if !Caller(ctx).mayActAs(m.Roles) {
		weakest := append(m.Roles[:len(m.Roles):len(m.Roles)], RoleAdmin)[0]
		return nil, fmt.Errorf("missing permission to invoke '%s' (need '%s')", m.Name, weakest)
	}

	args, err := h.decode(ctx, raw)
	// A call that was started owns its stream, and closes it.
	defer func() {
		if _, started := value.(storiface.CallID); !started {
			closeStreams(args)
		}
	}()
	if err != nil {
		return nil, paramsError(fmt.Sprintf("parameters of %s: %s", m.Name, err))
	}

	results := m.Func.Call(append([]reflect.Value{reflect.ValueOf(ctx)}, args...))
	if err, _ := results[len(results)-1].Interface().(error); err != nil {
		return nil, err
	}
	if m.ReturnsValue() {
		value = results[0].Interface()
	}
	return value, nil
}

// paramsOf returns the parameters that the dispatcher has set aside, or else splits those that came through go-jsonrpc.
func paramsOf(ctx context.Context, raw []byte) (params []json.RawMessage, err error) {
	aside, ok := ctx.Value(paramsKey{}).(*[]json.RawMessage)
	if !ok {
		return elementsOf(raw)
	}
	params, *aside = *aside, nil // ctx may outlive the call
	return params, nil
}

func (h *handler) decode(ctx context.Context, raw []byte) (args []reflect.Value, err error) {
	params, err := paramsOf(ctx, raw)
	if err != nil {
		return nil, err
	}
	signature := h.method.Func.Type()
	if want := signature.NumIn() - 1; len(params) != want {
		return nil, fmt.Errorf("got %d, want %d", len(params), want)
	}
	for i, param := range params {
		arg := reflect.New(signature.In(i + 1))
		if reader, ok := arg.Interface().(*io.Reader); ok {
			*reader, err = h.streams.open(param)
		} else {
			err = DecodeValue(param, arg.Interface())
		}
		if err != nil {
			return args, fmt.Errorf("number %d: %w", i+1, err)
		}
		args = append(args, arg.Elem())
	}
	return args, nil
}

func closeStreams(args []reflect.Value) {
	for _, arg := range args {
		if stream, ok := arg.Interface().(io.Closer); ok {
			_ = stream.Close() // nothing was written to it
		}
	}
}
