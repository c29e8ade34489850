// Package cpuset reads and sets the CPUs on which a thread may run.
package cpuset

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CallingThread stands for the ID of the caller's thread, to which it must be locked.
const CallingThread = 0

// Pin lets a thread run on these CPUs only. Threads and processes that it starts inherit them.
func Pin(thread int, cpus []int) error {
	var mask unix.CPUSet
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	if err := unix.SchedSetaffinity(thread, &mask); err != nil {
		return fmt.Errorf("pinning to CPUs %v: %w", cpus, err)
	}
	return nil
}

// Of returns the CPUs on which a thread may run, in ascending order.
func Of(thread int) ([]int, error) {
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
