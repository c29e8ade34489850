package hardware

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

type process struct{ pid, parent, group int }

// listProcesses returns the processes that we may see.
func listProcesses(root fs.FS) ([]process, error) {
	pids := numberedChildren(root, "proc", "")
	if len(pids) == 0 {
		return nil, errors.New("listing processes: /proc is not mounted")
	}
	var processes []process
	for _, pid := range pids {
		stat := readText(root, fmt.Sprintf("proc/%d/stat", pid))
		// The command's name, in parentheses, may itself hold any character.
		afterName := stat[strings.LastIndexByte(stat, ')')+1:]
		p, state := process{pid: pid}, ""
		if _, err := fmt.Sscan(afterName, &state, &p.parent, &p.group); err == nil {
			processes = append(processes, p)
		}
	}
	return processes, nil
}

// family returns a process and all of its descendants.
func family(processes []process, ancestor int) []int {
	children := map[int][]int{}
	for _, p := range processes {
		// The list is no snapshot, so a reused ID could otherwise close a loop.
		if p.pid != ancestor {
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	members := []int{ancestor}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i]]...)
	}
	return members
}

// memoryOf sums what the processes hold. Mapped files are left out, because
// the kernel counts them as available.
func memoryOf(root fs.FS, pids []int) (memory, swap uint64) {
	for _, pid := range pids {
		status := readCounters(root, fmt.Sprintf("proc/%d/status", pid))
		memory += status["RssAnon"] + status["RssShmem"]
		swap += status["VmSwap"]
	}
	return memory, swap
}
