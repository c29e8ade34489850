package slots

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// Start starts cmd, pinned from its first instruction to the lease's CPUs, if
// any. The forking thread is kept until Release, so cmd may set Pdeathsig.
// Start does not apply Env.
func (l *Lease) Start(cmd *exec.Cmd) error {
	select {
	case <-l.released:
		return errors.New("starting a task: its lease has been released")
	default:
	}
	started := make(chan error)
	go onSideThread(func() {
		started <- startPinned(cmd, l.CPUs)
		<-l.released
	})
	return <-started
}

// onSideThread runs work alone on a thread other than the main one, whose
// affinity is taken for that of the whole process.
func onSideThread(work func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		defer runtime.UnlockOSThread()
		work()
		return
	}
	// While we hold the main thread, the next goroutine cannot land on it.
	moved := make(chan struct{})
	go onSideThread(func() {
		close(moved)
		work()
	})
	<-moved
	runtime.UnlockOSThread()
}

// startPinned pins the calling thread for a moment, so that the child inherits its mask.
func startPinned(cmd *exec.Cmd, cpus []int) error {
	if len(cpus) == 0 {
		return cmd.Start()
	}
	var original, pinned unix.CPUSet
	if err := unix.SchedGetaffinity(0, &original); err != nil {
		return fmt.Errorf("reading the CPU affinity: %w", err)
	}
	for _, cpu := range cpus {
		pinned.Set(cpu)
	}
	if err := unix.SchedSetaffinity(0, &pinned); err != nil {
		return fmt.Errorf("pinning a task to CPUs %v: %w", cpus, err)
	}
	// This fails only if the cpuset was replaced meanwhile, which resets the mask anyway.
	defer func() { _ = unix.SchedSetaffinity(0, &original) }()
	return cmd.Start()
}
