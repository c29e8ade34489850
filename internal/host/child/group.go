package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// pollInterval paces waits for processes that are not our children, whose end sends us no event.
const pollInterval = 20 * time.Millisecond

// A group is the ID of a process group.
type group int

// waitForGroup waits for cmd, or kills it if ctx ends, and then ends whatever
// it started. It returns how cmd exited.
func waitForGroup(ctx context.Context, cmd *exec.Cmd) error {
	g := group(cmd.Process.Pid)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		// Left unreaped, the leader keeps the group's ID from being reused before the kill.
		var err error = unix.EINTR
		for errors.Is(err, unix.EINTR) {
			err = unix.Waitid(unix.P_PID, int(g), new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		}
	}()
	select {
	case <-exited:
	case <-ctx.Done():
	}
	g.kill()
	<-exited
	err := cmd.Wait()
	for len(g.members()) > 0 {
		time.Sleep(pollInterval)
	}
	return err
}

// kill ignores errors: the group may be gone already, and callers wait until it is.
func (g group) kill() { _ = unix.Kill(-int(g), unix.SIGKILL) }

// members lists the group's live processes. Zombies do not count: they hold
// nothing, and in a container nobody may ever reap them.
func (g group) members() []int {
	if errors.Is(unix.Kill(-int(g), 0), unix.ESRCH) {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && g.hasLive(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (g group) hasLive(pid int) bool {
	// These follow the command's name, which may itself hold spaces and brackets.
	const stateField, groupField, threadsField = 0, 2, 17
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return false
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= threadsField || fields[groupField] != strconv.Itoa(int(g)) {
		return false
	}
	// A process shows as a zombie as soon as its first thread is one.
	return fields[stateField] != "Z" || fields[threadsField] != "1"
}
