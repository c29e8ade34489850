package hardware

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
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
			cpus, err := allowedCPUs(thread)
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
	if now, err := allowedCPUs(os.Getpid()); !slices.Equal(now, from) {
		return false, err
	}
	var mask unix.CPUSet
	for _, cpu := range to {
		mask.Set(cpu)
	}
	// A thread that has not been moved yet may start another meanwhile.
	done := map[int]bool{}
	for before := -1; len(done) > before; {
		before = len(done)
		for _, thread := range numberedChildren(os.DirFS("/proc/self"), "task", "") {
			if err := unix.SchedSetaffinity(thread, &mask); err != nil && !errors.Is(err, unix.ESRCH) {
				return false, fmt.Errorf("moving to CPUs %v: %w", to, err)
			}
			done[thread] = true
		}
	}
	return true, nil
}

// allowedCPUs returns a thread's affinity mask in ascending order.
func allowedCPUs(thread int) ([]int, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(thread, &mask); err != nil {
		return nil, fmt.Errorf("reading the CPU affinity of thread %d: %w", thread, err)
	}
	count := mask.Count()
	cpus := make([]int, 0, count)
	for cpu := 0; len(cpus) < count; cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
