package hardware

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/cpuset"
)

func TestGroupAffinity(t *testing.T) {
	ours, err := cpuset.Of(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	leader := startIdleProcess(t, 0)
	member := startIdleProcess(t, leader)
	startIdleProcess(t, 0) // In a group of its own.

	last := ours[len(ours)-1]
	var mask unix.CPUSet
	mask.Set(last)
	if err := unix.SchedSetaffinity(member, &mask); err != nil {
		t.Fatal(err)
	}

	got, err := GroupAffinity(leader)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[int][]int{leader: ours, member: {last}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestGroupAffinityCoversEveryThread(t *testing.T) {
	got, err := GroupAffinity(unix.Getpgrp())
	if err != nil {
		t.Fatal(err)
	}
	ourThreads := 0
	for _, thread := range numberedChildren(rootFS(), "proc/self/task", "") {
		if len(got[thread]) > 0 {
			ourThreads++
		}
	}
	if ourThreads < 2 {
		t.Errorf("got %d of our threads, but every Go program has several", ourThreads)
	}
}

// startIdleProcess starts a process in a group, or with 0 in a new one.
func startIdleProcess(t *testing.T, group int) (pid int) {
	t.Helper()
	cmd := exec.Command("cat")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}
