package slots

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/internal/osfile"
	"github.com/sealyard/sealyard/storiface"
)

// A Lease is one task's hold on GPUs and cores.
type Lease struct {
	GPUs []storiface.GPU
	// CPUs are logical CPUs, in ascending order.
	CPUs []int

	allocator *Allocator
	// claimPath is empty if nothing was requested. A resumed lease has no open files.
	claimPath string
	claimFile *os.File
	gpuLocks  map[string]*os.File
	// unlisted are the GPUs of a resumed lease that this process could not find. After an
	// upgrade of the driver, NVML fails in a new process while running tasks go on unharmed.
	unlisted []string
	// forkers are the goroutines of Start, which last until released is closed.
	forkers  sync.WaitGroup
	released chan struct{}
	lost     chan struct{}
	err      error
}

// newLease needs the allocator's mutex.
func (a *Allocator) newLease(c claim) *Lease {
	lease := &Lease{CPUs: c.CPUs, allocator: a, released: make(chan struct{}), lost: make(chan struct{})}
	for _, slice := range c.GPUs {
		gpu, _ := findGPU(a.gpus, slice.Device)
		gpu.UUID = slice.Device // also of one that has gone since the claim was made
		lease.GPUs = append(lease.GPUs, gpu)
	}
	a.leases[lease] = struct{}{}
	return lease
}

// grant publishes a claim. It needs the allocator's mutex and the directory's turn.
func (a *Allocator) grant(c claim) (*Lease, error) {
	published, err := a.dir.publish(claimPrefix, c)
	if err != nil {
		return nil, err
	}
	lease := a.newLease(c)
	lease.claimPath, lease.claimFile, lease.gpuLocks = published.file.Name(), published.file, a.dir.openGPULocks(c)
	return lease, nil
}

// Held is what a worker stores of a lease, in order to resume it after a restart.
type Held struct {
	Claim string   `json:",omitempty"`
	GPUs  []string `json:",omitempty"`
	CPUs  []int    `json:",omitempty"`
}

// Held describes the lease for Resume.
func (l *Lease) Held() Held {
	held := Held{Claim: l.claimPath, CPUs: l.CPUs}
	for _, gpu := range l.GPUs {
		held.GPUs = append(held.GPUs, gpu.UUID)
	}
	return held
}

// Resume returns the lease of a task that an earlier process started. The task
// has kept its claim all along, through ClaimFile.
func (a *Allocator) Resume(held Held) *Lease {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := claim{CPUs: held.CPUs}
	for _, gpu := range held.GPUs {
		c.GPUs = append(c.GPUs, gpushare.Slice{Device: gpu})
	}
	lease := a.newLease(c)
	lease.claimPath = held.Claim
	if len(a.gpus) == 0 {
		lease.unlisted = held.GPUs
	}
	lease.checkDevices(a.gpus)
	return lease
}

// ClaimFile keeps the claim for as long as any process has it open, or until
// Release. It is nil if nothing was requested.
func (l *Lease) ClaimFile() *os.File { return l.claimFile }

// GPULocks are the files that the task must find in its TMPDIR, under these
// names, in order to pre-empt or be pre-empted.
func (l *Lease) GPULocks() map[string]*os.File { return l.gpuLocks }

// Preempted reports whether a PoSt has asked for the lease's GPUs, and not yet ended.
func (l *Lease) Preempted() bool {
	lock := l.gpuLocks[priorityLock]
	return lock != nil && osfile.IsLocked(lock)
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
func (l *Lease) Release() {
	l.allocator.release(l, true)
	l.forkers.Wait()
}

// Leave gives the lease up to a task that goes on without this process.
func (l *Lease) Leave() {
	l.allocator.release(l, false)
	l.forkers.Wait()
}

func (l *Lease) checkDevices(gpus []storiface.GPU) {
	for _, leased := range l.GPUs {
		gpu, present := findGPU(gpus, leased.UUID)
		if !present && !slices.Contains(l.unlisted, leased.UUID) {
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
