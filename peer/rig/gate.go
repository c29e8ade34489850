package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// gateScript ends with the test, whose directory goes then.
const gateScript = `cd "$(dirname "$0")" && touch "arrived.$$" || exit
until [ -e open ]; do
	[ -e "$0" ] || exit
	sleep 0.1
done
exec "$@"
`

// A Gate holds tasks before they compute.
type Gate struct {
	t   testing.TB
	dir string
}

// NewGate returns a closed gate.
func NewGate(t testing.TB) Gate {
	g := Gate{t, t.TempDir()}
	Must(t, os.WriteFile(filepath.Join(g.dir, "gate.sh"), []byte(gateScript), 0o600))
	return g
}

// Before returns a shell command that passes the gate, and then runs another.
func (g Gate) Before(command string) string {
	return fmt.Sprintf("exec sh '%s' %s", filepath.Join(g.dir, "gate.sh"), command)
}

// On is our worker's flag that sends a task through the gate.
func (g Gate) On(task string) string {
	return "--executor=" + task + "=" + g.Before(`"$SEALYARD_EXECUTOR_DEFAULT" execute`)
}

// Arrivals counts the tasks that have ever come.
func (g Gate) Arrivals() int {
	found, err := filepath.Glob(filepath.Join(g.dir, "arrived.*"))
	Must(g.t, err)
	return len(found)
}

// Await returns once a task has come.
func (g Gate) Await() {
	g.t.Helper()
	Eventually(g.t, "a task comes to the gate", func() bool { return g.Arrivals() > 0 })
}

// Open lets every task pass, from now on.
func (g Gate) Open() { Must(g.t, os.WriteFile(filepath.Join(g.dir, "open"), nil, 0o600)) }
