package slots

import (
	"errors"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/cpuset"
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
	l.forkers.Add(1)
	go onSideThread(func() {
		defer l.forkers.Done()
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
	original, err := cpuset.Of(cpuset.CallingThread)
	if err != nil {
		return err
	}
	if err := cpuset.Pin(cpuset.CallingThread, cpus); err != nil {
		return err
	}
	// This fails only if the cgroup's CPUs were replaced meanwhile, which resets the mask anyway.
	defer func() { _ = cpuset.Pin(cpuset.CallingThread, original) }()
	return cmd.Start()
}
