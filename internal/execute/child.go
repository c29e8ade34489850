package execute

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// Entries of a Child's Dir.
const (
	logFile    = "log"
	resultFile = "result.json"
	groupFile  = "group"
	tempDir    = "tmp"
)

// A Child says how to run an executor.
type Child struct {
	// Command is run by sh -c. Empty means this binary's execute command.
	Command string
	// Dir is a private directory for the log, the result and TMPDIR. The caller removes it.
	Dir string
	// Env overrides the rest of the environment.
	Env []string
	// Start replaces cmd.Start, if set. The child is killed when the thread
	// that started it ends, so that thread must last until Run returns.
	Start func(*exec.Cmd) error
	// Started, if set, is told the child's process group.
	Started func(pgid int)
}

// Run performs a task, and returns once the child's whole process group is
// gone. Cancelling ctx kills the group. Run does not wait for a stalled read
// of req.Data: the caller ends that by closing the source.
func (c Child) Run(ctx context.Context, req Request) (Result, error) {
	result, err := c.run(ctx, req)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", taskName(req.Task), err)
	}
	return result, nil
}

func (c Child) run(ctx context.Context, req Request) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, cancelled(ctx)
	}
	var err error
	if c.Dir, err = prepareDir(c.Dir); err != nil {
		return Result{}, err
	}
	input, err := newInput(req, c.path(resultFile))
	if err != nil {
		return Result{}, err
	}
	defer input.close()

	// Pdeathsig follows the starting thread, so keep it from goroutines that might end it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := c.command(req)
	if err := c.start(cmd, input.childEnd); err != nil {
		return Result{}, fmt.Errorf("starting the executor: %w", err)
	}
	go input.feed()
	if c.Started != nil {
		c.Started(cmd.Process.Pid)
	}
	exitErr := waitForGroup(ctx, cmd)

	if ctx.Err() != nil {
		return Result{}, cancelled(ctx)
	}
	if err := input.dataError(); err != nil {
		return Result{}, fmt.Errorf("reading the piece's data: %w", err)
	}
	result, err := c.collect(req, exitErr)
	if err == nil && namesGPU(cmd.Env) {
		result.Warnings = append(result.Warnings, gpuWarnings(req.Task, c.path(logFile))...)
	}
	return result, err
}

func cancelled(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return context.Cause(ctx)
}

func (c Child) path(name string) string { return filepath.Join(c.Dir, name) }

// prepareDir returns dir's absolute path, since a script may change its directory.
func prepareDir(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("the executor has no directory")
	}
	if err := os.Remove(filepath.Join(dir, resultFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(dir, tempDir), 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func (c Child) command(req Request) *exec.Cmd {
	binary := ownBinary()
	cmd := exec.Command(binary, "execute")
	if c.Command != "" {
		cmd = exec.Command("/bin/sh", "-c", c.Command)
	}
	cmd.Env = c.environment(req, binary)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// start hands the child its files and closes our copies. They are all real
// files, so that waiting for the child never waits for a copying goroutine.
func (c Child) start(cmd *exec.Cmd, stdin *os.File) error {
	defer func() { _ = stdin.Close() }()
	record, err := newGroupRecord(c.path(groupFile))
	if err != nil {
		return err
	}
	defer func() { _ = record.Close() }()
	log, err := os.OpenFile(c.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, log, log
	cmd.ExtraFiles = []*os.File{recordDescriptor - 3: record}
	start := c.Start
	if start == nil {
		start = (*exec.Cmd).Start
	}
	if err := start(cmd); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(record, cmd.Process.Pid); err != nil {
		group(cmd.Process.Pid).kill()
		_ = cmd.Wait()
		return err
	}
	return nil
}

// collect turns what an executor left behind into a result, or one line of error.
func (c Child) collect(req Request, exitErr error) (Result, error) {
	report, err := readOutcome(c.path(resultFile))
	switch {
	case report.BadProof && report.Error != "":
		return Result{}, badProofError(oneLine(report.Error))
	case report.Error != "" && exitErr != nil:
		err = fmt.Errorf("%s (%w)", oneLine(report.Error), exitErr)
	case report.Error != "":
		err = errors.New(oneLine(report.Error))
	case exitErr != nil:
		err = fmt.Errorf("the executor failed (%w)", exitErr)
	case err == nil && !report.answers(req):
		err = errors.New("the executor's result lacks the task's output")
	case err == nil:
		return report.Result, nil
	}
	if tail := logTail(c.path(logFile), report.Error); tail != "" {
		err = fmt.Errorf("%w; its log ends: %s", err, tail)
	}
	return Result{}, err
}

// badProofError is ErrBadProof in the child's words.
type badProofError string

func (e badProofError) Error() string { return string(e) }

func (badProofError) Unwrap() error { return ErrBadProof }
