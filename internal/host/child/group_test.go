package child

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// lingering starts a process that would outlive the script, and reports its group.
const lingering = `read -r request; (trap '' TERM HUP; echo $$ >"$READY"; exec sleep 600) & wait`

// readySignal returns a setting of READY, and a wait for the group to be written there.
func readySignal(t *testing.T) (string, func() group) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ready")
	must(t, syscall.Mkfifo(path, 0o600))
	return "READY=" + path, func() (g group) {
		fifo, err := os.Open(path)
		must(t, err)
		defer func() { _ = fifo.Close() }()
		_, err = fmt.Fscan(bufio.NewReader(fifo), &g)
		must(t, err)
		return g
	}
}

func wantGone(t *testing.T, g group) {
	t.Helper()
	if pids := g.members(); len(pids) > 0 {
		t.Errorf("processes %v are still running", pids)
		g.kill()
	}
}

func TestCancelKillsTheWholeGroup(t *testing.T) {
	env, ready := readySignal(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var started group
	child := Child{Dir: t.TempDir(), Command: lingering, Env: []string{env}, Started: func(pgid int) { started = group(pgid) }}
	done := make(chan error)
	go func() {
		_, err := child.Run(ctx, hello())
		done <- err
	}()
	g := ready()
	if pids := g.members(); len(pids) != 2 {
		t.Errorf("got processes %v, want two", pids)
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || started != g {
		t.Errorf("got error %v and group %d, want group %d", err, started, g)
	}
	wantGone(t, g)
}

func TestNothingOutlivesAFinishedTask(t *testing.T) {
	var g group
	child := Child{Dir: t.TempDir(), Command: "sleep 600 & exec " + runDefault, Started: func(pgid int) { g = group(pgid) }}
	_, err := child.Run(t.Context(), hello())
	must(t, err)
	wantGone(t, g)
	must(t, KillLeftover(child.Dir))
}

func TestKillLeftoverEndsTheChildOfAKilledWorker(t *testing.T) {
	env, ready := readySignal(t)
	dir := t.TempDir()
	worker := exec.Command(ownBinary(), "worker", dir, lingering)
	worker.Env = append(os.Environ(), env)
	must(t, worker.Start())
	g := ready()
	must(t, worker.Process.Kill())
	wantError(t, worker.Wait(), "killed")
	if len(g.members()) == 0 {
		t.Fatal("nothing was left over")
	}
	if err := KillLeftover(dir); err != nil {
		t.Error(err)
	}
	wantGone(t, g)
}

func TestKillLeftoverSparesAGroupThatReusedTheID(t *testing.T) {
	dir := t.TempDir()
	must(t, KillLeftover(dir))
	stranger := exec.CommandContext(t.Context(), "cat")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := stranger.StdinPipe()
	must(t, err)
	must(t, stranger.Start())
	must(t, os.WriteFile(filepath.Join(dir, groupFile), fmt.Appendln(nil, stranger.Process.Pid), 0o600))
	must(t, KillLeftover(dir))
	must(t, stdin.Close())
	must(t, stranger.Wait())
}

func TestWorkerSurvivesAnUpgradeOfItsBinary(t *testing.T) {
	for _, command := range []string{"", "exec " + runDefault} {
		binary := filepath.Join(t.TempDir(), "worker")
		must(t, exec.Command("cp", ownBinary(), binary).Run())
		worker := exec.Command(binary, "worker", t.TempDir(), command)
		held, release := io.Pipe()
		worker.Stdin, worker.Stderr = held, t.Output()
		must(t, worker.Start())
		must(t, os.Remove(binary))
		must(t, os.WriteFile(binary, []byte("#!/bin/sh\nexit 9\n"), 0o700))
		must(t, release.Close())
		must(t, worker.Wait())
	}
}
