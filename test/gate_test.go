//go:build ffi

package test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

// A gate holds the tasks whose executor is testdata/gate.sh.
type gate struct {
	t        *testing.T
	dir      string
	arrivals *os.File
	lines    *bufio.Reader
}

// A held task has a live child, which has not begun to compute.
type held struct {
	t       *testing.T
	pid     int
	sector  abi.SectorNumber
	verdict string
}

func newGate(t *testing.T) *gate {
	g := &gate{t: t, dir: t.TempDir()}
	path := filepath.Join(g.dir, "arrivals")
	must(t, syscall.Mkfifo(path, 0o600))
	var err error
	g.arrivals, err = os.OpenFile(path, os.O_RDWR, 0) // as a writer too, so that it never ends
	must(t, err)
	t.Cleanup(func() { _ = g.arrivals.Close() })
	g.lines = bufio.NewReader(g.arrivals)
	return g
}

// on is the worker's flag that sends a task through the gate.
func (g *gate) on(task string) string {
	script, err := filepath.Abs("testdata/gate.sh")
	must(g.t, err)
	return fmt.Sprintf("--executor=%s=exec sh %s %s", task, quote(script), quote(g.dir))
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func (g *gate) next() held {
	g.t.Helper()
	must(g.t, g.arrivals.SetReadDeadline(time.Now().Add(patience)))
	task := held{t: g.t}
	if _, err := fmt.Fscanln(g.lines, &task.pid, &task.sector); err != nil {
		g.t.Fatalf("no task came to the gate: %v", err)
	}
	task.verdict = filepath.Join(g.dir, fmt.Sprintf("verdict.%d", task.pid))
	return task
}

// expectArrivals checks how many children have ever come to the gate.
func (g *gate) expectArrivals(want int) {
	g.t.Helper()
	if found, err := filepath.Glob(filepath.Join(g.dir, "verdict.*")); len(found) != want {
		g.t.Errorf("%d children came to the gate (%v), want %d", len(found), err, want)
	}
}

func (h held) pass() {
	h.t.Helper()
	must(h.t, h.write("pass\n"))
}

func (h held) fail(message string) {
	h.t.Helper()
	must(h.t, h.write(message+"\n"))
}

// alive is exact, since only the child reads its FIFO.
func (h held) alive() bool { return !errors.Is(h.write(""), syscall.ENXIO) }

func (h held) write(text string) error {
	fifo, err := os.OpenFile(h.verdict, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = fifo.WriteString(text)
	return errors.Join(err, fifo.Close())
}

func (h held) getenv(name string) string {
	h.t.Helper()
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", h.pid))
	must(h.t, err)
	for variable := range strings.SplitSeq(string(environ), "\x00") {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
