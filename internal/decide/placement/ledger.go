package placement

import (
	"slices"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/storiface"
)

// freeTaskLimit bounds the tasks of a kind that count for no thread, such as FIN.
const freeTaskLimit = 256

// A usage is what one task adds to a ledger. It is kept as it was granted, so
// that the same is released even if the worker's table has changed since.
type usage struct {
	counter                       int
	minMemory, maxMemory, threads uint64
	gpus                          []gpushare.Slice
}

// A ledger counts what a set of tasks needs of one worker.
type ledger struct {
	tasks                         int
	minMemory, maxMemory, threads uint64
	gpuShare                      gpushare.Share
	// rooms has what is left on each healthy device.
	rooms []gpushare.Room
	// counts has the number of tasks of each type, whatever their proof, at their kinds' counter.
	counts []int
}

func emptyLedger(gpus []storiface.GPU) (l ledger) {
	for _, gpu := range gpus {
		if gpu.Fault == "" {
			l.rooms = append(l.rooms, gpushare.Room{Device: gpu.UUID, Free: gpushare.Whole, FreeMemory: gpuMemory(gpu)})
		}
	}
	return l
}

func gpuMemory(gpu storiface.GPU) uint64 {
	if gpu.Memory == nil {
		return gpushare.UnknownMemory
	}
	return *gpu.Memory
}

// set makes this ledger a copy of another, in its own memory.
func (l *ledger) set(from *ledger) *ledger {
	rooms, counts := l.rooms[:0], l.counts[:0]
	*l = *from
	rooms, counts = append(rooms, from.rooms...), append(counts, from.counts...)
	l.rooms, l.counts = rooms, counts
	return l
}

func (l *ledger) clone() *ledger { return new(ledger).set(l) }

func (l *ledger) count(k *kind) int {
	if k.counter >= len(l.counts) {
		return 0
	}
	return l.counts[k.counter]
}

// left is capacity − used, which must not wrap where usage exceeds capacity.
func left(capacity, used uint64) uint64 { return capacity - min(capacity, used) }

// admit applies the rules of compute to one more task.
func (l *ledger) admit(o *offer) verdict {
	box := &o.worker.Info.Resources
	return l.admitGiven(o, box.MemUsed+box.MemSwapUsed)
}

func (l *ledger) fits(o *offer) bool { return l.admit(o).ok() }

// admitGiven is admit, given the memory that is used outside the worker.
func (l *ledger) admitGiven(o *offer, outside uint64) verdict {
	box, row := &o.worker.Info.Resources, &o.row
	if count := l.count(o.kind); row.MaxConcurrent > 0 && count >= row.MaxConcurrent ||
		row.MaxConcurrent == 0 && o.threads == 0 && count >= freeTaskLimit {
		return verdict{rule: RuleConcurrency, need: 1}
	}
	if o.worker.Info.IgnoreResources {
		return verdict{}
	}
	if need, free := row.MinMemory+row.BaseMinMemory, left(box.MemPhysical, l.minMemory); need > free {
		return shortOf(RuleMemory, need, free)
	}
	if need, free := row.MaxMemory+row.BaseMinMemory, left(box.MemPhysical+box.MemSwap, max(l.maxMemory, outside)); need > free {
		return shortOf(RuleVirtualMemory, need, free)
	}
	if free := left(box.CPUs, l.threads); o.threads > free {
		return shortOf(RuleThreads, o.threads, free)
	}
	if o.share > 0 && !gpushare.Fits(l.rooms, o.share, row.GPUMemory) {
		return l.lackOfGPU(o)
	}
	return verdict{}
}

func (l *ledger) lackOfGPU(o *offer) verdict {
	var free gpushare.Share
	for _, room := range l.rooms {
		free += max(0, room.Free)
	}
	v := verdict{rule: RuleGPU, need: o.share.Devices(), free: free.Devices()}
	switch {
	case gpushare.Fits(l.rooms, o.share, 0):
		v.detail, v.subject = "too few with %v of memory left", size(o.row.GPUMemory)
	case free >= o.share:
		v.detail = "spread over several devices"
	case len(l.rooms) < len(o.worker.GPUs):
		v.detail = "a device is out of service"
	}
	return v
}

// add counts a task, whether or not it fits.
func (l *ledger) add(o *offer) usage {
	use := usage{counter: o.kind.counter, minMemory: o.row.MinMemory, maxMemory: o.row.MaxMemory, threads: o.threads}
	if o.share > 0 {
		var ok bool
		use.gpus, ok = gpushare.Pack(l.rooms, o.share, o.row.GPUMemory)
		if !ok {
			use.gpus, _ = gpushare.Pack(o.worker.idle.rooms, o.share, 0)
		}
	}
	l.put(&use)
	return use
}

func (l *ledger) put(use *usage) {
	for len(l.counts) <= use.counter {
		l.counts = append(l.counts, 0)
	}
	l.counts[use.counter]++
	l.tasks++
	l.minMemory += use.minMemory
	l.maxMemory += use.maxMemory
	l.threads += use.threads
	for _, slice := range use.gpus {
		l.gpuShare += slice.Share
		if room := l.room(slice.Device); room != nil {
			room.Free, room.FreeMemory = room.Free-slice.Share, left(room.FreeMemory, slice.Memory)
		}
	}
}

func (l *ledger) remove(use *usage) {
	l.counts[use.counter]--
	l.tasks--
	l.minMemory -= use.minMemory
	l.maxMemory -= use.maxMemory
	l.threads -= use.threads
	for _, slice := range use.gpus {
		l.gpuShare -= slice.Share
		if room := l.room(slice.Device); room != nil {
			room.Free += slice.Share
			room.FreeMemory += min(slice.Memory, gpushare.UnknownMemory-room.FreeMemory)
		}
	}
}

func (l *ledger) room(device string) *gpushare.Room {
	if at := slices.IndexFunc(l.rooms, func(room gpushare.Room) bool { return room.Device == device }); at >= 0 {
		return &l.rooms[at]
	}
	return nil
}

// fullLedger is a ledger with as many of one kind as fit. It leaves out the memory
// of other programs, which comes and goes.
func (o *offer) fullLedger() *ledger {
	l := o.worker.idle.clone()
	for l.tasks < freeTaskLimit && l.admitGiven(o, 0).ok() {
		l.add(o)
	}
	return l
}

// admitNow applies the rules of compute to starting a task now. A proof has a
// deadline, so it competes only with its own type; the worker makes way for it.
func (o *offer) admitNow() verdict {
	w := o.worker
	if !o.kind.isPoSt() {
		return w.active.admit(o)
	}
	alike := w.idle.clone()
	for _, e := range w.running {
		if e.Type == o.kind.task {
			alike.add(w.offerFor(e))
		}
	}
	return alike.admitGiven(o, 0)
}

// utilization is the ledger's fullest dimension, as a fraction of the worker.
func (l *ledger) utilization(w *worker) float64 {
	box := &w.Info.Resources
	part := func(used, capacity uint64) float64 { return float64(used) / float64(max(1, capacity)) }
	return max(
		part(l.threads, box.CPUs),
		part(max(l.minMemory, box.MemUsed), box.MemPhysical),
		part(max(l.maxMemory, box.MemUsed+box.MemSwapUsed), box.MemPhysical+box.MemSwap),
		l.gpuShare.Devices()/float64(max(1, len(w.GPUs))),
	)
}
