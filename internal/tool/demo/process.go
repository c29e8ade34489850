package demo

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/internal/tool/cli"
)

// stopLimit is how long a process has to stop by itself before it is killed.
const stopLimit = 15 * time.Second

// command echoes a command line, and prepares it to run until ctx ends.
func (c *cluster) command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	c.print.Linef("%s", cli.Bold("$ "+filepath.Base(binary)+" "+strings.Join(args, " ")))
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env = c.dir, slices.Clone(c.env)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopLimit
	return cmd
}

// startDaemon runs a process until ctx ends, and fails the demo if it ends sooner.
func (c *cluster) startDaemon(ctx context.Context, name string, env []string, binary string, args ...string) error {
	cmd := c.command(ctx, binary, args...)
	cmd.Env = append(cmd.Env, env...)
	// Ctrl-C reaches only the demo, which stops the daemons; they also stop if it is killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	var log lastLine
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return err
	}
	c.daemons.Go(func() {
		_ = cmd.Wait() // ProcessState has the outcome
		c.fail(fmt.Errorf("%s ended early (%s): %s", name, cmd.ProcessState, &log))
	})
	return nil
}

// show runs one of the miner's commands for the user to see.
func (c *cluster) show(ctx context.Context, args ...string) error {
	return c.miner(ctx, c.out, args...)
}

func (c *cluster) miner(ctx context.Context, out io.Writer, args ...string) error {
	cmd := c.command(ctx, c.minerBinary, args...)
	var complaint lastLine
	cmd.Stdout, cmd.Stderr = out, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("`miner %s` failed (%w): %s", strings.Join(args, " "), err, &complaint)
	}
	return nil
}

// lastLine keeps the end of a program's standard error, where its failure is.
type lastLine struct{ tail []byte }

const maxTail = 4 << 10

func (l *lastLine) Write(p []byte) (int, error) {
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-maxTail):]
	return len(p), nil
}

func (l *lastLine) String() string {
	text := strings.TrimSpace(string(l.tail))
	return text[strings.LastIndex(text, "\n")+1:]
}
