package slots

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/storiface"
)

const claimPrefix = "claim-"

// A claim is what one lease holds. Workers of other versions read it as JSON.
type claim struct {
	GPUs []gpushare.Slice
	CPUs []int
	// Urgent claims pre-empt the others on their GPUs.
	Urgent bool `json:",omitempty"`
	// Foremost claims run beside other urgent ones.
	Foremost bool `json:",omitempty"`
	// Yields is set if the task lets go of its GPUs for an urgent one.
	Yields bool `json:",omitempty"`
	// Locks names the GPU whose lock files the task uses.
	Locks string `json:",omitempty"`
}

// usage sums the claims of all workers.
type usage struct {
	gpus   map[string]gpushare.Slice
	cpus   map[int]bool
	claims []claim
	// distrusted are the GPUs that any worker distrusts.
	distrusted []string
}

func newUsage() usage { return usage{gpus: map[string]gpushare.Slice{}, cpus: map[int]bool{}} }

func readUsage(dir lockDir) (usage, error) {
	claims, err := liveRecords[claim](dir, claimPrefix)
	used := newUsage()
	for _, path := range slices.Sorted(maps.Keys(claims)) {
		used.add(claims[path])
	}
	lists, listsErr := liveRecords[[]string](dir, distrustPrefix)
	used.distrusted = slices.Concat(slices.Collect(maps.Values(lists))...)
	return used, cmp.Or(err, listsErr)
}

func (u *usage) add(c claim) {
	u.claims = append(u.claims, c)
	for _, slice := range c.GPUs {
		sum := u.gpus[slice.Device]
		sum.Share += slice.Share
		sum.Memory += slice.Memory
		u.gpus[slice.Device] = sum
	}
	for _, cpu := range c.CPUs {
		u.cpus[cpu] = true
	}
}

// packGPUs places a request on what is left of the healthy devices. Without any
// device, tasks run on the CPU and every request fits.
func (u usage) packGPUs(gpus []storiface.GPU, request Request) (taken []gpushare.Slice, ok bool) {
	if len(gpus) == 0 {
		return nil, true
	}
	var rooms []gpushare.Room
	for _, gpu := range gpus {
		if gpu.Fault != "" {
			continue
		}
		used := u.gpus[gpu.UUID]
		room := gpushare.Room{Device: gpu.UUID, Free: gpushare.Whole - used.Share, FreeMemory: gpushare.UnknownMemory}
		if gpu.Memory != nil {
			room.FreeMemory = *gpu.Memory - min(*gpu.Memory, used.Memory)
		}
		rooms = append(rooms, room)
	}
	return gpushare.Pack(rooms, request.GPUShare, request.GPUMemory)
}
