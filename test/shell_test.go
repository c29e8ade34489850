//go:build ffi

package test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var formattingMistake = regexp.MustCompile(`%!\w?\(`)

// A shell runs one of the two programs with a fixed environment.
type shell struct {
	t       *testing.T
	program string
	dir     string
	env     []string
	limit   time.Duration
}

type result struct {
	stdout, stderr string
	status         int
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary(s.program), args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	for _, name := range []string{"PATH", "SEALYARD_PC1_ENGINE", "SEALYARD_PC1_PASSES"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	cmd.Env = append(cmd.Env, s.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return cmd
}

func (s shell) try(args ...string) result {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), s.limit)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := s.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		s.t.Fatalf("%s %q did not finish: %v\n%s", s.program, args, err, &stderr)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// ok returns the output of a command that must succeed.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	got := s.try(args...)
	if got.status != 0 {
		s.t.Fatalf("%s %q: status %d\n%s", s.program, args, got.status, got.stderr)
	}
	if formattingMistake.MatchString(got.stdout + got.stderr) {
		s.t.Errorf("%s %q has a formatting mistake: %+v", s.program, args, got)
	}
	return got.stdout
}

// shows checks that a command's output has all of the texts.
func (s shell) shows(line string, texts ...string) {
	s.t.Helper()
	expectIn(s.t, s.ok(strings.Fields(line)...), texts...)
}

// refuses checks that a command fails with status 1 and one line, which names the cause.
func (s shell) refuses(cause string, args ...string) {
	s.t.Helper()
	got := s.try(args...)
	if got.status != 1 || got.stdout != "" || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, cause) {
		s.t.Errorf("%s %q: got %+v, want status 1 and one line with %q", s.program, args, got, cause)
	}
}

// view decodes what a command shows under --json.
func view[T any](s shell, args ...string) (value T) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.ok(append(args, "--json")...)), &value))
	return value
}

func expectIn(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("want %q in:\n%s", text, output)
		}
	}
}
