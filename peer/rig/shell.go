package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience bounds each wait. It only matters when a test is about to fail.
const Patience = 2 * time.Minute

const pollInterval = 100 * time.Millisecond

// A Program is a binary that make has built, named from the repository's root.
type Program string

// The programs.
const (
	Miner       Program = "bin/miner"
	Worker      Program = "bin/worker"
	LotusMiner  Program = ".build/lotus/lotus-miner"
	LotusWorker Program = ".build/lotus/lotus-worker"
)

// Root is the repository's root, as seen from a test in one of peer's packages.
const Root = "../.."

// A Shell runs one program in one environment.
type Shell struct {
	t      testing.TB
	binary string
	dir    string
	env    []string
}

// With returns a shell that has these variables too.
func (s Shell) With(variables ...string) Shell {
	s.env = slices.Concat(s.env, variables)
	return s
}

func (s Shell) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Try returns a command's standard output. Its error holds the standard error.
func (s Shell) Try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var complaint bytes.Buffer
	cmd := s.command(ctx, args)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(s.binary), strings.Join(args, " "), err, &complaint)
	}
	return string(output), err
}

// Run is Try for a command that must succeed.
func (s Shell) Run(args ...string) string {
	s.t.Helper()
	output, err := s.Try(args...)
	Must(s.t, err)
	return output
}

// JSON decodes what one of our commands prints with --json.
func (s Shell) JSON(into any, args ...string) {
	s.t.Helper()
	Must(s.t, json.Unmarshal([]byte(s.Run(append(args, "--json")...)), into))
}

// A Process runs in the background, until the test ends at the latest.
type Process struct {
	t       testing.TB
	name    string
	cmd     *exec.Cmd
	logPath string
	ended   chan struct{}
}

// Start runs a daemon. Its log is shown if the test fails.
func (s Shell) Start(name string, args ...string) *Process {
	s.t.Helper()
	// A pipe would be held open by children that outlive the daemon.
	log, err := os.CreateTemp(s.dir, name+"-*.log")
	Must(s.t, err)
	defer log.Close()
	p := &Process{t: s.t, name: name, cmd: s.command(context.Background(), args), logPath: log.Name(), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	Must(s.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // callers that care read the log
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		p.Kill()
		if s.t.Failed() {
			s.t.Logf("the log of %s:\n%s", name, p.Log())
		}
	})
	return p
}

// PID is the daemon's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns all that the daemon has written so far.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath)
	Must(p.t, err)
	return string(log)
}

// Running reports whether the daemon has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// AwaitLog returns once the daemon has written text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%s logs %q", p.name, text), func() bool {
		running := p.Running()
		found := strings.Contains(p.Log(), text)
		if !found && !running {
			p.t.Fatalf("%s ended before it logged %q", p.name, text)
		}
		return found
	})
}

// Stop ends the daemon as a service manager would.
func (p *Process) Stop() {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may just have ended
	Eventually(p.t, p.name+" ends", func() bool { return !p.Running() })
}

// Kill ends the daemon as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may just have ended
	<-p.ended
}

// Eventually polls for what another process gives no event for.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
