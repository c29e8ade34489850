package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sealyard/sealyard/internal/units"
)

const (
	// ConfigName is the name of the file of settings in a repo.
	ConfigName = "config.toml"

	maxConfigSize = 1 << 20
)

// A configFile is the layout of a file of settings. It does not know which keys there are.
type configFile struct {
	path string
	// text is UTF-8 without a byte order mark, however the file was saved.
	text []byte
	// values has the decoded value of each key above the first table.
	values map[string]any

	// entries and commented stand above the first table, and nested below it.
	entries, commented, nested []configEntry
	tables                     []configEntry
}

// A configEntry is a key with its value, or a table's header.
type configEntry struct {
	// key has dots between its parts.
	key  string
	line int
	// start and end are its offsets in the text, without a comment that follows it.
	start, end int
}

var commentedKey = regexp.MustCompile(`^#\s*([\w-]+)\s*=`)

// readConfigFile takes a missing file for an empty one.
func readConfigFile(path string) (*configFile, error) {
	info, err := os.Stat(path) // before opening, which would wait on a pipe
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return &configFile{path: path}, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxConfigSize:
		return nil, fmt.Errorf("%s is not a regular file of at most %s", path, units.Bytes(maxConfigSize))
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parseConfig(path, text)
}

func parseConfig(path string, text []byte) (*configFile, error) {
	f := &configFile{path: path, text: text}
	if err := toml.Unmarshal(text, &f.values); err != nil {
		return nil, f.syntaxError(err)
	}
	parser := unstable.Parser{KeepComments: true}
	parser.Reset(text)
	for parser.NextExpression() {
		f.add(parser.Expression())
	}
	return f, parser.Error()
}

// syntaxError does not quote the line, which may hold a secret.
func (f *configFile) syntaxError(err error) error {
	syntax, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	line, _ := syntax.Position()
	return f.errorAt(line, `%s; the file is TOML in UTF-8, with each key once, and quotes around text and units, as in key = "10s"`,
		strings.TrimPrefix(syntax.Error(), "toml: "))
}

func (f *configFile) add(expression *unstable.Node) {
	if expression.Kind == unstable.Comment {
		if match := commentedKey.FindSubmatch(expression.Data); match != nil && len(f.tables) == 0 {
			f.commented = append(f.commented, f.entryAt(string(match[1]), expression.Raw))
		}
		return
	}
	var parts []string
	var lastPart unstable.Range
	for key := expression.Key(); key.Next(); {
		parts, lastPart = append(parts, string(key.Node().Data)), key.Node().Raw
	}
	switch key := strings.Join(parts, "."); {
	case expression.Kind != unstable.KeyValue:
		f.tables = append(f.tables, f.entryAt(key, lastPart))
	case len(f.tables) > 0:
		f.nested = append(f.nested, f.entryAt(key, expression.Raw))
	default:
		f.entries = append(f.entries, f.entryAt(key, expression.Raw))
	}
}

func (f *configFile) entryAt(key string, raw unstable.Range) configEntry {
	start := int(raw.Offset)
	return configEntry{key: key, line: 1 + bytes.Count(f.text[:start], []byte("\n")), start: start, end: start + int(raw.Length)}
}

func (f *configFile) errorAt(line int, format string, values ...any) error {
	return fmt.Errorf("%s, line %d: %w", f.path, line, fmt.Errorf(format, values...))
}

var keySeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// foldKey makes worker-timeout, WORKER_TIMEOUT and WorkerTimeout the same key.
func foldKey(key string) string { return strings.ToLower(keySeparators.Replace(key)) }
