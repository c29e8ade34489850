package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/internal/timing"
)

// shutdownLag is how much later than its child a process may hear of a shutdown.
const shutdownLag = 500 * time.Millisecond

var errOverLimit = errors.New("over the time limit")

// A job is one run of an executor, by a worker or by a supervisor. The latter
// is sent the exported fields, and inherits the rest.
type job struct {
	Command string
	Dir     string
	Limit   time.Duration
	// Files are the sector's files that the task may write.
	Files    []string
	HasClaim bool
	// Shared has the name in TMPDIR for each of shared.
	Shared  []string
	YieldTo string `json:",omitempty"`

	env    []string
	stdin  *os.File
	claim  *os.File
	shared []*os.File
	start  func(*exec.Cmd) error
}

func (j job) path(name string) string { return filepath.Join(j.Dir, name) }

// run returns once the executor's whole group is gone. An error means that it never ran.
func (j job) run(ctx context.Context, started func(pgid int)) (ending, error) {
	// Pdeathsig follows the starting thread, so keep it from goroutines that might end it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, done := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer done()
	outOfMemory := watchOOM(ctx, &watchers)

	cmd := j.command()
	if err := j.launch(cmd); err != nil {
		return ending{}, fmt.Errorf("starting the executor: %w", err)
	}
	if j.Limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.Limit, errOverLimit)
		defer cancel()
	}
	if j.YieldTo != "" {
		watchers.Go(func() { j.yield(ctx) })
	}
	started(cmd.Process.Pid)
	exitErr := waitForGroup(ctx, cmd)
	if endedBy(cmd.ProcessState, syscall.SIGTERM) {
		// A machine that shuts down signals every process, and the child may be quicker to go.
		timing.Pause(ctx, shutdownLag)
	}

	var end ending
	if exitErr != nil {
		end.Status = exitErr.Error()
	}
	switch killed := endedBy(cmd.ProcessState, syscall.SIGKILL); {
	case killed && errors.Is(context.Cause(ctx), errOverLimit):
		end.OverLimit = j.Limit
	case ctx.Err() != nil && exitErr != nil:
		end.Interrupted = true
	case killed && outOfMemory():
		end.OutOfMemory = true
	default:
		// This is the moment to look: soon the task's files are deleted.
		end.FullDisk = fullDisk(append(slices.Clone(j.Files), j.path(logFile)))
	}
	return end, nil
}

func (j job) command() *exec.Cmd {
	binary := ownBinary()
	cmd := exec.Command(binary, "execute")
	if j.Command != "" {
		cmd = exec.Command("/bin/sh", "-c", j.Command)
	}
	cmd.Env = append(slices.Clone(j.env), "SEALYARD_EXECUTOR_DEFAULT="+binary)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// launch hands the child its files and closes our copies. They are all real
// files, so that waiting for the child never waits for a copying goroutine.
func (j job) launch(cmd *exec.Cmd) error {
	defer func() { _ = j.stdin.Close() }()
	if err := j.linkShared(); err != nil {
		return err
	}
	record, err := newGroupRecord(j.path(groupFile))
	if err != nil {
		return err
	}
	defer func() { _ = record.Close() }()
	log, err := j.createLog()
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd.Stdin, cmd.Stdout, cmd.Stderr = j.stdin, log, log
	cmd.ExtraFiles = []*os.File{recordDescriptor - 3: record, j.claim}
	if err := j.startCommand(cmd); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(record, cmd.Process.Pid); err != nil {
		group(cmd.Process.Pid).kill()
		_ = cmd.Wait()
		return err
	}
	return nil
}

func (j job) startCommand(cmd *exec.Cmd) error {
	if j.start == nil {
		return cmd.Start()
	}
	return j.start(cmd)
}

func (j job) createLog() (*os.File, error) {
	return os.OpenFile(j.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
}

// linkShared points at our descriptors, not at the files' names. Those are in a
// directory where another user could swap in a link to any file, which the
// proofs library would then truncate.
func (j job) linkShared() error {
	for i, name := range j.Shared {
		link := filepath.Join(j.path(tempDir), name)
		_ = os.Remove(link) // Symlink reports one that stays
		if err := os.Symlink(fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), j.shared[i].Fd()), link); err != nil {
			return err
		}
	}
	return nil
}
