//go:build ffi

package test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"
)

// blockLimit bounds one block of commands, which may hold a build or a real C2.
const blockLimit = 15 * time.Minute

// A terminal is a bash that keeps its variables, directory and jobs from one block of commands to the next.
// It has its own hostname, mounts and processes, so nothing that it starts outlives the test.
type terminal struct {
	t      *testing.T
	input  io.Writer
	output *os.File
	lines  *bufio.Reader
}

// openTerminal starts a terminal in one of the network's namespaces. If the test fails, the logs under logDir are shown.
func (n network) openTerminal(name, dir, logDir string, env []string) *terminal {
	t := n.t
	output, written, err := os.Pipe()
	must(t, err)
	defer written.Close()

	cmd := exec.Command("nsenter", "--net=/run/netns/"+n.prefix+name,
		"unshare", "--uts", "--pid", "--mount-proc", "--kill-child", "bash", "-e", "-o", "pipefail")
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, written, written
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	input, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		// At the end of its input bash exits, and unshare returns once the kernel has ended all of its processes.
		_ = input.Close()
		stuck := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // run has reported a command that failed
		stuck.Stop()
		_ = output.Close()
		checkLogs(t, logDir)
	})
	return &terminal{t, input, output, bufio.NewReader(output)}
}

// run returns what a block of commands printed. It is an error if any of them fails.
func (term *terminal) run(commands string) (string, error) {
	const end = "-- the block ended with status "
	must(term.t, term.output.SetReadDeadline(time.Now().Add(blockLimit)))
	// The braces keep the commands from reading the next block as their input. The status is
	// checked too, since bash -e goes on after `false && true`.
	if _, err := fmt.Fprintf(term.input, "{\n%s} </dev/null\necho \"%s$?\"\n", commands, end); err != nil {
		return "", fmt.Errorf("the shell has ended: %w", err)
	}
	var printed strings.Builder
	for {
		line, err := term.lines.ReadString('\n')
		text, status, ended := strings.Cut(line, end)
		printed.WriteString(text)
		switch {
		case err != nil:
			return printed.String(), fmt.Errorf("a command failed or hung: %w", err)
		case ended && status != "0\n":
			return printed.String(), fmt.Errorf("the last command ended with status %s", strings.TrimSpace(status))
		case ended:
			return printed.String(), nil
		}
	}
}

// checkLogs does for the daemons of a terminal what process.finish does for others.
func checkLogs(t *testing.T, dir string) {
	for _, pattern := range []string{"*.log", "*/*.log"} {
		names, err := fs.Glob(os.DirFS(dir), pattern)
		must(t, err)
		for _, name := range names {
			log := string(readFile(t, path.Join(dir, name)))
			if strings.Contains(log, "DATA RACE") {
				t.Errorf("%s has a data race", name)
			}
			if t.Failed() {
				t.Logf("%s:\n%s", path.Join(dir, name), log)
			}
		}
	}
}
