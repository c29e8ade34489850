package rpc

import (
	"reflect"
	"strings"
)

const namespace = "Filecoin."

// A Method is one function field of a table. Its first parameter is a
// context, and it returns an error, with at most one value before it.
type Method struct {
	Name string
	// Roles, from the field's roles tag, may call it besides an admin.
	Roles []Role
	// Func is the field itself, and can be set.
	Func reflect.Value
}

// MethodsOf lists the methods of the struct that table points to.
func MethodsOf(table any) []Method {
	value := reflect.ValueOf(table).Elem()
	var methods []Method
	for _, field := range reflect.VisibleFields(value.Type()) {
		if field.Type.Kind() != reflect.Func {
			continue
		}
		m := Method{Name: field.Name, Func: value.FieldByIndex(field.Index)}
		for role := range strings.FieldsFuncSeq(field.Tag.Get("roles"), func(r rune) bool { return r == ',' }) {
			m.Roles = append(m.Roles, Role(role))
		}
		methods = append(methods, m)
	}
	return methods
}

// ReturnsValue reports whether the method returns more than an error.
func (m Method) ReturnsValue() bool { return m.Func.Type().NumOut() == 2 }
