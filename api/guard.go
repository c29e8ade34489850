package api

import (
	"reflect"

	"github.com/sealyard/sealyard/internal/rpc"
)

// Guard makes every method of a table ask permit first, and fail with its error.
// It returns the table. A nil permit allows everything, at no cost.
func Guard[Table Miner | Worker | Index](table *Table, permit func() error) *Table {
	if permit == nil {
		return table
	}
	for _, m := range rpc.MethodsOf(table) {
		if m.Func.IsNil() {
			continue
		}
		signature, inner := m.Func.Type(), reflect.ValueOf(m.Func.Interface())
		m.Func.Set(reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
			err := permit()
			if err == nil {
				return inner.Call(args)
			}
			if m.ReturnsValue() {
				return []reflect.Value{reflect.Zero(signature.Out(0)), reflect.ValueOf(&err).Elem()}
			}
			return []reflect.Value{reflect.ValueOf(&err).Elem()}
		}))
	}
	return table
}
