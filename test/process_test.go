//go:build ffi

package test

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A process runs in the background, until the test ends at the latest.
type process struct {
	t     *testing.T
	name  string
	cmd   *exec.Cmd
	ended chan struct{}

	mu  sync.Mutex
	log strings.Builder
	// read is how far awaitLog has come, and grew tells it that there is more.
	read int
	grew chan struct{}
}

func (s shell) start(name string, args ...string) *process {
	s.t.Helper()
	p := &process{t: s.t, name: name, cmd: s.command(context.Background(), args...), ended: make(chan struct{}), grew: make(chan struct{}, 1)}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	must(s.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.ended)
	}()
	s.t.Cleanup(p.finish)
	return p
}

func (p *process) finish() {
	if p.running() {
		if status := p.stop(syscall.SIGTERM); status != 0 {
			p.t.Errorf("%s ended with status %d on SIGTERM", p.name, status)
		}
	}
	if strings.Contains(p.output(), "DATA RACE") {
		p.t.Errorf("%s had a data race", p.name)
	}
	if p.t.Failed() {
		p.t.Logf("the log of %s:\n%s", p.name, p.output())
	}
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.grew <- struct{}{}:
	default:
	}
	return p.log.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// awaitLog returns once text has appeared after whatever it last waited for.
func (p *process) awaitLog(text string) {
	p.t.Helper()
	deadline := time.After(patience)
	for {
		running := p.running()
		if at := strings.Index(p.output()[p.read:], text); at >= 0 {
			p.read += at + len(text)
			return
		}
		if !running {
			p.t.Fatalf("%s ended before it logged %q", p.name, text)
		}
		select {
		case <-p.grew:
		case <-p.ended:
		case <-deadline:
			p.t.Fatalf("%s never logged %q", p.name, text)
		}
	}
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *process) stop(signal syscall.Signal) (status int) {
	p.t.Helper()
	_ = p.cmd.Process.Signal(signal) // it may just have ended
	return p.wait()
}

func (p *process) wait() (status int) {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Errorf("%s did not end", p.name)
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // for its stacks
		<-p.ended
	}
	return p.cmd.ProcessState.ExitCode()
}
