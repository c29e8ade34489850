package hardware

import (
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

const gib = 1 << 30

// files describes a machine by the content of its files.
type files map[string]string

func (f files) with(more files) files {
	merged := maps.Clone(f)
	maps.Copy(merged, more)
	return merged
}

func (f files) fs() fs.FS {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return tree
}

func gibText(n int) string { return strconv.Itoa(n * gib) }

func processFiles(pid, parent int, name string, memoryGiB, swapGiB int) files {
	return files{
		fmt.Sprintf("proc/%d/stat", pid): fmt.Sprintf("%d (%s) S %d %d 0", pid, name, parent, pid),
		fmt.Sprintf("proc/%d/status", pid): fmt.Sprintf("Name:\t%s\nRssAnon:\t%d kB\nRssFile:\t9999999 kB\nVmSwap:\t%d kB",
			name, memoryGiB<<20, swapGiB<<20),
	}
}

func TestHostWithin(t *testing.T) {
	const self = 100
	machine := capacity{
		cpus:   64,
		memory: pool{size: 512 * gib, free: 400 * gib},
		swap:   pool{size: 64 * gib, free: 54 * gib},
	}
	// We hold 12 GiB of memory and 2 of swap, most of it in a grandchild.
	processes := processFiles(self, 1, "worker", 1, 0).
		with(processFiles(101, self, "odd) S 1 (name", 1, 0)).
		with(processFiles(102, 101, "prover", 10, 2)).
		with(processFiles(200, 1, "database", 100, 8))
	v2 := files{
		"proc/self/cgroup":    "0::/jobs/worker",
		"proc/self/mountinfo": "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw",
	}
	v1 := files{
		"proc/self/cgroup": "5:cpuset:/\n4:memory:/box one\n3:cpu,cpuacct:/box one\n0::/",
		"proc/self/mountinfo": `31 1 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset
32 1 0:28 /box /elsewhere rw - cgroup cgroup rw,memory
33 1 0:28 /box\040one /cg/memory rw - cgroup cgroup rw,memory
34 1 0:29 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct
35 1 0:30 / /cg/unified rw - cgroup2 cgroup2 rw`,
	}
	unlimited := Host{CPUs: 64, MemPhysical: 512 * gib, MemUsed: 100 * gib, MemSwap: 64 * gib, MemSwapUsed: 8 * gib}

	tests := map[string]struct {
		cgroups files
		want    Host
	}{
		"no cgroups": {nil, unlimited},
		"v2 without limits": {v2.with(files{
			"cg/jobs/worker/cpu.max":         "max 100000",
			"cg/jobs/worker/memory.max":      "max",
			"cg/jobs/worker/memory.swap.max": "max",
		}), unlimited},
		"v2 limits, not counting the page cache": {v2.with(files{
			"cg/jobs/worker/cpu.max":             "250000 100000",
			"cg/jobs/worker/memory.max":          gibText(128),
			"cg/jobs/worker/memory.current":      gibText(120),
			"cg/jobs/worker/memory.stat":         "active_file " + gibText(60) + "\ninactive_file " + gibText(45),
			"cg/jobs/worker/memory.swap.max":     gibText(8),
			"cg/jobs/worker/memory.swap.current": gibText(3),
		}), Host{CPUs: 3, MemPhysical: 128 * gib, MemUsed: 3 * gib, MemSwap: 8 * gib, MemSwapUsed: 1 * gib}},
		"v2 parent that is tighter and shared": {v2.with(files{
			"cg/jobs/cpu.max":               "50000 100000",
			"cg/jobs/memory.max":            gibText(64),
			"cg/jobs/memory.current":        gibText(32),
			"cg/jobs/memory.swap.max":       "0",
			"cg/jobs/worker/cpu.max":        "800000 100000",
			"cg/jobs/worker/memory.max":     gibText(128),
			"cg/jobs/worker/memory.current": gibText(12),
		}), Host{CPUs: 1, MemPhysical: 64 * gib, MemUsed: 20 * gib}},
		"v2 limit that the machine cannot honour": {v2.with(files{
			"cg/jobs/worker/memory.max":     gibText(500),
			"cg/jobs/worker/memory.current": gibText(12),
		}), Host{CPUs: 64, MemPhysical: 500 * gib, MemUsed: 88 * gib, MemSwap: 64 * gib, MemSwapUsed: 8 * gib}},
		"v1 without limits": {v1.with(files{
			"cg/cpu/box one/cpu.cfs_quota_us":       "-1",
			"cg/cpu/box one/cpu.cfs_period_us":      "100000",
			"cg/memory/memory.limit_in_bytes":       "9223372036854771712",
			"cg/memory/memory.memsw.limit_in_bytes": "9223372036854771712",
		}), unlimited},
		"v1 limits in a container": {v1.with(files{
			"cg/cpu/box one/cpu.cfs_quota_us":       "800000",
			"cg/cpu/box one/cpu.cfs_period_us":      "100000",
			"cg/memory/memory.limit_in_bytes":       gibText(64),
			"cg/memory/memory.usage_in_bytes":       gibText(40),
			"cg/memory/memory.stat":                 "total_inactive_file " + gibText(24),
			"cg/memory/memory.memsw.limit_in_bytes": gibText(80),
			"cg/memory/memory.memsw.usage_in_bytes": gibText(45),
		}), Host{CPUs: 8, MemPhysical: 64 * gib, MemUsed: 4 * gib, MemSwap: 16 * gib, MemSwapUsed: 3 * gib}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			got, err := hostWithin(processes.with(test.cgroups).fs(), self, machine)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestHostNeedsProc(t *testing.T) {
	_, err := hostWithin(files{}.fs(), 1, capacity{})
	wantError(t, err, "/proc is not mounted")
}

func TestReadHost(t *testing.T) {
	host, err := ReadHost()
	if err != nil {
		t.Fatal(err)
	}
	if host.CPUs < 1 || host.CPUs > runtime.NumCPU() || host.MemUsed >= host.MemPhysical || host.MemSwapUsed > host.MemSwap {
		t.Errorf("impossible host: %+v", host)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestTheMemoryOfAdoptedTasksIsOurs(t *testing.T) {
	held := fmt.Sprintf("RssAnon: %d kB", gib>>10)
	root := files{
		"proc/10/stat": "10 (worker) S 1 10", "proc/10/status": held,
		"proc/20/stat": "20 (sh) S 1 20", "proc/20/status": held,
		"proc/21/stat": "21 (worker) R 20 20", "proc/21/status": held,
		"proc/30/stat": "30 (stranger) R 1 30", "proc/30/status": held,
	}.fs()
	// Zero is a task whose child has not started.
	got, err := hostWithin(root, 10, capacity{memory: pool{size: 8 * gib, free: 4 * gib}}, 20, 0)
	if err != nil || got.MemUsed != gib {
		t.Errorf("got %+v, %v", got, err)
	}
}
