package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
)

// A Code tells a script what kind of error it has met. Released codes keep their meaning.
type Code string

// The codes, which docs/scripting.md explains.
const (
	CodeUsage        Code = "usage"
	CodeSettings     Code = "bad_settings"
	CodeNotRunning   Code = "not_running"
	CodeUnreachable  Code = "unreachable"
	CodeUnauthorized Code = "unauthorized"
	CodeUnsupported  Code = "unsupported"
	CodeNoSector     Code = "no_such_sector"
	CodeNoPiece      Code = "no_such_piece"
	CodeNoWorker     Code = "no_such_worker"
	CodeRefused      Code = "refused"
	CodeSomeFailed   Code = "some_failed"
	CodeInterrupted  Code = "interrupted"
	CodeFailed       Code = "failed"
)

type codedError struct {
	error
	code Code
}

func (e codedError) Unwrap() error { return e.error }

// WithCode gives an error its code, and leaves its text as it is. Nil stays nil.
func WithCode(code Code, err error) error {
	if err == nil {
		return nil
	}
	return codedError{err, code}
}

// Usagef is the error for a mistake in the command line.
func Usagef(format string, values ...any) error {
	return WithCode(CodeUsage, fmt.Errorf(format, values...))
}

// replyCodes sorts a daemon's errors. Only their text crosses the wire, in Lotus's protocol and from earlier releases.
var replyCodes = []struct {
	text *regexp.Regexp
	code Code
}{
	{regexp.MustCompile(`^missing permission`), CodeUnauthorized},
	{regexp.MustCompile(`there is no sector \d`), CodeNoSector},
	{regexp.MustCompile(`there is no piece |has no piece \d`), CodeNoPiece},
	{regexp.MustCompile(`no (sealing )?worker is called `), CodeNoWorker},
}

// CodeOf sorts any error.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	switch {
	case errors.Is(err, context.Canceled):
		return CodeInterrupted
	case errors.Is(err, repo.ErrNotRunning):
		return CodeNotRunning
	case errors.Is(err, api.ErrUnauthorized):
		return CodeUnauthorized
	case errors.Is(err, api.ErrUnreachable):
		return CodeUnreachable
	case errors.Is(err, api.ErrUnsupported):
		return CodeUnsupported
	}
	reply, ok := errors.AsType[*api.ReplyError](err)
	if !ok {
		return CodeFailed
	}
	for _, known := range replyCodes {
		if known.text.MatchString(reply.Message) {
			return known.code
		}
	}
	return CodeRefused
}

// A Failure is an error as --json has it.
type Failure struct {
	Code    Code
	Message string
}

// FailureOf returns nil for no error.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{CodeOf(err), err.Error()}
}

// An output is standard output, and knows whether it has been written to.
type output struct {
	io.Writer
	used bool
}

func (o *output) Write(data []byte) (int, error) {
	o.used = o.used || len(data) > 0
	return o.Writer.Write(data)
}

// reportAsJSON writes an error on one line: to standard output, unless that has a value already.
func reportAsJSON(err error, stdout *output, stderr io.Writer) {
	var out io.Writer = stdout
	if stdout.used {
		out = stderr
	}
	_ = writeIndented(out, struct{ Error *Failure }{FailureOf(err)}, "") // there is nowhere left to complain
}

// asksForJSON looks at the bare words, since the error may be that they make no command line.
func asksForJSON(args []string) (asks bool) {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for _, word := range args {
		if name, value, hasValue := strings.Cut(word, "="); name == "--json" || name == "-json" {
			on, _ := cleanValue(JSONFlag(), value) // a bad value is not a yes
			asks = !hasValue || on == "true"
		}
	}
	return asks
}
