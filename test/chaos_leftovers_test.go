//go:build ffi

package test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// scratchDirs are those of a repo that hold nothing once their sectors are gone.
var scratchDirs = []string{"unsealed", "sealed", "cache", "calls", "staging", "tmp"}

// awaitAttached returns once the miner is up, and has all of the workers.
func (s *storm) awaitAttached() {
	s.t.Helper()
	s.awaitNone("the workers are not all back", func() []string {
		stats, err := s.api.WorkerStats(s.t.Context())
		var enabled []string
		for _, worker := range stats {
			if worker.Enabled && chaosWorkers[worker.Info.Hostname] != nil {
				enabled = append(enabled, worker.Info.Hostname)
			}
		}
		if len(enabled) != len(chaosWorkers) {
			return []string{fmt.Sprint(enabled, err)}
		}
		return nil
	})
}

// expectNothingLeft checks that each file has one copy, removes the sectors
// that are not sealed, and checks that nothing but the sealed ones remains.
func (s *storm) expectNothingLeft(sectors []api.Sector) {
	s.t.Helper()
	s.awaitNone("sectors lack a file, or have a second copy", func() (wrong []string) {
		for _, sector := range sectors {
			files := s.filesOf(sector.Number)
			for _, name := range []string{"sealed", "cache"} {
				if copies := strings.Count(strings.Join(files, " "), "/"+name); copies != 1 {
					wrong = append(wrong, fmt.Sprint(files, " ", history(sector)))
				}
			}
		}
		return wrong
	})
	stored := map[string]bool{}
	for _, sector := range sectors {
		if sector.State != api.StateSealed {
			must(s.t, s.api.SectorRemove(s.t.Context(), sector.Number))
			continue
		}
		for _, fileType := range []string{"unsealed", "sealed", "cache"} {
			stored[s.path("miner", fileType, fmt.Sprintf("s-t01000-%d", sector.Number))] = true
		}
	}
	s.awaitNone("these are left", func() []string { return slices.Concat(s.scratchFiles(stored), s.reservations(), s.strayProcesses()) })

	s.expectAlive()
	for name := range chaosWorkers {
		s.nodes[name].process.stop(syscall.SIGTERM)
	}
	s.nodes["miner"].process.stop(syscall.SIGTERM)
	expectList(s.t, s.strayProcesses())
}

// awaitNone is for what is put right at a heartbeat or a sweep.
func (s *storm) awaitNone(what string, list func() []string) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(chaosHeartbeat) {
		found := list()
		if len(found) == 0 {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s:\n%s", what, strings.Join(found, "\n"))
		}
	}
}

func (s *storm) scratchFiles(stored map[string]bool) (left []string) {
	for _, n := range s.nodes {
		for _, dir := range scratchDirs {
			// What vanishes during the walk is not left.
			_ = filepath.WalkDir(filepath.Join(n.repo, dir), func(name string, entry fs.DirEntry, err error) error {
				switch {
				case err != nil:
				case stored[name] && entry.IsDir():
					layers, _ := filepath.Glob(filepath.Join(name, "*layer*"))
					left = append(left, layers...)
					return fs.SkipDir
				case !stored[name] && (!entry.IsDir() || strings.HasPrefix(entry.Name(), "s-t0")):
					left = append(left, name)
				}
				return nil
			})
		}
	}
	return left
}

// reservations lists the disk space, jobs and sector locks that are still taken.
func (s *storm) reservations() (taken []string) {
	ctx := s.t.Context()
	paths, err := s.api.StorageList(ctx)
	must(s.t, err)
	if len(paths) != len(s.nodes) {
		taken = append(taken, fmt.Sprintf("%d paths for %d daemons", len(paths), len(s.nodes)))
	}
	for id, declared := range paths {
		if stat, err := s.api.StorageStat(ctx, id); err != nil || stat.Reserved != 0 {
			taken = append(taken, fmt.Sprintf("path %s: %d bytes reserved, %v", id, stat.Reserved, err))
		}
		if declared = slices.DeleteFunc(declared, func(d storiface.Decl) bool { return int(d.Number) <= s.run.sealed }); len(declared) > 0 {
			taken = append(taken, fmt.Sprintf("path %s: %v in the index", id, declared))
		}
	}
	workers, err := s.api.WorkerStats(ctx)
	must(s.t, err)
	for _, w := range workers {
		if w.CpuUse != 0 || w.MemUsedMin != 0 || w.GpuUsed != 0 {
			taken = append(taken, fmt.Sprintf("%s: %d cores and %d bytes of memory in use", w.Info.Hostname, w.CpuUse, w.MemUsedMin))
		}
	}
	jobs, err := s.api.WorkerJobs(ctx)
	must(s.t, err)
	for _, job := range slices.Concat(slices.Collect(maps.Values(jobs))...) {
		taken = append(taken, fmt.Sprintf("the job %+v", job))
	}
	locks, err := s.api.StorageGetLocks(ctx)
	must(s.t, err)
	for _, lock := range locks.Locks {
		taken = append(taken, fmt.Sprintf("the lock %+v", lock))
	}
	return taken
}

// strayProcesses lists all but the daemons that have inherited the cluster's home directory.
func (s *storm) strayProcesses() (stray []string) {
	daemons := map[string]bool{}
	for _, n := range s.nodes {
		daemons[strconv.Itoa(n.process.cmd.Process.Pid)] = true
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		// One that cannot be read has ended, or is another user's.
		environment, _ := os.ReadFile(filepath.Join(dir, "environ"))
		if !daemons[filepath.Base(dir)] && strings.Contains(string(environment), "HOME="+s.dir+"\x00") {
			command, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
			stray = append(stray, fmt.Sprintf("%s: %q", dir, command))
		}
	}
	return stray
}
