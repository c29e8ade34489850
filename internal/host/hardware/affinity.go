package hardware

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/cpuset"
)

// GroupAffinity returns the CPUs on which each thread of a process group may
// run, by thread ID. A thread can change the mask that it inherited,
// so only this shows where a task really runs. The result
// is empty once the group has ended.
func GroupAffinity(processGroup int) (map[int][]int, error) {
	root := rootFS()
	processes, err := listProcesses(root)
	if err != nil {
		return nil, err
	}
	affinity := map[int][]int{}
	for _, p := range processes {
		if p.group != processGroup {
			continue
		}
		for _, thread := range numberedChildren(root, fmt.Sprintf("proc/%d/task", p.pid), "") {
			cpus, err := cpuset.Of(thread)
			if errors.Is(err, unix.ESRCH) {
				continue // The thread has ended since it was listed.
			}
			if err != nil {
				return nil, err
			}
			affinity[thread] = cpus
		}
	}
	return affinity, nil
}

// MoveProcess moves all threads of this process to other CPUs, provided that it is on exactly those of from.
func MoveProcess(from, to []int) (moved bool, err error) {
	if now, err := cpuset.Of(os.Getpid()); !slices.Equal(now, from) {
		return false, err
	}
	// A thread that has not been moved yet may start another meanwhile.
	done := map[int]bool{}
	for before := -1; len(done) > before; {
		before = len(done)
		for _, thread := range numberedChildren(os.DirFS("/proc/self"), "task", "") {
			if err := cpuset.Pin(thread, to); err != nil && !errors.Is(err, unix.ESRCH) {
				return false, err
			}
			done[thread] = true
		}
	}
	return true, nil
}
