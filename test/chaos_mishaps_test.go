//go:build ffi

package test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// A mishap is over when strike returns, which reports whether it found anything to strike.
type mishap struct {
	name   string
	strike func(*yard) bool
}

var mishaps = []mishap{
	{"miner killed", (*yard).killMiner},
	{"worker killed", (*yard).killWorker},
	{"box dead in PC1", (*yard).dieInPC1},
	{"box frozen in PC2", (*yard).freezeInPC2},
	{"path unmounted", (*yard).unmount},
	{"moved by hand", (*yard).handMove},
	{"foreign files copied in", (*yard).copyForeignIn},
	{"foreign path attached", (*yard).attachForeign},
	{"old database", (*yard).putDatabaseBack},
	{"read with its box off", (*yard).unsealWithBoxOff},
	{"download cancelled", (*yard).cancelDownload},
	{"unsealed copy released", (*yard).release},
	{"removed and restored", (*yard).removeAndRestore},
	{"task aborted", (*yard).abort},
	{"path detached", (*yard).detach},
}

func pick[T any](y *yard, choices []T) (choice T, ok bool) {
	if len(choices) == 0 {
		return choice, false
	}
	return choices[y.random.IntN(len(choices))], true
}

func (y *yard) upTo(limit time.Duration) time.Duration {
	return time.Duration(y.random.Int64N(int64(limit)))
}

// somePath picks a path, with one of the daemons that have it.
func (y *yard) somePath() (string, *node) {
	name, _ := pick(y, slices.Sorted(maps.Keys(yardMounts)))
	path, _ := pick(y, yardMounts[name])
	return path, y.nodes[name]
}

// someSealed waits for a sector that rests, and has data if that is asked for.
func (y *yard) someSealed(withData bool) (number abi.SectorNumber) {
	y.until("a sealed sector", func() bool {
		resting := slices.DeleteFunc(slices.Sorted(maps.Keys(y.states)), func(n abi.SectorNumber) bool {
			return y.states[n] != api.StateSealed || (withData && y.right[n].data == nil)
		})
		number, _ = pick(y, resting)
		return number != 0
	})
	return number
}

// pathOf finds a file of a sector's own on the disks.
func (y *yard) pathOf(file string, number abi.SectorNumber) (path string, ok bool) {
	for _, path := range slices.Sorted(maps.Keys(yardUses)) {
		name := filepath.Join(y.disk(path), file, sectorName(number))
		if _, err := os.Stat(name); err == nil && y.foreign[name] == nil && y.foreign[filepath.Join(name, "p_aux")] == nil {
			return path, true
		}
	}
	return "", false
}

func (y *yard) hostsOf(path string) (hosts []*node) {
	for _, name := range slices.Sorted(maps.Keys(yardMounts)) {
		if slices.Contains(yardMounts[name], path) {
			hosts = append(hosts, y.nodes[name])
		}
	}
	return hosts
}

func (y *yard) hasFileOf(path string, number abi.SectorNumber) bool {
	found, _ := filepath.Glob(filepath.Join(y.disk(path), "*", sectorName(number)))
	return len(found) > 0
}

func (y *yard) killMiner() bool {
	y.pass(y.upTo(time.Second))
	y.nodes["miner"].process.stop(syscall.SIGKILL)
	y.start(y.nodes["miner"])
	return true
}

func (y *yard) killWorker() bool {
	name, _ := pick(y, []string{"a", "b", "c"})
	y.nodes[name].process.stop(syscall.SIGKILL)
	y.pass(y.upTo(time.Second))
	y.start(y.nodes[name])
	return true
}

// catch holds the next task of a kind, and returns it with its worker.
func (y *yard) catch(task string) (_ held, _ *node, ok bool) {
	wanted := filepath.Join(y.gate.dir, "wanted."+task)
	must(y.t, os.WriteFile(wanted, nil, 0o600))
	isTaken := func() bool { _, err := os.Stat(wanted); return err != nil }
	y.until("a "+task, func() bool {
		if len(y.unfinished()) > 0 || isTaken() {
			return isTaken()
		}
		_, more := y.submit()
		return !more
	})
	if os.Remove(wanted) == nil {
		return held{}, nil, false // the last sector is past it
	}
	child := y.gate.next()
	return child, y.nodes[filepath.Base(child.getenv("SEALYARD_WORKER_PATH"))], true
}

// awaitSealed returns once other workers have finished a sector.
func (y *yard) awaitSealed(number abi.SectorNumber) {
	y.until("a sector sealed without its worker", func() bool { return !slices.Contains(y.unfinished(), number) })
}

func (y *yard) dieInPC1() bool {
	child, box, ok := y.catch("PC1")
	if !ok {
		return false
	}
	box.process.stop(syscall.SIGKILL)
	_ = syscall.Kill(-child.pid, syscall.SIGKILL) // the group that the held child leads
	y.awaitSealed(child.sector)
	y.start(box)
	return true
}

// freezeInPC2 has the child write on once its replacement's replica is stored.
func (y *yard) freezeInPC2() bool {
	child, box, ok := y.catch("PC2")
	if !ok {
		return false
	}
	must(y.t, box.process.cmd.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = box.process.cmd.Process.Signal(syscall.SIGCONT) }()
	y.awaitSealed(child.sector)
	_ = child.write("\n") // fails only if it has been stopped meanwhile
	y.until("the child's end", func() bool { return !child.alive() })
	return true
}

// unmount leaves an empty directory in a path's place, as a mount that goes away does.
func (y *yard) unmount() bool {
	path, _ := y.somePath()
	y.relink(path, y.t.TempDir())
	y.pass(y.upTo(2 * yardTimeout))
	y.relink(path, y.disk(path))
	return true
}

// handMove tells the destination first, and the source only after some sweeps.
func (y *yard) handMove() bool {
	number := y.someSealed(false)
	to, host := y.somePath()
	if y.hasFileOf(to, number) {
		return false
	}
	sources := map[string]bool{}
	y.locked(func() {
		for _, file := range []string{"unsealed", "sealed", "cache"} {
			if from, ok := y.pathOf(file, number); ok && y.isOnlyCopy(file, number) {
				must(y.t, os.MkdirAll(filepath.Join(y.disk(to), file), 0o755))
				must(y.t, os.Rename(filepath.Join(y.disk(from), file, sectorName(number)), filepath.Join(y.disk(to), file, sectorName(number))))
				sources[from] = true
			}
		}
	})
	host.shell.ok("storage", "redeclare", y.mount(to))
	y.pass(3 * chaosHeartbeat)
	for from := range sources {
		y.hostsOf(from)[0].shell.ok("storage", "redeclare", y.mount(from))
	}
	return len(sources) > 0
}

// isOnlyCopy is false while an old copy waits to be deleted, which an operator could not tell from the right one.
func (y *yard) isOnlyCopy(file string, number abi.SectorNumber) bool {
	found, _ := filepath.Glob(filepath.Join(y.disk("*"), file, sectorName(number)))
	return len(found) == 1
}

func (y *yard) writeForeign(disk string, number abi.SectorNumber) (names []string) {
	y.locked(func() {
		for name, content := range y.putForeign(strings.TrimPrefix(disk, y.dir+"/"), sectorName(number)) {
			y.foreign[y.path(name)], names = []byte(content), append(names, y.path(name))
		}
	})
	return names
}

// copyForeignIn gives an attached path another miner's sector with the number of a sealed one.
func (y *yard) copyForeignIn() bool {
	number := y.someSealed(false)
	path, host := y.somePath()
	y.pass(2 * chaosHeartbeat) // for the sector's own leftovers to go
	if y.hasFileOf(path, number) || y.states[number] != api.StateSealed {
		return false
	}
	y.writeForeign(y.disk(path), number)
	host.shell.ok("storage", "redeclare", y.mount(path))
	y.pass(2 * chaosHeartbeat)
	return true
}

// attachForeign brings another miner's path, with the number of a sector that is on its way, and takes it out again.
func (y *yard) attachForeign() bool {
	number, ok := pick(y, y.unfinished())
	if !ok {
		if number, ok = y.submit(); !ok {
			return false
		}
	}
	path := fmt.Sprint("foreign-", y.total())
	y.writeForeign(y.disk(path), number)
	y.attach(y.nodes["miner"], path, "--store", "--weight", "1000", "--allow-miners", "f01001")
	y.pass(2 * chaosHeartbeat)
	y.until("the foreign path detached", func() bool { return y.miner.try("storage", "detach", y.mount(path)).status == 0 })
	y.locked(func() { y.disks = slices.DeleteFunc(y.disks, func(disk string) bool { return disk == y.disk(path) }) })
	return true
}

// dropForeign takes away the foreign files, which have passed their last audit.
func (y *yard) dropForeign() {
	y.locked(func() {
		for name := range y.foreign {
			must(y.t, os.RemoveAll(strings.TrimSuffix(name, "/p_aux")))
		}
		clear(y.foreign)
	})
	for _, n := range y.nodes {
		n.shell.ok("storage", "redeclare", "--all")
	}
}

// putDatabaseBack goes back to a copy from a few seconds ago. A miner that refuses it is told to accept it.
func (y *yard) putDatabaseBack() bool {
	miner, database := y.nodes["miner"], y.path("miner", "miner.db")
	y.submit()
	y.pass(y.upTo(time.Second))
	miner.process.stop(syscall.SIGTERM)
	backup, unfinished := readFile(y.t, database), y.unfinished()
	y.start(miner)
	y.pass(2*time.Second + y.upTo(2*time.Second))
	miner.process.stop(syscall.SIGTERM)

	y.putBack("miner.db", backup)
	miner.start()
	y.eventually("the miner start or end", func() bool { return !miner.process.running() || strings.Contains(miner.process.output(), "listening") })
	if !miner.process.running() {
		y.miner.ok("database", "accept")
		y.start(miner)
	}
	for _, number := range unfinished {
		y.rolledBack[number] = false
	}
	y.pass(2 * time.Second) // for the workers to come back with their files
	return true
}

// withBoxOff gives a command for a sealed sector while the workers that store it are stopped.
func (y *yard) withBoxOff(command func(abi.SectorNumber)) bool {
	number := y.someSealed(true)
	path, ok := y.pathOf("sealed", number)
	if !ok || path == "pool" {
		return false
	}
	for _, host := range y.hostsOf(path) {
		host.process.stop(syscall.SIGTERM)
	}
	command(number)
	for _, host := range y.hostsOf(path) {
		y.start(host)
	}
	return true
}

// The miner may refuse any of an operator's commands. What it accepts must lose nothing.

func (y *yard) unsealWithBoxOff() bool {
	return y.withBoxOff(func(number abi.SectorNumber) { _, _ = y.api.SectorUnseal(y.ask(), number) })
}

func (y *yard) cancelDownload() bool {
	return y.withBoxOff(func(number abi.SectorNumber) {
		nowhere := map[storiface.SectorFileType]storiface.SectorLocation{storiface.FTSealed: {URL: "http://" + y.listen().Addr().String()}}
		if y.api.SectorDownload(y.ask(), number, api.DownloadRequest{Files: nowhere}) == nil {
			must(y.t, y.api.SectorCancel(y.ask(), number))
		}
	})
}

func (y *yard) release() bool {
	number := y.someSealed(true)
	if y.api.SectorReleaseUnsealed(y.ask(), number) != nil {
		return false
	}
	if y.random.IntN(2) == 0 {
		_ = y.api.SectorCancel(y.ask(), number)
	}
	return true
}

func (y *yard) removeAndRestore() bool {
	number := y.someSealed(false)
	// A sealing path has no trash, and an older release none at all.
	inScratch := y.hasFileOf("scratch", number)
	if _, err := y.api.TrashList(y.ask()); err != nil || inScratch || !y.awaitAllAttached() {
		return false
	}
	y.locked(func() {
		y.miner.ok("sectors", "remove", number.String())
		y.miner.ok("storage", "trash", "restore", number.String())
	})
	return true
}

// awaitAllAttached reports whether the miner has every worker and its paths, within a worker timeout.
func (y *yard) awaitAllAttached() bool {
	for deadline := time.Now().Add(yardTimeout); time.Now().Before(deadline); y.pass(auditPause) {
		workers, _ := y.api.WorkerLoads(y.ask())
		maps.DeleteFunc(workers, func(_ uuid.UUID, w storiface.WorkerStats) bool { return !w.Enabled })
		if len(workers) == len(y.nodes) && !strings.Contains(y.miner.try("storage", "list").stdout, "Problem") {
			return true
		}
	}
	return false
}

func (y *yard) abort() bool {
	child, _, ok := y.catch("PC1")
	if !ok {
		return false
	}
	sector, err := y.api.SectorInfo(y.ask(), child.sector)
	must(y.t, err)
	_ = y.api.SealingAbort(y.ask(), storiface.CallID{Sector: abi.SectorID{Miner: 1000, Number: child.sector}, ID: sector.Attempts[len(sector.Attempts)-1].Call})
	_ = child.write("pass\n") // which fails, unless the abort has missed it
	return true
}

func (y *yard) detach() bool {
	path, host := y.somePath()
	if host.shell.try("storage", "detach", y.mount(path)).status != 0 {
		return false // it is in use
	}
	y.pass(y.upTo(2 * time.Second))
	host.shell.ok("storage", "attach", y.mount(path))
	return true
}
