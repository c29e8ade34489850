package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	hostInterval = 5 * time.Second
	// maxIncidents is how many warnings about past tasks stay on show.
	maxIncidents = 5
)

// A box is the machine under the worker: what it has, and who is using it.
type box struct {
	machine      uuid.UUID
	noSwap       bool
	gpus         *hardware.GPUMonitor
	slots        *slots.Allocator
	budget       slots.Budget
	registration *slots.Registration
	suspects     *suspects
	cpuFallbacks atomic.Uint64
	parentCache  parentCacheCheck
	// paramsProblems is kept only for a stock miner, which asks for the tasks in each of its passes.
	paramsProblems lookout[map[params.Circuit]string]
	miner          *minerLink

	// applying keeps an older list of cards that are set aside from replacing a newer one.
	applying     sync.Mutex
	asideByMiner []string

	mu   sync.Mutex
	host hardware.Host
	// adopted tasks are not our descendants, but their memory is ours.
	adopted []*child.Detached
	// conditions hold at present; incidents happened to a task.
	conditions, incidents []string
}

func openBox(config Config, miner *minerLink) (*box, error) {
	b := &box{noSwap: config.NoSwap, suspects: newSuspects(), miner: miner, parentCache: parentCacheCheck{passes: config.NativePasses}}
	id, err := hardware.MachineID()
	if err != nil {
		return nil, err
	}
	if b.machine, err = uuid.Parse(id); err != nil {
		return nil, err
	}
	if b.host, err = b.readHost(); err != nil {
		return nil, err
	}
	if b.slots, err = slots.New(slots.Options{}); err != nil {
		return nil, err
	}
	self := slots.Worker{Name: config.Name, MachineID: id, Memory: b.host.MemPhysical}
	if b.registration, err = slots.Register(slots.DefaultLockDir(), self); err != nil {
		return nil, err
	}
	b.gpus = hardware.NewGPUMonitor(hardware.GPUOptions{Ignore: config.IgnoreGPUs, Poll: config.GPUPoll})
	b.slots.SetGPUs(b.gpus.Report().GPUs)
	b.refresh()
	return b, nil
}

func (b *box) close() {
	_ = b.slots.Distrust(nil) // otherwise the record goes with this process
	b.gpus.Close()
	b.registration.Close()
}

func (b *box) adopt(process *child.Detached) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.adopted = append(b.adopted, process)
}

func (b *box) disown(process *child.Detached) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.adopted = slices.DeleteFunc(b.adopted, func(other *child.Detached) bool { return other == process })
}

func (b *box) readHost() (hardware.Host, error) {
	b.mu.Lock()
	adopted := slices.Clone(b.adopted)
	b.mu.Unlock()
	var leaders []int
	for _, process := range adopted {
		leaders = append(leaders, process.Group())
	}
	host, err := hardware.ReadHost(leaders...)
	if b.noSwap {
		host.MemSwap, host.MemSwapUsed = 0, 0
	}
	return host, err
}

// watch keeps the figures and the GPUs current until ctx ends.
func (b *box) watch(ctx context.Context) {
	var monitor sync.WaitGroup
	defer monitor.Wait()
	monitor.Go(func() {
		b.gpus.Run(ctx, func(report hardware.GPUReport) {
			b.slots.SetGPUs(report.GPUs)
			b.refresh()
			b.miner.nudge()
		})
	})
	for timing.Pause(ctx, hostInterval) {
		b.refresh()
	}
}

func (b *box) refresh() {
	conditions := slices.Concat(b.gpuConditions(), b.applySuspicions())
	if problem := flavour.Own().MulticoreProblem(); problem != "" {
		conditions = append(conditions, problem)
	}
	b.parentCache.look(b.miner.size())
	if size := b.miner.size(); size > 0 && b.miner.stock.Load() {
		b.paramsProblems.look(func() map[params.Circuit]string { return findParamsProblems(size) })
	}
	host, err := b.readHost()
	if err != nil {
		conditions = append(conditions, err.Error())
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		b.host = host
	}
	b.budget.SetMemory(slots.Memory{Physical: b.host.MemPhysical, Swap: b.host.MemSwap})
	conditions = append(conditions, b.overcommitment()...)
	for _, condition := range conditions {
		if !slices.Contains(b.conditions, condition) {
			log.Warn(condition)
		}
	}
	b.conditions = conditions
}

func (b *box) gpuConditions() []string {
	report := b.gpus.Report()
	conditions := slices.Clone(report.Problems)
	for _, gpu := range report.GPUs {
		if gpu.Fault != "" {
			conditions = append(conditions, fmt.Sprintf("%s is out of service: %s", gpu.UUID, gpu.Fault))
		}
		if reason := flavour.Own().CannotUse(gpu); reason != "" && build.UsesGPU() {
			conditions = append(conditions, fmt.Sprintf("the proofs library leaves %s idle, because %s", gpu.UUID, reason))
		}
	}
	if len(report.GPUs) > 0 && !build.UsesGPU() {
		conditions = append(conditions, "this box has GPUs, but this is a CPU-only build and will not use them: rebuild with `make GPU=cuda` or `make GPU=opencl`")
	}
	return conditions
}

// overcommitment warns if the workers of this machine together offer more memory than it has.
func (b *box) overcommitment() []string {
	neighbours, err := b.registration.Neighbours()
	if err != nil {
		return []string{"cannot look for other workers on this box: " + err.Error()}
	}
	offered := b.host.MemPhysical
	var names []string
	for _, neighbour := range neighbours {
		offered += neighbour.Memory
		names = append(names, neighbour.Name)
	}
	if offered <= b.host.MachineMemory {
		return nil
	}
	return []string{fmt.Sprintf("this box also runs the workers %q, and together they can overcommit its memory (%s offered, %s installed): run one worker, or give each a cgroup limit",
		names, units.Bytes(offered), units.Bytes(b.host.MachineMemory))}
}

// noteIncident shows a warning about one task, here and on the miner.
func (b *box) noteIncident(text string) {
	log.Error(text)
	b.mu.Lock()
	b.incidents = append(b.incidents, text)
	b.incidents = b.incidents[max(0, len(b.incidents)-maxIncidents):]
	b.mu.Unlock()
	b.miner.nudge()
}

func (b *box) state() (host hardware.Host, warnings []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.host, slices.Concat(b.conditions, b.incidents)
}
