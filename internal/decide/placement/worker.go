package placement

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/internal/decide/gpushare"
	"github.com/sealyard/sealyard/storiface"
)

// A worker is one session.
type worker struct {
	Description
	session uuid.UUID
	machine *machine
	paths   []*path

	// problem is the failure of the latest check; nil means enabled.
	problem   error
	silentFor instant
	lost      bool
	// ticketsPausedUntil ends the overrunPause.
	ticketsPausedUntil instant

	// offers has one for every kind, and listed those that it has enabled.
	offers, listed []*offer

	// running is in the order of starting. preparing, which has the prepared tasks
	// too, and inWindows are in queue order.
	running, preparing, inWindows []*entry
	// As of the latest recount, active counts running, incoming counts preparing, and idle counts nothing.
	idle, active, incoming ledger
	windows                [windowCount]ledger
	utilization            float64

	sends, fetches []*transfer
	bulkSends      int
	// passedOver are the workers that were refused a sector since this one has a better path for it.
	passedOver []passedOver

	dirty bool
	// If it is dirty only because of tasks in its windows, mostUrgentChange has the best rank among those.
	onlyWindowsChanged bool
	mostUrgentChange   rank
	// version counts the changes that outdate a forecast.
	version uint64
}

func (w *worker) enabled() bool { return w.problem == nil }

func (w *worker) silent() bool { return errors.Is(w.problem, ErrSilent) }

func (w *worker) refusesNewWork() bool { return w.Cordoned || w.Draining }

func (w *worker) does(task storiface.TaskType) bool { return slices.Contains(w.Tasks, task) }

func (w *worker) offerFor(e *entry) *offer { return w.offers[e.kind.index] }

// waitingFor counts the queued tasks of a kind whose files are on a worker.
func (w *worker) waitingFor(k *kind) (count int) {
	for _, p := range w.paths {
		for _, cl := range p.classes[k] {
			count += cl.lanes[movable].Len()
		}
	}
	return count
}

func compareWorkers(a, b *worker) int { return cmp.Compare(a.Info.Hostname, b.Info.Hostname) }

// An offer is what one worker can do for one kind.
type offer struct {
	// As of the latest recount: whether one more task could run, or fetch, now.
	mayRun, mayFetch bool
	// If its windows are full, a new task must outrank cutoff to get into one.
	windowsFull bool
	cutoff      rank

	worker *worker
	kind   *kind
	speed  *average

	listed  bool
	unready string
	row     storiface.Resources
	threads uint64
	share   gpushare.Share
	// fetchLimit is GET's MaxConcurrent for the kind's sector size.
	fetchLimit int
	// fullUntil is the latest time at which it had no room to run one more.
	fullUntil instant
	// slots is how many fit on the worker when it is idle, if it takes them at all.
	slots int
	// For PC1: how many sectors it wants to have ready, how many replicas that it has
	// begun must still cross its link, and whether that link cannot keep up.
	demand, replicasToSend int
	linkBehind             bool
	// For C2: how many could run without waiting for a PC1 to end.
	c2Room int

	// The latest forecast of a decision, and of a query.
	opening, queriedOpening opening
	// roomChecks cache whether one more task leaves room for urgent tasks.
	roomChecks []roomCheck
	hasTurn    [laneCount]bool
}

// typeVerdict applies the rules of the task type alone.
func (o *offer) typeVerdict() verdict {
	switch {
	case !o.listed:
		return verdict{rule: RuleTask, detail: notEnabled}
	case !o.worker.enabled():
		return verdict{rule: RuleDisabled, detail: "%v", subject: o.worker.problem}
	case o.unready != "":
		return verdict{rule: RuleTask, detail: o.unready}
	}
	return verdict{}
}

func (c *Core) addOffer(w *worker, k *kind) {
	o := &offer{worker: w, kind: k}
	w.offers = append(w.offers, o)
	c.updateOffer(o)
}

// describe takes in a worker's description. Most heartbeats change only its use of memory.
func (c *Core) describe(w *worker, d Description) {
	same := w.version > 0 && sameSetup(&w.Description, &d) && !slices.ContainsFunc(w.offers, func(o *offer) bool {
		return o.listed && o.row != d.Info.Resources.Resources.Need(o.kind.task, o.kind.proof)
	})
	c.noteSlowness(w, d.Slowness)
	w.Description = d
	if same {
		c.markDirty(w)
		return
	}
	w.machine = c.machineOf(d.Machine)
	w.idle = emptyLedger(d.GPUs)
	c.updateWorker(w)
}

func sameSetup(a, b *Description) bool {
	x, y := &a.Info.Resources, &b.Info.Resources
	return x.CPUs == y.CPUs && x.MemPhysical == y.MemPhysical && x.MemSwap == y.MemSwap &&
		a.Info.IgnoreResources == b.Info.IgnoreResources && a.Machine == b.Machine &&
		a.Stock == b.Stock && a.Cordoned == b.Cordoned && a.Draining == b.Draining && a.Slowness == b.Slowness &&
		slices.Equal(a.Tasks, b.Tasks) && slices.Equal(a.Paths, b.Paths) && maps.Equal(a.Unready, b.Unready) &&
		slices.EqualFunc(a.GPUs, b.GPUs, func(x, y storiface.GPU) bool {
			return x.UUID == y.UUID && x.Fault == y.Fault && gpuMemory(x) == gpuMemory(y)
		})
}

// updateWorker brings all that depends on a worker's setup or health up to date.
func (c *Core) updateWorker(w *worker) {
	for _, o := range w.offers {
		c.updateOffer(o)
	}
	before := w.paths
	w.paths = nil
	for _, id := range w.Paths {
		if p := c.pathOf(id); !slices.Contains(w.paths, p) {
			w.paths = append(w.paths, p)
		}
	}
	for _, p := range w.paths {
		if !slices.Contains(before, p) {
			p.workers = append(p.workers, w)
		}
		c.pathChanged(p)
	}
	for _, p := range before {
		if !slices.Contains(w.paths, p) {
			p.workers = without(p.workers, w)
			c.pathChanged(p)
		}
	}
	c.markChanged(w)
}

// updateOffer is the one place where a worker's table is read.
func (c *Core) updateOffer(o *offer) {
	w, k := o.worker, o.kind
	switch listed := w.does(k.task); {
	case listed && !o.listed:
		k.offers = inserted(k.offers, o, func(a, b *offer) int { return compareWorkers(a.worker, b.worker) })
		w.listed, o.listed = append(w.listed, o), true
	case !listed && o.listed:
		k.offers, w.listed, o.listed = without(k.offers, o), without(w.listed, o), false
	}
	o.unready, o.speed = w.Unready[k.task], w.machine.durations.of(k.task, k.size)
	o.row = w.Info.Resources.Resources.Need(k.task, k.proof)
	o.fetchLimit = w.Info.Resources.Resources.Need(storiface.TTFetch, k.proof).MaxConcurrent
	hasGPU := len(w.GPUs) > 0
	if k.isPoSt() {
		hasGPU = len(w.idle.rooms) > 0 // Sealing can wait for a device to come back. A PoSt cannot, and goes to the CPU.
	}
	o.threads, o.share = o.row.Threads(w.Info.Resources.CPUs, hasGPU), 0
	if hasGPU {
		o.share = gpushare.Of(o.row.GPUUtilization)
	}

	k.slots -= o.slots
	o.slots = 0
	if o.typeVerdict().ok() {
		o.slots = o.fullLedger().tasks
	}
	k.slots += o.slots
	o.setDemand(0)
	if k.stages != nil {
		o.setC2Room(0)
		o.setReplicasToSend(0)
	}
}

// Slots is how many of a task fit on a worker that does nothing else, and why no more do.
func Slots(d Description, task storiface.TaskType, proof abi.RegisteredSealProof) (int, Refusal) {
	c := New(time.Time{}, 0)
	k := c.kindOf(task, proof)
	c.AddWorker(uuid.Nil, d)
	o := c.workers[0].offers[k.index]
	return o.slots, cmp.Or(o.typeVerdict(), o.fullLedger().admit(o)).refusal()
}
