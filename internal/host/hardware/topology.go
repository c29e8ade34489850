package hardware

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/internal/cpuset"
)

// A Topology lists logical CPUs in ascending order of ID.
type Topology []CPU

// A CPU is one logical CPU and its place in the machine. Cores and caches are
// named after the lowest CPU that they serve, which is unique across sockets.
type CPU struct {
	// ID is the number that affinity masks use.
	ID int
	// Core is equal among SMT siblings.
	Core int
	// Cache is equal among the CPUs that share a last-level cache.
	Cache int
	// Node is the NUMA node.
	Node int
}

// ReadTopology describes the CPUs in this process's affinity mask. Where sysfs
// is silent, as in some sandboxes, each CPU is a core, and all share one cache
// and one node.
func ReadTopology() (Topology, error) {
	cpus, err := cpuset.Of(os.Getpid())
	if err != nil {
		return nil, err
	}
	return readTopology(rootFS(), cpus), nil
}

func readTopology(root fs.FS, ids []int) Topology {
	topology := make(Topology, len(ids))
	for i, id := range ids {
		dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d", id)
		topology[i] = CPU{
			ID:    id,
			Core:  firstCPU(root, dir+"/topology/thread_siblings_list", id),
			Cache: lastLevelCache(root, dir),
			Node:  numaNode(root, dir),
		}
	}
	return topology
}

// lastLevelCache falls back on the socket where no cache is described.
func lastLevelCache(root fs.FS, cpuDir string) int {
	cache := firstCPU(root, cpuDir+"/topology/core_siblings_list", 0)
	var highest uint64
	for _, index := range numberedChildren(root, cpuDir+"/cache", "index") {
		dir := path.Join(cpuDir, "cache", "index"+strconv.Itoa(index))
		if level, _ := readNumber(root, dir+"/level"); level > highest {
			highest, cache = level, firstCPU(root, dir+"/shared_cpu_list", cache)
		}
	}
	return cache
}

func numaNode(root fs.FS, cpuDir string) int {
	if nodes := numberedChildren(root, cpuDir, "node"); len(nodes) > 0 {
		return nodes[0]
	}
	return 0
}

// firstCPU reads the start of an ascending list such as "4-7,68-71".
func firstCPU(root fs.FS, name string, fallback int) int {
	firstRange, _, _ := strings.Cut(readText(root, name), ",")
	first, _, _ := strings.Cut(firstRange, "-")
	if id, err := strconv.Atoi(first); err == nil {
		return id
	}
	return fallback
}
