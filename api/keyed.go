package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/rpc"
	"github.com/sealyard/sealyard/storiface"
)

// Keyed returns a view of the worker whose asynchronous methods start their
// call under id, so that a start whose reply was lost can be sent again. On a
// stock worker they fail with ErrUnsupported, and start nothing. AddPiece and
// DataCid stay as they are, since a stream cannot be sent twice.
func (w *Worker) Keyed(id uuid.UUID) *Worker {
	keyed := *w
	for _, m := range keyableMethods(&keyed) {
		m.Func.Set(reflect.MakeFunc(m.Func.Type(), func(args []reflect.Value) []reflect.Value {
			call, err := w.startKeyed(args[0].Interface().(context.Context), id, m.Name, args[1:])
			return []reflect.Value{reflect.ValueOf(call), reflect.ValueOf(&err).Elem()}
		}))
	}
	return &keyed
}

func (w *Worker) startKeyed(ctx context.Context, id uuid.UUID, name string, args []reflect.Value) (_ storiface.CallID, err error) {
	if w.CallStart == nil {
		return storiface.CallID{}, ErrUnsupported
	}
	params := make([]json.RawMessage, len(args))
	for i, arg := range args {
		if params[i], err = rpc.AppendValue(nil, arg.Interface()); err != nil {
			return storiface.CallID{}, fmt.Errorf("encoding the call of %s: %w", name, err)
		}
	}
	return w.CallStart(ctx, id, name, params)
}

type callKey struct{}

// CallKey returns the ID that the miner chose for the call that a handler is
// asked to start, or zeros if it chose none.
func CallKey(ctx context.Context) uuid.UUID {
	id, _ := ctx.Value(callKey{}).(uuid.UUID)
	return id
}

// ServeKeyed sets CallStart to a handler that runs the table's other handlers,
// which must honour CallKey.
func (w *Worker) ServeKeyed() {
	methods := keyableMethods(w)
	w.CallStart = func(ctx context.Context, id uuid.UUID, name string, params []json.RawMessage) (storiface.CallID, error) {
		i := slices.IndexFunc(methods, func(m rpc.Method) bool { return m.Name == name && !m.Func.IsNil() })
		if i < 0 || id == uuid.Nil {
			return storiface.CallID{}, fmt.Errorf("this worker cannot start %.64q under the ID %s", name, id)
		}
		signature := methods[i].Func.Type()
		if want := signature.NumIn() - 1; len(params) != want {
			return storiface.CallID{}, fmt.Errorf("parameters of %s: got %d, want %d", name, len(params), want)
		}
		args := []reflect.Value{reflect.ValueOf(context.WithValue(ctx, callKey{}, id))}
		for n, param := range params {
			arg := reflect.New(signature.In(n + 1))
			if err := rpc.DecodeValue(param, arg.Interface()); err != nil {
				return storiface.CallID{}, fmt.Errorf("parameters of %s: number %d: %w", name, n+1, err)
			}
			args = append(args, arg.Elem())
		}
		results := methods[i].Func.Call(args)
		err, _ := results[1].Interface().(error)
		return results[0].Interface().(storiface.CallID), err
	}
}

// keyableFields are the asynchronous methods that take no stream. Every start needs the list.
var keyableFields = sync.OnceValue(func() []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Worker]()), func(field reflect.StructField) bool {
		signature := field.Type
		return signature.Kind() != reflect.Func || field.Name == "CallStart" ||
			signature.Out(0) != reflect.TypeFor[storiface.CallID]() || signature.In(signature.NumIn()-1) == reflect.TypeFor[io.Reader]()
	})
})

func keyableMethods(w *Worker) (methods []rpc.Method) {
	for _, field := range keyableFields() {
		methods = append(methods, rpc.Method{Name: field.Name, Func: reflect.ValueOf(w).Elem().FieldByIndex(field.Index)})
	}
	return methods
}
