//go:build ffi

package test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/testkit/chaintest"
)

// trash gives the files in the trash, as "1 sealed".
func (c *cluster) trash() (files []string) {
	c.t.Helper()
	type trashed struct {
		Number int
		File   string
	}
	for _, t := range view[[]trashed](c.miner, "storage", "trash", "list") {
		files = append(files, fmt.Sprint(t.Number, " ", t.File))
	}
	slices.Sort(files) // a sector's files are deleted at once, in any order
	return files
}

// answers runs a command on a terminal, and returns its question and its status.
func (s shell) answers(answer string, args ...string) (question string, status int) {
	s.t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(s.t, err)
	defer keyboard.Close()
	must(s.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(s.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(s.t, err)

	cmd := s.command(s.t.Context(), args...)
	cmd.Stdin, cmd.Stderr = terminal, terminal
	must(s.t, cmd.Start())
	must(s.t, terminal.Close())
	// A command that asks nothing ends the reading by closing the terminal.
	if question, err = bufio.NewReader(keyboard).ReadString(']'); err == nil {
		_, err = keyboard.WriteString(answer + "\n")
		must(s.t, err)
	}
	_ = cmd.Wait() // ProcessState has the outcome
	return question, cmd.ProcessState.ExitCode()
}

func TestARemovedSectorComesBackFromTheTrash(t *testing.T) {
	c := startCluster(t)
	box, data := c.sealOnVault()
	before, stored := c.awaitState(1, api.StateSealed), c.contentsUnder("vault")
	expectIn(t, box.output(), "deleted a sector's file", `"reason": "it has moved"`, `"outlived by": "sealed on path `+c.pathID("vault"))

	c.miner.ok("sectors", "remove", "1")
	expectList(t, c.filesOf(1))
	expectList(t, c.trash(), "1 cache", "1 sealed", "1 unsealed")
	expectIn(t, box.output(), "moved a sector's file to the trash", "the operator removed the sector")
	expectIn(t, c.daemon.output(), "a copy is deleted", `"outlived by": "nothing"`)
	c.miner.shows("storage list", "Trash")
	// Lotus takes every name beside fetching/ for a sector, and refuses a path with one that is none.
	names, _ := filepath.Glob(c.path("vault", "[csu]*", "*")) // the directories of its file types
	expectList(t, names, c.path("vault", "cache", "fetching"), c.path("vault", "sealed", "fetching"), c.path("vault", "unsealed", "fetching"))

	c.daemon.stop(syscall.SIGKILL)
	c.startMiner()
	box.awaitLog("attached to the miner")
	c.miner.shows("storage trash restore 1", "Restored the sealed file")
	if after := c.awaitState(1, api.StateSealed); after.CommR != before.CommR || string(after.Proof) != string(before.Proof) {
		t.Errorf("got %+v, want %+v", after, before)
	}
	c.expectUnchanged(stored)
	c.miner.ok("sectors", "check", "1")

	c.miner.ok("sectors", "release-unsealed", "1", "--wait")
	expectList(t, c.trash(), "1 unsealed")
	c.miner.shows("storage trash restore 1", "Restored the unsealed file")
	c.miner.shows("sectors unseal 1", "can be read as it is")
	c.expectData("1", data)
	c.miner.refuses("no trash in reach", "storage", "trash", "restore", "1")
}

func TestTheTrashIsEmptiedOrSkipped(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--count", "3", "--wait")
	c.miner.ok("sectors", "remove", "1")
	c.miner.ok("sectors", "remove", "2")
	c.miner.ok("sectors", "remove", "3", "--now")
	c.miner.refuses("--now", "storage", "trash", "restore", "3")
	c.miner.shows("storage trash empty 1", "Files deleted: 2")
	expectList(t, c.trash(), "2 cache", "2 sealed")
	c.miner.refuses("no trash in reach", "storage", "trash", "restore", "1")
	c.miner.ok("storage", "trash", "empty")
	if left := c.contentsUnder("miner/sealed", "miner/cache"); len(left) > 0 {
		t.Errorf("%d files are left", len(left))
	}
}

func TestAPrecommittedSectorIsRemovedOnlyOnPurpose(t *testing.T) {
	c, lotus := newCluster(t), chaintest.New(t)
	lotus.Set(func(s *chaintest.Settings) { s.Pace, s.HoldAt = 10*time.Millisecond, "WaitSeed" })
	node, lotusMiner := lotus.Serve(t)
	c.startMiner("--fullnode", node.String(), "--lotus-miner", lotusMiner.String())
	c.startWorker("box")
	c.miner.ok("sectors", "pledge")
	c.awaitState(1, api.StateWaitSeed)

	c.miner.refuses("deposit", "sectors", "remove", "1")
	c.awaitState(1, api.StateWaitSeed)
	c.miner.ok("sectors", "remove", "1", "--really-do-it")
	c.awaitFiles(1)
}

func TestDetachNamesTheSectorsThatItPutsOutOfReach(t *testing.T) {
	c := startCluster(t)
	box, _ := c.sealOnVault()
	if question, status := box.answers("n", "storage", "detach", "vault"); status != 1 || !strings.Contains(question, "only copy of files of sector 1") {
		t.Fatalf("asked %q, and ended with status %d", question, status)
	}
	if shown := c.miner.ok("sectors", "list"); strings.Contains(shown, "out of reach") {
		t.Errorf("before the path is detached:\n%s", shown)
	}
	got := box.try("storage", "detach", "vault")
	expectIn(t, got.stdout+got.stderr, "Detached", "only copy of files of sector 1")
	c.miner.shows("sectors list", "Sealed", "out of reach: unsealed, sealed, cache")
	c.miner.shows("sectors status 1", "out of reach")
}

func TestRemoveAsksFirstOnATerminal(t *testing.T) {
	c := startCluster(t)
	c.pledge("1")
	if question, status := c.miner.answers("", "sectors", "remove", "1"); status != 1 || !strings.Contains(question, "Remove sector 1") {
		t.Fatalf("asked %q, and ended with status %d", question, status)
	}
	c.awaitState(1, api.StateAddPiece)
	if _, status := c.miner.answers("y", "sectors", "remove", "1"); status != 0 {
		t.Errorf("ended with status %d", status)
	}
	c.miner.refuses("removed", "sectors", "status", "1")
}

func TestAnAbortOutlivesTheMiner(t *testing.T) {
	c, gate := startCluster(t), newGate(t)
	box := c.startWorker("box", gate.on("PC1"))
	c.pledge("1")
	task := gate.next()
	call := c.awaitState(1, api.StatePreCommit1).Attempts[1].Call
	must(t, box.cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = box.cmd.Process.Signal(syscall.SIGCONT) })
	c.miner.refuses("has not stopped it yet", "sealing", "abort", call.String())
	c.daemon.stop(syscall.SIGKILL)
	box.stop(syscall.SIGKILL) // with the miner's request unread

	c.startMiner()
	c.startWorker("box")
	sector, err := c.api.SectorInfo(t.Context(), 1)
	if err != nil || sector.State != api.StateFailed {
		t.Fatalf("got %+v, %v", sector, err)
	}
	expectAttempts(t, sector, "PC1 box aborted")
	c.awaitEnd(task)
}

func TestACancelledReleaseKeepsTheCopy(t *testing.T) {
	c := startCluster(t)
	box, _ := c.sealOnVault()
	stored := c.contentsUnder("vault")
	must(t, c.dial(box).SetEnabled(t.Context(), false))
	c.awaitWorkers("disabled")
	c.miner.ok("sectors", "release-unsealed", "1")
	c.miner.ok("sectors", "cancel", "1")

	must(t, c.dial(box).SetEnabled(t.Context(), true))
	c.miner.ok("sectors", "pledge", "--wait") // which takes several sweeps
	c.expectUnchanged(stored)
	c.miner.shows("sectors status 1", "unsealed, sealed, cache")
}

func TestTheTrashGivesWayToANewSector(t *testing.T) {
	c := startCluster(t)
	c.dropMinersPath()
	box := c.startWorker("box", c.stamp(sealCircuit))
	box.ok("storage", "attach", "--init", "--store", "--max-storage", "16KiB", "vault")
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "remove", "1")
	// A replica as large as the path stands for a trash that has filled it.
	must(t, os.WriteFile(c.inTrash("vault", "sealed"), make([]byte, 16<<10), 0o644))
	c.renameInTrash("vault", "sealed", time.Now().Add(-time.Hour), 16<<10)

	c.miner.ok("sectors", "pledge", "--wait")
	expectList(t, c.trash(), "1 cache")
	expectIn(t, box.output(), "its room is needed")
}

func TestTheTrashIsKeptForADay(t *testing.T) {
	c := startCluster(t)
	c.startWorker("box", c.stamp(sealCircuit))
	c.miner.ok("sectors", "pledge", "--wait")
	c.miner.ok("sectors", "remove", "1")
	c.renameInTrash("miner", "cache", time.Now().Add(-23*time.Hour), 0)
	c.renameInTrash("miner", "sealed", time.Now().Add(-25*time.Hour), 0)

	c.daemon.awaitLog("it has been there for a day")
	expectList(t, c.trash(), "1 cache")
}

// inTrash names the one file of a type in a path's trash.
func (c *cluster) inTrash(dir, fileType string) string {
	c.t.Helper()
	names, _ := filepath.Glob(c.path(dir, fileType, "fetching", "trash", "*")) // the pattern is valid
	if len(names) != 1 {
		c.t.Fatalf("the trash has %q", names)
	}
	return names[0]
}

// renameInTrash gives sector 1's file another time of deletion and size, which only its name records.
func (c *cluster) renameInTrash(dir, fileType string, deleted time.Time, size int) {
	c.t.Helper()
	name := c.inTrash(dir, fileType)
	must(c.t, os.Rename(name, filepath.Join(filepath.Dir(name), fmt.Sprintf("s-t01000-1.%d.%d", deleted.UnixNano(), size))))
}
