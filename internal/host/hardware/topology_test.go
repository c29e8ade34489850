package hardware

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// twoSocketServer has 2 sockets of 4 caches of 4 cores. As on AMD's servers,
// CPU n+32 is the SMT sibling of CPU n.
func twoSocketServer() files {
	tree := files{}
	for id := range 64 {
		core := id % 32
		cache, socket := core/4*4, core/16
		dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/", id)
		siblings := fmt.Sprintf("%d,%d", core, core+32)
		tree[dir+"topology/thread_siblings_list"] = siblings
		tree[dir+"topology/core_siblings_list"] = fmt.Sprintf("%d-%d,%d-%d", socket*16, socket*16+15, socket*16+32, socket*16+47)
		tree[dir+fmt.Sprintf("node%d/cpumap", socket)] = "ffff"
		for index, level := range []string{"1", "1", "2", "3"} {
			tree[dir+fmt.Sprintf("cache/index%d/level", index)] = level
			tree[dir+fmt.Sprintf("cache/index%d/shared_cpu_list", index)] = siblings
		}
		tree[dir+"cache/index3/shared_cpu_list"] = fmt.Sprintf("%d-%d,%d-%d", cache, cache+3, cache+32, cache+35)
	}
	return tree
}

func TestTopologyFromSysfs(t *testing.T) {
	tests := map[string]struct {
		machine files
		mask    []int
		want    Topology
	}{
		"two sockets under a mask": {twoSocketServer(), []int{0, 3, 4, 17, 35, 63}, Topology{
			{ID: 0, Core: 0, Cache: 0, Node: 0},
			{ID: 3, Core: 3, Cache: 0, Node: 0},
			{ID: 4, Core: 4, Cache: 4, Node: 0},
			{ID: 17, Core: 17, Cache: 16, Node: 1},
			{ID: 35, Core: 3, Cache: 0, Node: 0},
			{ID: 63, Core: 31, Cache: 28, Node: 1},
		}},
		"adjacent siblings and no caches": {files{
			"sys/devices/system/cpu/cpu11/topology/thread_siblings_list": "10-11",
			"sys/devices/system/cpu/cpu11/topology/core_siblings_list":   "8-15",
		}, []int{11}, Topology{{ID: 11, Core: 10, Cache: 8}}},
		"no sysfs": {files{}, []int{2, 5}, Topology{{ID: 2, Core: 2}, {ID: 5, Core: 5}}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, readTopology(test.machine.fs(), test.mask)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadTopology(t *testing.T) {
	topology, err := ReadTopology()
	if err != nil || len(topology) != runtime.NumCPU() {
		t.Errorf("got %v, %v; want %d CPUs", topology, err, runtime.NumCPU())
	}
}
