package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

// The test binary also plays the supervisor, and a worker that detaches a task and exits.
func init() {
	var err error
	switch append(os.Args, "")[1] {
	case "supervise":
		err = Supervise(context.Background(), os.Args[2])
	case "detach":
		_, err = Child{Dir: os.Args[2], Command: os.Args[3], Limit: time.Hour}.Detach(preCommit1)
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

var preCommit1 = Request{Task: storiface.TTPreCommit1}

const succeed = `echo '{"Output":"bGF5ZXJz"}' >` + resultPath

func detach(t *testing.T, child Child) *Detached {
	t.Helper()
	if child.Dir == "" {
		child.Dir = t.TempDir()
	}
	task, err := child.Detach(preCommit1)
	must(t, err)
	t.Cleanup(func() { must(t, task.Abort()); task.Close() })
	return task
}

func adopt(t *testing.T, dir string) *Detached {
	task := Adopt(dir)
	t.Cleanup(task.Close)
	return task
}

func TestATaskOutlivesItsWorker(t *testing.T) {
	dir, gate := t.TempDir(), filepath.Join(t.TempDir(), "gate")
	must(t, syscall.Mkfifo(gate, 0o600))
	worker := exec.Command(ownBinary(), "detach", dir, `grep -q precommit && read -r word <"$GATE" && `+succeed)
	worker.Env = append(os.Environ(), "GATE="+gate)
	must(t, worker.Run())
	if !Running(dir) {
		t.Fatal("the task ended with its worker")
	}
	running := adopt(t, dir)
	must(t, os.WriteFile(gate, []byte("go\n"), 0))
	<-running.Done()
	for _, task := range []*Detached{running, adopt(t, dir)} {
		if result, err := task.Result(preCommit1); err != nil || string(result.Output) != "layers" {
			t.Errorf("got %q, %v", result.Output, err)
		}
	}
	if Running(dir) {
		t.Error("the supervisor outlived its task")
	}
}

func TestAnAdoptedTaskCanBeAborted(t *testing.T) {
	env, ready := readySignal(t)
	task := adopt(t, detach(t, Child{Command: lingering, Env: []string{env}}).dir)
	g := ready()
	must(t, task.Abort())
	wantGone(t, g)
	if _, err := task.Result(preCommit1); !errors.Is(err, ErrInterrupted) || task.Group() != int(g) {
		t.Errorf("got %v and group %d, want group %d", err, task.Group(), g)
	}
}

func TestATaskEndsWithItsDirectory(t *testing.T) {
	t.Parallel()
	env, ready := readySignal(t)
	task := detach(t, Child{Command: lingering, Env: []string{env}})
	g := ready()
	must(t, os.RemoveAll(task.dir))
	<-task.Done()
	wantGone(t, g)
}

// A kill of the supervisor leaves the same on disk as a power cut does.
func TestAResultWithoutAnEndingIsNotTrusted(t *testing.T) {
	task := detach(t, Child{Command: succeed + `; sleep 600 & while [ ! -s "$TMPDIR/../group" ]; do sleep 0.01; done; kill -KILL $PPID; wait`})
	if _, err := task.Result(preCommit1); !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v", err)
	}
	wantGone(t, group(task.Group()))

	if _, err := adopt(t, t.TempDir()).Result(preCommit1); !errors.Is(err, ErrInterrupted) {
		t.Errorf("a task that never began: got %v", err)
	}
}

func TestASupervisedFailureNamesItsCause(t *testing.T) {
	for command, want := range map[string][]string{
		"echo too hot; kill -SEGV $$": {"PC1: ", "segmentation fault", "its log ends: too hot"},
		succeed + "; exit 3":          {"exit status 3"},
		"":                            {"PC1: ", "exit status 1"},
	} {
		_, err := detach(t, Child{Command: command}).Result(preCommit1)
		wantError(t, err, want...)
	}
}

func TestATaskIsStoppedAtItsLimit(t *testing.T) {
	child := Child{Dir: t.TempDir(), Command: "sleep 600", Limit: time.Millisecond}
	_, err := child.Run(t.Context(), preCommit1)
	wantError(t, err, "time limit of 1ms")

	task := detach(t, child)
	_, err = task.Result(preCommit1)
	wantError(t, err, "time limit of 1ms")
	wantGone(t, group(task.Group()))
}

func TestAKillForMemoryIsNamed(t *testing.T) {
	cgroup := memoryCgroup(t, "16777216")
	_, err := detach(t, Child{Command: `echo $$ >"$CGROUP/cgroup.procs"; echo growing; exec tail /dev/zero`, Env: []string{"CGROUP=" + cgroup}}).Result(preCommit1)
	wantError(t, err, "killed it for lack of memory", "growing")
}

// memoryCgroup makes a limited cgroup below the test's own, where version 1 allows that.
func memoryCgroup(t *testing.T, limit string) string {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	_, own, found := strings.Cut(string(membership), ":memory:")
	own, _, _ = strings.Cut(own, "\n")
	dir := filepath.Join("/sys/fs/cgroup/memory", own, fmt.Sprint("sealyard-test-", os.Getpid()))
	if !found || os.Mkdir(dir, 0o700) != nil {
		t.Skip("this needs root and a version 1 memory cgroup")
	}
	t.Cleanup(func() { must(t, os.Remove(dir)) })
	must(t, os.WriteFile(filepath.Join(dir, "memory.limit_in_bytes"), []byte(limit), 0))
	_ = os.WriteFile(filepath.Join(dir, "memory.swappiness"), []byte("0"), 0) // there may be no swap
	return dir
}

func TestACrashOnAFullDiskIsBlamedOnIt(t *testing.T) {
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		t.Skip("this needs the right to mount:", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	const crash = "kill -BUS $$"
	_, err := detach(t, Child{Dir: filepath.Join(disk, "roomy"), Command: crash}).Result(preCommit1)
	wantError(t, err, "bus error")
	if errors.Is(err, syscall.ENOSPC) {
		t.Errorf("with room: got %v", err)
	}
	// The supervisor records the group only once the executor runs, and needs room for that.
	const fill = `until [ -s "$TMPDIR/../` + groupFile + `" ]; do :; done; cat /dev/zero >"$TMPDIR/layer"; `
	_, err = detach(t, Child{Dir: filepath.Join(disk, "full"), Command: fill + crash}).Result(preCommit1)
	wantError(t, err, "bus error")
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("when it fills up: got %v", err)
	}
	if _, err := (Child{Dir: filepath.Join(disk, "late")}).Detach(preCommit1); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("when it is full already: got %v", err)
	}

	dir, remove, err := Scratch(disk).NewDir()
	must(t, err)
	defer remove()
	_, err = Child{Dir: dir, Command: succeed}.Run(t.Context(), preCommit1)
	must(t, err)
}

func TestATaskKeepsItsClaimAndSeesSharedLocks(t *testing.T) {
	lock := func(path string) (*os.File, error) {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file, tryLock(file)
	}
	claim, err := lock(filepath.Join(t.TempDir(), "claim"))
	must(t, err)
	priority, err := lock(filepath.Join(t.TempDir(), "priority"))
	must(t, err)
	env, ready := readySignal(t)
	task := detach(t, Child{Command: lingering, Env: []string{env}, Claim: claim, Shared: map[string]*os.File{"gpu.lock": priority}})
	must(t, errors.Join(claim.Close(), priority.Close()))
	ready()

	if _, err := lock(claim.Name()); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Errorf("the claim ended with the worker's file: %v", err)
	}
	if !osfile.Same(filepath.Join(task.dir, tempDir, "gpu.lock"), priority.Name()) {
		t.Error("the shared lock is not in TMPDIR")
	}
}
