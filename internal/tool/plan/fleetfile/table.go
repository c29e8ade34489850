package fleetfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A table is a TOML table that knows its lines, and keeps the first error of
// its whole document, so that its readers need not check each value.
type table struct {
	*document
	// path is how lines names it: "" for the top, "/box/2" for the third box.
	path   string
	values map[string]any
}

type document struct {
	lines map[string]int
	err   error
}

func parseTOML(text []byte) (table, error) {
	top := table{document: &document{}}
	if err := toml.Unmarshal(text, &top.values); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return top, fmt.Errorf(`line %d: %s (text and values with units need plain quotes, as in memory = "512GiB")`,
				line, strings.TrimPrefix(syntax.Error(), "toml: "))
		}
		return top, err
	}
	top.lines = findLines(text)
	return top, nil
}

// findLines gives the line of each table and key of a valid document.
func findLines(text []byte) map[string]int {
	lines, seen := map[string]int{}, map[string]int{}
	var parser unstable.Parser
	var current string
	line, counted := 1, uint32(0)
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		path := ""
		if expression.Kind == unstable.KeyValue {
			path = current
		}
		for parts := expression.Key(); parts.Next(); {
			offset := max(counted, parts.Node().Raw.Offset)
			line, counted = line+strings.Count(string(text[counted:offset]), "\n"), offset
			path += "/" + string(parts.Node().Data)
			if lines[path] == 0 {
				lines[path] = line
			}
			if parts.IsLast() && expression.Kind == unstable.ArrayTable {
				seen[path]++
			}
			if seen[path] > 0 {
				path += "/" + strconv.Itoa(seen[path]-1)
			}
		}
		lines[path] = line
		if expression.Kind != unstable.KeyValue {
			current = path
		}
	}
	return lines
}

// line is that of a key, or else of the nearest table around it.
func (t table) line(key string) int {
	for path := t.path + "/" + key; path != ""; path = path[:strings.LastIndex(path, "/")] {
		if line := t.lines[path]; line > 0 {
			return line
		}
	}
	return 0
}

func (t table) fail(key, format string, args ...any) {
	if t.err != nil {
		return
	}
	t.err = fmt.Errorf(format, args...)
	if t.line(key) > 0 {
		t.err = fmt.Errorf("line %d: %w", t.line(key), t.err)
	}
}

// keys lists the keys as they were written, in the order of the file.
func (t table) keys() []string {
	keys := slices.Sorted(maps.Keys(t.values))
	slices.SortStableFunc(keys, func(a, b string) int { return t.line(a) - t.line(b) })
	return keys
}

// plainKey lets Sector-Size stand for sector_size.
func plainKey(key string) string {
	return strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(key)))
}

// find returns a key as it was written, or "".
func (t table) find(name string) string {
	for key := range t.values {
		if plainKey(key) == name {
			return key
		}
	}
	return ""
}

// expect refuses unknown and repeated keys, and then missing ones.
func (t table) expect(required, optional []string) {
	known, seen := slices.Concat(required, optional), map[string]bool{}
	for _, key := range t.keys() {
		switch name := plainKey(key); {
		case !slices.Contains(known, name):
			t.fail(key, "unknown key %q: the keys here are %s", key, strings.Join(known, ", "))
		case seen[name]:
			t.fail(key, "%s is given twice", name)
		default:
			seen[name] = true
		}
	}
	for _, name := range required {
		if !seen[name] {
			t.fail("", "%s is missing", name)
		}
	}
}

// text returns a plain value as text, so that 8 and "8" are the same.
func (t table) text(key string) string {
	switch value := t.values[key].(type) {
	case map[string]any, []any:
		t.fail(key, "%q must be a single value", key)
		return ""
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return fmt.Sprint(value)
	}
}

// read parses the value of a name into its place, if the table has one.
func read[T any](t table, name string, into *T, parse func(string) (T, error)) {
	if key := t.find(name); key != "" {
		*into = parseKey(t, key, parse)
	}
}

func parseKey[T any](t table, key string, parse func(string) (T, error)) T {
	value, err := parse(t.text(key))
	if err != nil {
		t.fail(key, "%s = %.40q: %w", key, t.text(key), err)
	}
	return value
}

// child returns the table under a name, which is empty if there is none.
func (t table) child(name string) table {
	key := t.find(name)
	values, ok := t.values[key].(map[string]any)
	if key != "" && !ok {
		t.fail(key, "%s must be a table, as in %s = { NAME = \"value\" }", name, name)
	}
	return table{t.document, t.path + "/" + key, values}
}

// children returns the tables of a [[name]]. A lone [name] counts as one.
func (t table) children(name string) []table {
	key := t.find(name)
	list, isList := t.values[key].([]any)
	if key != "" && !isList {
		return []table{t.child(name)}
	}
	var tables []table
	for i, item := range list {
		values, ok := item.(map[string]any)
		if !ok {
			t.fail(key, "begin each %s with a line [[%s]]", name, name)
		}
		tables = append(tables, table{t.document, fmt.Sprintf("%s/%s/%d", t.path, key, i), values})
	}
	return tables
}
