package child

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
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
	// Limit is how long the task may take. Zero is no limit.
	Limit time.Duration
	// Claim, if set, is kept open by every process of the task, and so is its lock.
	Claim *os.File
	// Shared are open files that appear in TMPDIR under these names.
	Shared map[string]*os.File
	// YieldTo, if set, is another program's lock file. While that is locked, so is
	// the file of the same name in TMPDIR.
	YieldTo string
	// Start replaces cmd.Start, if set. The child of Run is killed when the
	// thread that started it ends, so that thread must last until Run returns.
	Start func(*exec.Cmd) error
	// Started, if set, is told by Run the child's process group.
	Started func(pgid int)
}

// Run performs a task in a child that ends with this process, and returns once
// its whole process group is gone. Cancelling ctx kills the group. Run does not
// wait for a stalled read of req.Data: the caller ends that by closing the source.
func (c Child) Run(ctx context.Context, req Request) (Result, error) {
	result, err := c.run(ctx, req)
	return result, inTask(req, err)
}

func inTask(req Request, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", taskName(req.Task), err)
}

func (c Child) run(ctx context.Context, req Request) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, cancelled(ctx)
	}
	j, err := c.prepare(req)
	if err != nil {
		return Result{}, err
	}
	input, err := newInput(req, j.path(resultFile))
	if err != nil {
		return Result{}, err
	}
	defer input.close()

	j.stdin, j.start = input.childEnd, c.Start
	end, err := j.run(ctx, func(pgid int) {
		go input.feed()
		if c.Started != nil {
			c.Started(pgid)
		}
	})
	if err != nil {
		return Result{}, err
	}
	if ctx.Err() != nil {
		return Result{}, cancelled(ctx)
	}
	if err := input.dataError(); err != nil {
		return Result{}, fmt.Errorf("reading the piece's data: %w", err)
	}
	return collect(j.Dir, req, end)
}

func cancelled(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return context.Cause(ctx)
}

func (c Child) path(name string) string { return filepath.Join(c.Dir, name) }

// prepare readies the directory, and returns the job without its input.
func (c Child) prepare(req Request) (j job, err error) {
	if c.Dir == "" {
		return j, errors.New("the executor has no directory")
	}
	// A script may change its directory.
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return j, err
	}
	if err := os.Remove(c.path(resultFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return j, err
	}
	j = job{
		Command: c.Command, Dir: c.Dir, Limit: c.Limit, HasClaim: c.Claim != nil, YieldTo: c.YieldTo,
		Shared: slices.Sorted(maps.Keys(c.Shared)), env: c.environment(req), claim: c.Claim,
	}
	for _, name := range j.Shared {
		j.shared = append(j.shared, c.Shared[name])
	}
	for _, file := range []string{req.Unsealed, req.Sealed, req.Cache, req.Update, req.UpdateCache, req.Scratch} {
		if file != "" {
			j.Files = append(j.Files, file)
		}
	}
	return j, os.MkdirAll(c.path(tempDir), 0o700)
}
