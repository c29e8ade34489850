package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/jedib0t/go-pretty/v6/text"
	urfave "github.com/urfave/cli/v2"
)

// JSONFlag is the flag that Show heeds.
func JSONFlag() urfave.Flag { return Switch("json", "print JSON") }

// Switch is a flag that is off unless it is given.
func Switch(name, usage string) *urfave.BoolFlag {
	return &urfave.BoolFlag{Name: name, Usage: usage, DisableDefaultText: true}
}

// Show prints value as JSON under --json, and otherwise through render.
func Show[T any](c *urfave.Context, value T, render func(*Printer, T)) error {
	if c.Bool("json") {
		fillEmpty(reflect.ValueOf(&value))
		return writeJSON(c.App.Writer, value)
	}
	p := NewPrinter(c.App.Writer)
	render(p, value)
	return p.Err()
}

// Donef confirms on standard output what a command has done.
func Donef(c *urfave.Context, format string, values ...any) error {
	line := Sprintf(format, values...)
	type confirmation struct{ Done string }
	return Show(c, confirmation{text.StripEscape(string(line))}, func(p *Printer, _ confirmation) { p.Linef("%s", line) })
}

func writeJSON(out io.Writer, value any) error { return writeIndented(out, value, "  ") }

// writeIndented writes JSON, on one line if indent is empty.
func writeIndented(out io.Writer, value any, indent string) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// encoding/json leaves DEL, the C1 controls and the bidirectional marks as they are.
	var safe strings.Builder
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// fillEmpty replaces nil lists and maps with empty ones, so that a script never
// has to loop over null. Bytes are a value, and stay null.
func fillEmpty(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		fillEmpty(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fillEmpty(field)
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		if v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		for i := range v.Len() {
			fillEmpty(v.Index(i))
		}
	case reflect.Map:
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		for _, key := range v.MapKeys() {
			element := reflect.New(v.Type().Elem()).Elem()
			element.Set(v.MapIndex(key))
			fillEmpty(element)
			v.SetMapIndex(key, element)
		}
	}
}
