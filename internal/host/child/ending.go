package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/timing"
)

// ErrInterrupted means that a task was stopped from outside, through no fault of its own.
var ErrInterrupted = errors.New("the task was stopped, with its worker or its box")

const (
	// fullBelow is the free space under which a disk gets the blame for a crash.
	fullBelow = 1 << 20
	// oomWindow outlasts the exit of a process that has hundreds of GiB to free.
	oomWindow = time.Minute
)

// An ending is how an executor ended. A supervisor stores it for a worker that
// may be of a later version.
type ending struct {
	// Status is the exit status or the signal, and empty for a success.
	Status      string        `json:",omitzero"`
	OverLimit   time.Duration `json:",omitzero"`
	OutOfMemory bool          `json:",omitzero"`
	Interrupted bool          `json:",omitzero"`
	// FullDisk is a directory of the task's that had no room left.
	FullDisk string `json:",omitzero"`
}

// collect turns what an executor left in dir into a result, or one line of error.
func collect(dir string, req Request, end ending) (Result, error) {
	if end.Interrupted {
		return Result{}, ErrInterrupted
	}
	log := filepath.Join(dir, logFile)
	report, err := readOutcome(filepath.Join(dir, resultFile))
	switch {
	case end.OverLimit > 0:
		err = fmt.Errorf("it was stopped at its time limit of %s, which the worker's --task-timeout sets", end.OverLimit)
	case end.OutOfMemory:
		err = fmt.Errorf("the kernel killed it for lack of memory (%s)", end.Status)
	case report.BadProof && report.Error != "":
		return Result{}, badProofError(oneLine(report.Error))
	case report.Error != "" && end.Status != "":
		err = report.classify(fmt.Errorf("%s (%s)", oneLine(report.Error), end.Status))
	case report.Error != "":
		err = report.classify(errors.New(oneLine(report.Error)))
	case end.Status != "":
		err = end.blameDisk(fmt.Errorf("the executor failed (%s)", end.Status))
	case err != nil:
		err = end.blameDisk(err)
	case !report.answers(req):
		err = errors.New("the executor's result lacks the task's output")
	default:
		return report.Result, nil
	}
	return Result{}, withLog(err, log, report.Error)
}

// blameDisk is for a failure that the executor did not explain. On a full disk
// it cannot: a write to a mapped file is a SIGBUS, and the result has no room.
func (e ending) blameDisk(err error) error {
	if e.FullDisk == "" {
		return err
	}
	return fmt.Errorf("%w: %w in %s", err, syscall.ENOSPC, e.FullDisk)
}

// badProofError is ErrBadProof in the child's words.
type badProofError string

func (e badProofError) Error() string { return string(e) }

func (badProofError) Unwrap() error { return ErrBadProof }

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// fullDisk returns the directory of the first file that has no room to grow, if any.
func fullDisk(files []string) string {
	for _, file := range files {
		dir := filepath.Dir(file)
		if _, free, err := hardware.FreeDisk(dir); err == nil && free < fullBelow {
			return dir
		}
	}
	return ""
}

// endedBy also knows how a shell reports the signal for a command of its own.
func endedBy(state *os.ProcessState, signal syscall.Signal) bool {
	const signalBase = 128
	if state == nil {
		return false
	}
	status, _ := state.Sys().(syscall.WaitStatus)
	return status.Signal() == signal || status.ExitStatus() == signalBase+int(signal)
}

// watchOOM returns a test, valid until ctx ends, that tells the kernel's SIGKILL
// from anyone else's. Only root may read whom the kernel killed, so it goes by
// whether the kernel has killed anyone in the last window or two.
func watchOOM(ctx context.Context, watchers *sync.WaitGroup) (struck func() bool) {
	var baseline atomic.Uint64
	latest := hardware.OOMKills()
	baseline.Store(latest)
	watchers.Go(func() {
		for timing.Pause(ctx, oomWindow) {
			baseline.Store(latest)
			latest = hardware.OOMKills()
		}
	})
	return func() bool { return hardware.OOMKills() > baseline.Load() }
}
