package api

import (
	"io"
	"reflect"
	"strings"
)

const (
	namespace = "Filecoin."
	rpcRoute  = "/rpc/v0"
)

var readerType = reflect.TypeFor[io.Reader]()

// A method is one function field of an API struct. Its first parameter is a
// context, and it returns an error, with at most one value before it.
type method struct {
	name  string
	roles []Role
	fn    reflect.Value
}

func methodsOf(table any) []method {
	value := reflect.ValueOf(table).Elem()
	var methods []method
	for _, field := range reflect.VisibleFields(value.Type()) {
		if field.Type.Kind() != reflect.Func {
			continue
		}
		m := method{name: field.Name, fn: value.FieldByIndex(field.Index)}
		for role := range strings.FieldsFuncSeq(field.Tag.Get("roles"), func(r rune) bool { return r == ',' }) {
			m.roles = append(m.roles, Role(role))
		}
		methods = append(methods, m)
	}
	return methods
}

func (m method) returnsValue() bool { return m.fn.Type().NumOut() == 2 }
