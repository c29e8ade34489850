package slots

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sealyard/sealyard/internal/host/hardware"
)

// A freeCPU is a logical CPU that nobody has claimed.
type freeCPU struct {
	hardware.CPU
	// rivals counts its SMT siblings that are claimed, or would be picked before it.
	rivals int
}

// pickCPUs chooses n free logical CPUs: within one cache if it can, else within
// one NUMA node, else anywhere. It fails only if fewer than n are free.
func pickCPUs(topology hardware.Topology, claimed map[int]bool, n int) (ids []int, ok bool) {
	free := freeCPUs(topology, claimed)
	if len(free) < n {
		return nil, false
	}
	candidates := roomiest(free, n, func(cpu freeCPU) int { return cpu.Cache })
	if candidates == nil {
		candidates = roomiest(free, n, func(cpu freeCPU) int { return cpu.Node })
	}
	if candidates == nil {
		candidates = free
	}
	for _, cpu := range candidates[:n] {
		ids = append(ids, cpu.ID)
	}
	slices.Sort(ids)
	return ids, true
}

// freeCPUs lists idle physical cores first, and keeps each cache's together.
func freeCPUs(topology hardware.Topology, claimed map[int]bool) []freeCPU {
	taken := map[int]int{}
	for _, cpu := range topology {
		if claimed[cpu.ID] {
			taken[cpu.Core]++
		}
	}
	var free []freeCPU
	for _, cpu := range topology {
		if !claimed[cpu.ID] {
			free = append(free, freeCPU{CPU: cpu, rivals: taken[cpu.Core]})
			taken[cpu.Core]++
		}
	}
	slices.SortStableFunc(free, func(a, b freeCPU) int {
		return cmp.Or(cmp.Compare(a.rivals, b.rivals), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Cache, b.Cache))
	})
	return free
}

// roomiest returns the least busy group that has n CPUs, or nil. Ties go to the
// least busy node, which spreads tasks over caches and memory controllers alike.
func roomiest(free []freeCPU, n int, groupOf func(freeCPU) int) []freeCPU {
	groups := map[int][]freeCPU{}
	idleCores, freeInNode := map[int]int{}, map[int]int{}
	for _, cpu := range free {
		group := groupOf(cpu)
		groups[group] = append(groups[group], cpu)
		freeInNode[cpu.Node]++
		if cpu.rivals == 0 {
			idleCores[group]++
		}
	}
	maps.DeleteFunc(groups, func(_ int, cpus []freeCPU) bool { return len(cpus) < n })
	if len(groups) == 0 {
		return nil
	}
	return groups[slices.MaxFunc(slices.Sorted(maps.Keys(groups)), func(a, b int) int {
		return cmp.Or(
			cmp.Compare(idleCores[a], idleCores[b]),
			cmp.Compare(len(groups[a]), len(groups[b])),
			cmp.Compare(freeInNode[groups[a][0].Node], freeInNode[groups[b][0].Node]))
	})]
}
