package slots

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/storiface"
)

// A Lease is one task's hold on GPUs and cores.
type Lease struct {
	GPUs []storiface.GPU
	// CPUs are logical CPUs, in ascending order.
	CPUs []int

	allocator *Allocator
	// record is nil if nothing was requested.
	record   *record
	released chan struct{}
	lost     chan struct{}
	err      error
}

// newLease needs the allocator's mutex.
func (a *Allocator) newLease(c claim, published *record) *Lease {
	lease := &Lease{CPUs: c.CPUs, allocator: a, record: published, released: make(chan struct{}), lost: make(chan struct{})}
	for _, slice := range c.GPUs {
		gpu, _ := findGPU(a.gpus, slice.Device)
		lease.GPUs = append(lease.GPUs, gpu)
	}
	a.leases[lease] = struct{}{}
	return lease
}

// Env returns the variables that show a child the leased GPUs and no others.
// They must override those that it inherits.
func (l *Lease) Env() []string {
	var nvidia, amd []string
	for _, gpu := range l.GPUs {
		if gpu.Ordinal != nil {
			amd = append(amd, strconv.Itoa(*gpu.Ordinal))
		} else {
			nvidia = append(nvidia, gpu.UUID)
		}
	}
	if len(amd) == 0 {
		amd = []string{"-1"} // To AMD's runtime, an empty list can mean every card.
	}
	return []string{"CUDA_VISIBLE_DEVICES=" + strings.Join(nvidia, ","), "GPU_DEVICE_ORDINAL=" + strings.Join(amd, ",")}
}

// Lost is closed when a leased GPU goes out of service. The lease must still be
// released.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Err says why the lease was lost, and is nil until then.
func (l *Lease) Err() error {
	select {
	case <-l.lost:
		return l.err
	default:
		return nil
	}
}

// Release frees the GPUs and cores. Call it once the child has ended; further
// calls do nothing.
func (l *Lease) Release() { l.allocator.release(l) }

func (l *Lease) checkDevices(gpus []storiface.GPU) {
	for _, leased := range l.GPUs {
		gpu, present := findGPU(gpus, leased.UUID)
		if !present {
			gpu.Fault = "it is no longer listed"
		}
		if gpu.Fault != "" && l.err == nil {
			l.err = fmt.Errorf("GPU %s went out of service: %s", leased.UUID, gpu.Fault)
			close(l.lost)
		}
	}
}

func findGPU(gpus []storiface.GPU, uuid string) (gpu storiface.GPU, present bool) {
	i := slices.IndexFunc(gpus, func(gpu storiface.GPU) bool { return gpu.UUID == uuid })
	if i < 0 {
		return storiface.GPU{}, false
	}
	return gpus[i], true
}
