package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A state is how far a task has come. The package comment has the order.
type state int

const (
	waiting state = iota
	assigned
	preparing
	prepared
	running
)

// An entry is a task inside the core.
type entry struct {
	Task
	job     any
	kind    *kind
	arrival uint64
	state   state
	since   instant

	// class is set until the task's place is final, and worker once it is assigned.
	class     *class
	heapIndex [laneCount]int
	worker    *worker
	window    int

	// What the task takes up once its place is final.
	usage    usage
	disk     []booking
	transfer *transfer
	// reservedOn is a path on which its worker has reported room for it, which need not be one that the core chose.
	reservedOn *path
	// adopted work began at an unknown time, and teaches no duration.
	adopted bool

	// cancelled is why it was told to stop, and finishSent whether its job knows that it has ended.
	cancelled        error
	finishSent       bool
	pendingAdoptions []adoption
}

func (e *entry) String() string {
	return fmt.Sprintf("the %s of sector %d", e.Type.Short(), e.Sector.ID.Number)
}

// A rank is a task's urgency: the queue order, but for the sector.
type rank struct{ priority, order int }

func (e *entry) rank() rank { return rank{e.Priority, e.kind.order} }

// compare puts the tasks of negative order, which prove or free space, before all others.
func (a rank) compare(b rank) int {
	switch {
	case (a.order < 0) != (b.order < 0), a.priority == b.priority:
		return cmp.Compare(a.order, b.order)
	default:
		return cmp.Compare(b.priority, a.priority)
	}
}

// A queueKey sorts the queue. No two tasks have the same.
type queueKey struct {
	rank
	sector  abi.SectorNumber
	arrival uint64
}

func (e *entry) queueKey() queueKey { return queueKey{e.rank(), e.Sector.ID.Number, e.arrival} }

func (a queueKey) compare(b queueKey) int {
	switch {
	case a.rank != b.rank:
		return a.rank.compare(b.rank)
	case a.sector != b.sector:
		return cmp.Compare(a.sector, b.sector)
	default:
		return cmp.Compare(a.arrival, b.arrival)
	}
}

func compareEntries(a, b *entry) int { return a.queueKey().compare(b.queueKey()) }

// A kind is a row of the resource table: one task under one proof.
type kind struct {
	task  storiface.TaskType
	proof abi.RegisteredSealProof
	// size is zero for an unknown proof, whose files then take no room.
	size abi.SectorSize
	// replicaSpace is what a PC1 of that size writes, and at least 1.
	replicaSpace int64
	// changes are the files that it writes to in place. To release an unsealed file is only to delete it.
	changes storiface.SectorFileType
	// index is its place in Core.kinds and in each worker's offers.
	index, order int
	// counter is the index of the first kind with the same task. MaxConcurrent counts them together, as the worker does.
	counter int
	typical *average
	// stages is set for AP, PC1, PC2 and C2, by which intake is paced.
	stages *stages

	// offers are those of the workers that have the task enabled, by name, and
	// slots is how many tasks they can run at once.
	offers []*offer
	slots  int
	// cursor is where the next walk over the offers begins.
	cursor   int
	families []*family

	// queued counts the tasks in each lane, unreachable those among them whose files
	// are out of reach, and atWork those whose place is final.
	queued              [laneCount]int
	unreachable, atWork int
	// topPriority is at least that of any queued task.
	topPriority int
	busyPeriod  busyPeriod
}

func (k *kind) String() string { return k.task.Short() }

// ready counts the queued tasks that wait only for a worker.
func (k *kind) ready() int { return k.queued[movable] - k.unreachable }

// isPoSt marks the tasks that have a deadline on chain.
func (k *kind) isPoSt() bool {
	return k.task == storiface.TTWindowPoSt || k.task == storiface.TTWinningPoSt
}

func (c *Core) kindOf(task storiface.TaskType, proof abi.RegisteredSealProof) *kind {
	for _, k := range c.kinds {
		if k.proof == proof && k.task == task {
			return k
		}
	}
	if !slices.Contains(stageTasks[:], task) {
		return c.addKind(task, proof, nil)
	}
	st := new(stages)
	for i, stage := range []**kind{&st.ap, &st.pc1, &st.pc2, &st.c2} {
		*stage = c.addKind(stageTasks[i], proof, st)
	}
	return c.kindOf(task, proof)
}

func (c *Core) addKind(task storiface.TaskType, proof abi.RegisteredSealProof, st *stages) *kind {
	size, _ := proof.SectorSize()
	k := &kind{
		task: task, proof: proof, size: size, index: len(c.kinds), order: task.Order(), changes: task.Files().Changes | task.Files().Trims&^storiface.FTUnsealed,
		typical: c.typical.of(task, size), stages: st, replicaSpace: max(1, replicaFiles.Space(size, storiface.PathSealing)),
	}
	c.kinds = append(c.kinds, k)
	k.counter = slices.IndexFunc(c.kinds, func(other *kind) bool { return other.task == task })
	for _, w := range c.workers {
		c.addOffer(w, k)
		c.markDirty(w)
	}
	return k
}
