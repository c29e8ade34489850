package scheduler

import (
	"maps"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/internal/gpushare"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A kind is a row of the resource table.
type kind struct {
	task  storiface.TaskType
	proof abi.RegisteredSealProof
}

// A claim is what one task holds in a ledger. It is kept as it was granted, so
// that the same is released even if the worker's table has changed since.
type claim struct {
	minMemory, maxMemory, threads uint64
	gpus                          []gpushare.Slice
}

// A ledger counts what a set of tasks needs of one worker. The zero value is empty.
type ledger struct {
	claims                        map[*entry]claim
	minMemory, maxMemory, threads uint64
}

// left is capacity − used, which must not wrap where usage exceeds capacity.
func left(capacity, used uint64) uint64 { return capacity - min(capacity, used) }

func claimFor(w *Description, row storiface.Resources) claim {
	threads := row.Threads(w.Info.Resources.CPUs, len(w.GPUs) > 0)
	return claim{minMemory: row.MinMemory, maxMemory: row.MaxMemory, threads: threads}
}

// admit applies the rules of compute to one more task.
func (l *ledger) admit(w *Description, e *entry) *Refusal {
	box := w.Info.Resources
	row := w.need(e)
	if row.MaxConcurrent > 0 && l.count(e.kind()) >= row.MaxConcurrent {
		return &Refusal{Rule: RuleConcurrency, Need: 1}
	}
	if w.Info.IgnoreResources {
		return nil
	}

	for _, limit := range [...]struct {
		rule       Rule
		need, free uint64
	}{
		{RuleMemory, row.MinMemory + row.BaseMinMemory, left(box.MemPhysical, l.minMemory)},
		{RuleVirtualMemory, row.MaxMemory + row.BaseMinMemory, left(box.MemPhysical+box.MemSwap, max(l.maxMemory, box.MemUsed+box.MemSwapUsed))},
		{RuleThreads, claimFor(w, row).threads, left(box.CPUs, l.threads)},
	} {
		if limit.need > limit.free {
			return &Refusal{Rule: limit.rule, Need: float64(limit.need), Free: float64(limit.free)}
		}
	}
	return l.admitGPU(w, row)
}

func (l *ledger) admitGPU(w *Description, row storiface.Resources) *Refusal {
	share := gpushare.Of(row.GPUUtilization)
	if share == 0 || len(w.GPUs) == 0 {
		return nil
	}
	rooms := l.gpuRooms(w)
	if _, ok := gpushare.Pack(rooms, share, row.GPUMemory); ok {
		return nil
	}

	var free gpushare.Share
	for _, room := range rooms {
		free += room.Free
	}
	refusal := &Refusal{Rule: RuleGPU, Need: share.Devices(), Free: free.Devices()}
	if _, ok := gpushare.Pack(rooms, share, 0); ok {
		refusal.Detail = "too few with " + units.Bytes(row.GPUMemory) + " of memory left"
	} else if free >= share {
		refusal.Detail = "spread over several devices"
	} else if len(rooms) < len(w.GPUs) {
		refusal.Detail = "a device is out of service"
	}
	return refusal
}

func (l *ledger) gpuRooms(w *Description) []gpushare.Room {
	var rooms []gpushare.Room
	for _, gpu := range w.GPUs {
		if gpu.Fault != "" {
			continue
		}
		room := gpushare.Room{Device: gpu.UUID, Free: gpushare.Whole, FreeMemory: gpushare.UnknownMemory}
		if gpu.Memory != nil {
			room.FreeMemory = *gpu.Memory
		}
		for _, held := range l.claims {
			for _, slice := range held.gpus {
				if slice.Device == gpu.UUID {
					room.Free = max(0, room.Free-slice.Share)
					room.FreeMemory = left(room.FreeMemory, slice.Memory)
				}
			}
		}
		rooms = append(rooms, room)
	}
	return rooms
}

// add counts a task, whether or not it fits.
func (l *ledger) add(w *Description, e *entry) {
	row := w.need(e)
	held := claimFor(w, row)
	if share := gpushare.Of(row.GPUUtilization); share > 0 {
		var ok bool
		if held.gpus, ok = gpushare.Pack(l.gpuRooms(w), share, row.GPUMemory); !ok {
			held.gpus, _ = gpushare.Pack(new(ledger).gpuRooms(w), share, 0)
		}
	}
	l.put(e, held)
}

func (l *ledger) put(e *entry, held claim) {
	if l.claims == nil {
		l.claims = map[*entry]claim{}
	}
	l.claims[e] = held
	l.minMemory += held.minMemory
	l.maxMemory += held.maxMemory
	l.threads += held.threads
}

func (l *ledger) remove(e *entry) {
	held := l.claims[e]
	delete(l.claims, e)
	l.minMemory -= held.minMemory
	l.maxMemory -= held.maxMemory
	l.threads -= held.threads
}

// with returns a copy of the ledger that counts these tasks too.
func (l *ledger) with(w *Description, more []*entry) *ledger {
	sum := *l
	sum.claims = maps.Clone(l.claims)
	for _, e := range more {
		sum.add(w, e)
	}
	return &sum
}

// entries lists the tasks, in queue order.
func (l *ledger) entries() []*entry { return inQueueOrder(maps.Keys(l.claims)) }

func (l *ledger) count(k kind) (n int) {
	for e := range l.claims {
		if e.kind() == k {
			n++
		}
	}
	return n
}

func (l *ledger) gpuShare() (sum gpushare.Share) {
	for _, held := range l.claims {
		for _, slice := range held.gpus {
			sum += slice.Share
		}
	}
	return sum
}

// utilization is the ledger's fullest dimension, as a fraction of the worker.
func (l *ledger) utilization(w *Description) float64 {
	box := w.Info.Resources
	part := func(used, capacity uint64) float64 { return float64(used) / float64(max(1, capacity)) }
	return max(
		part(l.threads, box.CPUs),
		part(max(l.minMemory, box.MemUsed), box.MemPhysical),
		part(max(l.maxMemory, box.MemUsed+box.MemSwapUsed), box.MemPhysical+box.MemSwap),
		l.gpuShare().Devices()/float64(max(1, len(w.GPUs))),
	)
}

func (w *Description) need(e *entry) storiface.Resources {
	return w.Info.Resources.Resources.Need(e.Type, e.Sector.ProofType)
}
