package slots

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestStartPinsTheChild(t *testing.T) {
	a, err := New(Options{LockDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	lease, err := a.Acquire(t.Context(), Request{Cores: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer lease.Release()

	var status strings.Builder
	cmd := exec.Command("cat", "/proc/self/status")
	cmd.Stdout, cmd.SysProcAttr = &status, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := lease.Start(cmd); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", lease.CPUs[0]); !strings.Contains(status.String(), want) {
		t.Errorf("want %q in:\n%s", want, &status)
	}

	lease.Release()
	wantError(t, lease.Start(exec.Command("true")), "released")
}
