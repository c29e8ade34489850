package hardware

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/sealyard/sealyard/internal/cpuset"
)

// Host is the CPU and memory that this process may use. Amounts are in bytes.
type Host struct {
	// CPUs counts the logical CPUs in the affinity mask, or the cgroup's quota
	// rounded up if that is less.
	CPUs int
	// MemPhysical is the machine's memory, or the cgroup's limit if that is less.
	MemPhysical uint64
	// MemUsed is the part of MemPhysical that other programs keep from us. It
	// excludes this process, its descendants and caches that the kernel can drop.
	MemUsed uint64
	// MemSwap and MemSwapUsed are the same for swap.
	MemSwap     uint64
	MemSwapUsed uint64
	// MachineMemory is what is installed, whatever the cgroup allows.
	MachineMemory uint64
}

// ReadHost measures the host. It is cheap enough to call every few seconds.
// Adopted processes, and their descendants, count as this one's.
func ReadHost(adopted ...int) (Host, error) {
	cpus, err := cpuset.Of(os.Getpid())
	if err != nil {
		return Host{}, err
	}
	memory, err := mem.VirtualMemory()
	if err != nil {
		return Host{}, fmt.Errorf("reading the box's memory: %w", err)
	}
	host, err := hostWithin(rootFS(), os.Getpid(), capacity{
		cpus:   len(cpus),
		memory: pool{size: memory.Total, free: memory.Available},
		swap:   pool{size: memory.SwapTotal, free: memory.SwapFree},
	}, adopted...)
	host.MachineMemory = memory.Total
	return host, err
}

// hostWithin narrows the machine's capacity to what the process self may use.
func hostWithin(root fs.FS, self int, machine capacity, adopted ...int) (Host, error) {
	processes, err := listProcesses(root)
	if err != nil {
		return Host{}, err
	}
	own := family(processes, self)
	for _, pid := range adopted {
		if pid > 0 && !slices.Contains(own, pid) {
			own = append(own, family(processes, pid)...)
		}
	}
	ownMemory, ownSwap := memoryOf(root, own)
	allowed := machine.underCgroups(root)
	return Host{
		CPUs:        allowed.cpus,
		MemPhysical: allowed.memory.size,
		MemUsed:     minus(allowed.memory.used(), ownMemory),
		MemSwap:     allowed.swap.size,
		MemSwapUsed: minus(allowed.swap.used(), ownSwap),
	}, nil
}

// OOMKills counts the processes that the kernel has killed for lack of memory
// since it booted, on the machine or within any cgroup.
func OOMKills() uint64 { return readCounters(rootFS(), "proc/vmstat")["oom_kill"] }

// capacity is what the machine, or a cgroup on it, has to give.
type capacity struct {
	cpus         int
	memory, swap pool
}

// A pool is an amount of memory or swap, in bytes.
type pool struct{ size, free uint64 }

func (p pool) used() uint64 { return minus(p.size, p.free) }

// limitTo applies one more limit. Size and free space shrink separately, since
// a roomy cgroup on a full machine has no more free than the machine has.
func (p *pool) limitTo(limit, used uint64) {
	p.size = min(p.size, limit)
	p.free = min(p.free, minus(limit, used))
}

// minus subtracts down to zero: counters read a moment apart need not agree.
func minus(a, b uint64) uint64 { return a - min(a, b) }
