package paths

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/xrash/smetrics"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	maxConfigSize = 1 << 20
	// A key this many edits from a setting's is taken for a slip of it.
	maxKeySlips = 3
)

// readText reads a settings file as UTF-8, or as what its byte order mark says.
func readText(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigSize {
		return nil, fmt.Errorf("%s is above the limit of %s", name, units.Bytes(maxConfigSize))
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

// readJSON ignores unknown keys, as Lotus does. Its errors have their line.
func readJSON(name string, value any) error {
	text, err := readText(name)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s, line %d: %w", name, lineAt(text, syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s, line %d: %s must be %s, and is a JSON %s",
			name, lineAt(text, wrong.Offset), cmp.Or(wrong.Field, "the file"), describeType(wrong.Type), wrong.Value)
	}
	return err
}

// lineAt gives the line of the last byte that a decoder has read.
func lineAt(text []byte, read int64) int {
	return 1 + bytes.Count(text[:min(max(read-1, 0), int64(len(text)))], []byte("\n"))
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Uint64:
		return "a whole number, without quotes or a unit"
	case reflect.String:
		return "text in double quotes"
	case reflect.Slice:
		return "a list in [ ]"
	default:
		return "an object in { }"
	}
}

// PathWarnings names what has no effect in a path's sectorstore.json.
func PathWarnings(dir string) []string {
	warnings := keyWarnings(filepath.Join(dir, pathConfigName), reflect.TypeFor[storiface.PathConfig]())
	if _, err := ReadPathConfig(dir); errors.As(err, new(filterError)) {
		warnings = append(warnings, err.Error()+", so it matches nothing")
	}
	return warnings
}

// RepoWarnings names what has no effect in a repo's storage.json.
func RepoWarnings(repo string) []string {
	return keyWarnings(filepath.Join(repo, repoConfigName), reflect.TypeFor[repoConfig]())
}

func logWarnings(warnings []string) {
	for _, warning := range warnings {
		log.Warn(warning)
	}
}

// keyWarnings names each key of a file that is not a field of its type, or that is repeated.
func keyWarnings(name string, of reflect.Type) []string {
	text, _ := readText(name) // readJSON says what is wrong with a file that cannot be read or parsed
	checker := keyChecker{name: name, text: text}
	checker.decoder = jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_ = checker.checkValue(of)
	return checker.warnings
}

// A keyChecker walks a JSON text beside the type that it is read into.
type keyChecker struct {
	name     string
	text     []byte
	decoder  *jsontext.Decoder
	warnings []string
}

func (c *keyChecker) checkValue(of reflect.Type) (err error) {
	opening := c.decoder.PeekKind()
	isObject, isList := opening == '{' && of.Kind() == reflect.Struct, opening == '[' && of.Kind() == reflect.Slice
	if !isObject && !isList {
		return c.decoder.SkipValue()
	}
	seen := map[string]bool{}
	for _, err = c.decoder.ReadToken(); err == nil; {
		switch next := c.decoder.PeekKind(); {
		case next == '}' || next == ']':
			_, err = c.decoder.ReadToken()
			return err
		case isObject:
			err = c.checkMember(of, seen)
		default:
			err = c.checkValue(of.Elem())
		}
	}
	return err
}

func (c *keyChecker) checkMember(of reflect.Type, seen map[string]bool) error {
	token, err := c.decoder.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	field, known := of.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key) })
	switch {
	case !known:
		c.warn("%.64q is not a setting, and has no effect: %s", key, suggestKey(key, of))
		return c.decoder.SkipValue()
	case seen[field.Name]:
		c.warn("%s is set again, and only this value counts", field.Name)
	}
	seen[field.Name] = true
	return c.checkValue(field.Type)
}

func (c *keyChecker) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf("%s, line %d: ", c.name, lineAt(c.text, c.decoder.InputOffset()))+fmt.Sprintf(format, args...))
}

func suggestKey(key string, of reflect.Type) string {
	var names []string
	for field := range of.Fields() {
		names = append(names, field.Name)
	}
	slips := func(name string) int {
		return smetrics.WagnerFischer(strings.ToLower(key), strings.ToLower(name), 1, 1, 1)
	}
	closest := slices.MinFunc(names, func(a, b string) int { return slips(a) - slips(b) })
	if slips(closest) <= min(maxKeySlips, len(closest)/2) {
		return "did you mean " + closest + "?"
	}
	return "the settings here are " + strings.Join(names, ", ")
}
