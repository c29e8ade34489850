package slots

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// recheckInterval is how soon we notice that another process has freed something.
const recheckInterval = 500 * time.Millisecond

// ErrCannotFit marks a request that would not fit even if nothing else ran.
var ErrCannotFit = errors.New("the task cannot fit on this worker")

// Options configure an Allocator.
type Options struct {
	// LockDir is shared by all workers of the machine. Empty means DefaultLockDir.
	LockDir string
	// Topology holds the CPUs to hand out. Empty means all that this process may use.
	Topology hardware.Topology
}

// A Request is what a task wants for itself.
type Request struct {
	GPUShare gpushare.Share
	// GPUMemory is the bytes needed on each device that the share uses.
	GPUMemory uint64
	// Cores counts logical CPUs. With none, the task is not pinned.
	Cores int
	// Urgent is for a PoSt. It takes GPUs that are free if it can, and otherwise
	// pre-empts tasks that are not urgent.
	Urgent bool
	// Foremost is for a Winning PoSt, which is Urgent too. It has seconds and needs
	// little memory, so it runs beside other urgent tasks rather than wait for them.
	Foremost bool
	// Yields is for a SNARK, which lets go of its GPUs while an urgent task runs.
	Yields bool
	// Barred are the UUIDs of GPUs that the task must not get.
	Barred []string
	// Avoided are those that it gets only if no others could serve it, even when idle.
	Avoided []string
	// Distrusted are those that it gets only if no others are to be had at once.
	Distrusted []string
	// Waiting, if set, is called from within Acquire with each new reason to wait.
	Waiting func(reason string)
}

// rank orders the queue: the highest goes first.
func (r Request) rank() int {
	switch {
	case r.Foremost:
		return 2
	case r.Urgent:
		return 1
	}
	return 0
}

func (r Request) describeGPUs() string {
	text := fmt.Sprintf("%g GPU", r.GPUShare.Devices())
	if r.GPUMemory > 0 {
		text += " with " + units.Bytes(r.GPUMemory) + " of memory"
	}
	return text
}

// An Allocator grants leases. It is safe for concurrent use.
type Allocator struct {
	dir      lockDir
	topology hardware.Topology

	mu       sync.Mutex
	gpus     []storiface.GPU
	setAside []string
	// distrustRecord publishes distrusted, unless that is empty.
	distrusted     []string
	distrustRecord record
	queue          []*waiter
	leases         map[*Lease]struct{}
}

// New returns an allocator without GPUs, after checking that it can make claims.
func New(opts Options) (*Allocator, error) {
	if opts.LockDir == "" {
		opts.LockDir = DefaultLockDir()
	}
	a := &Allocator{dir: lockDir(filepath.Clean(opts.LockDir)), topology: slices.Clone(opts.Topology), leases: map[*Lease]struct{}{}}
	if len(a.topology) == 0 {
		var err error
		if a.topology, err = hardware.ReadTopology(); err != nil {
			return nil, err
		}
	}
	err := a.dir.inTurn(func() error {
		trial, err := a.dir.publish(claimPrefix, claim{})
		if err == nil {
			trial.withdraw()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// CPUs are all that the allocator hands out, in ascending order.
func (a *Allocator) CPUs() []int {
	cpus := make([]int, len(a.topology))
	for i, cpu := range a.topology {
		cpus[i] = cpu.ID
	}
	return cpus
}

// SetGPUs replaces the devices. A lease on one that is now faulty or absent is
// lost, and waiting requests that can no longer fit fail.
func (a *Allocator) SetGPUs(gpus []storiface.GPU) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.gpus = slices.Clone(gpus)
	for lease := range a.leases {
		lease.checkDevices(a.gpus)
	}
	a.dispatch()
}

// SetAside replaces the set of GPUs, by UUID, that go to no new lease.
func (a *Allocator) SetAside(gpus []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.setAside = slices.Clone(gpus)
	a.dispatch()
}

// offered returns the devices, with a fault on those that are not for a request.
func (a *Allocator) offered(request Request) []storiface.GPU {
	allowed := withheld(a.gpus, slices.Concat(a.setAside, request.Barred))
	preferred := withheld(allowed, request.Avoided)
	if _, ok := (usage{}).packGPUs(preferred, request); ok {
		return preferred
	}
	return allowed
}

func withheld(gpus []storiface.GPU, uuids []string) []storiface.GPU {
	gpus = slices.Clone(gpus)
	for i := range gpus {
		if slices.Contains(uuids, gpus[i].UUID) {
			gpus[i].Fault = "withheld"
		}
	}
	return gpus
}

// Acquire waits until the request fits, or ctx ends. Requests for each of GPUs
// and cores are served in order of arrival. On a machine without GPUs, a request
// for them is granted with none. The caller must release the lease.
func (a *Allocator) Acquire(ctx context.Context, request Request) (*Lease, error) {
	if request.GPUShare < 0 || request.Cores < 0 {
		return nil, fmt.Errorf("negative request: %s and %d cores", request.describeGPUs(), request.Cores)
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	w := a.enqueue(request)
	recheck := time.Tick(recheckInterval)
	for {
		select {
		case <-w.done:
			return w.lease, w.err
		case reason := <-w.reasons:
			if request.Waiting != nil {
				request.Waiting(reason)
			}
		case <-recheck:
			a.recheck(w)
		case <-ctx.Done():
			if lease := a.dequeue(w); lease != nil {
				lease.Release()
			}
			return nil, context.Cause(ctx)
		}
	}
}

// checkFit tries a request against an idle machine.
func (a *Allocator) checkFit(request Request) error {
	if request.Cores > len(a.topology) {
		return fmt.Errorf("%w: it needs %d cores, and there are %d", ErrCannotFit, request.Cores, len(a.topology))
	}
	if _, ok := (usage{}).packGPUs(a.offered(request), request); ok {
		return nil
	}
	healthy, largest := 0, uint64(0)
	for _, gpu := range a.offered(request) {
		if gpu.Fault == "" {
			healthy++
			if gpu.Memory != nil {
				largest = max(largest, *gpu.Memory)
			}
		}
	}
	offer := fmt.Sprintf("%d of %d GPUs are in service", healthy, len(a.gpus))
	if request.GPUMemory > 0 && largest > 0 {
		offer += ", the largest with " + units.Bytes(largest)
	}
	return fmt.Errorf("%w: it needs %s, and %s", ErrCannotFit, request.describeGPUs(), offer)
}

// release ends a lease here. Unless it is withdrawn, its claim lasts while any process has the file.
func (a *Allocator) release(lease *Lease, withdraw bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, live := a.leases[lease]; !live {
		return
	}
	delete(a.leases, lease)
	if withdraw && lease.claimPath != "" {
		_ = os.Remove(lease.claimPath) // a neighbour clears it away once nobody holds it
	}
	for _, file := range append(slices.Collect(maps.Values(lease.gpuLocks)), lease.claimFile) {
		_ = file.Close()
	}
	close(lease.released)
	a.dispatch()
}
