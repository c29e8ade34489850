package child

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/sealyard/sealyard/internal/units"
)

// Limits on how much of a child's words an error or a warning quotes.
const (
	maxQuoteSize = 2048
	// A failure's own line quotes a few lines of the log, and LogTail gives more.
	quotedLines  = 2
	maxTailLines = 40
	maxTailSize  = 6 << 10
)

var (
	colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// rustPanic matches a panic's first line. Its message is on the next.
	rustPanic = regexp.MustCompile(`thread '.*panicked at `)
)

// A loggedError is one line, and keeps the end of the child's log beside it.
type loggedError struct {
	error
	tail []string
}

func (e loggedError) Unwrap() error { return e.error }

// LogTail returns the last lines that a failed task logged, safe for a terminal.
func LogTail(err error) []string {
	logged, _ := errors.AsType[loggedError](err)
	return logged.tail
}

// withLog adds a log's first panic to a failure, or else its end. Later panics are
// only the library's other threads, finding that the first has gone.
func withLog(err error, path, knownError string) error {
	tail := readTail(path, knownError)
	if first := firstPanic(path); first != "" {
		return loggedError{fmt.Errorf("%w; its first panic: %s", err, first), tail}
	}
	if len(tail) == 0 {
		return err
	}
	quote := strings.Join(tail[max(len(tail)-quotedLines, 0):], " | ")
	quote = strings.ToValidUTF8(quote[max(len(quote)-maxQuoteSize/2, 0):], "")
	return loggedError{fmt.Errorf("%w; its log ends: %s", err, quote), tail}
}

func firstPanic(path string) string {
	var lines []string
	scanLog(path, 0, func(line []byte) {
		if len(lines) == 1 || len(lines) == 0 && rustPanic.Match(line) {
			lines = append(lines, string(line))
		}
	})
	return oneLine(strings.Join(lines, ""))
}

// readTail returns the end of a log, up to where it repeats the known error.
func readTail(path, knownError string) []string {
	log, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil {
		return nil
	}
	buffer := make([]byte, maxTailSize)
	n, _ := log.ReadAt(buffer, max(info.Size()-maxTailSize, 0))
	tail := string(buffer[:n])
	if repeat := strings.LastIndex(tail, knownError); knownError != "" && repeat >= 0 {
		tail = tail[:strings.LastIndexByte(tail[:repeat], '\n')+1]
	}
	lines := printableLines(tail)
	return lines[max(len(lines)-maxTailLines, 0):]
}

// oneLine makes a child's words short, and safe for a terminal.
func oneLine(text string) string {
	text, _, _ = strings.Cut(text, "Stack backtrace:") // the library's, under RUST_BACKTRACE
	return strings.Join(printableLines(units.Clip(text, maxQuoteSize)), " | ")
}

func printableLines(text string) []string {
	var lines []string
	for line := range strings.Lines(colourCode.ReplaceAllString(text, "")) {
		line = strings.TrimSpace(strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return ' '
		}, line))
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
