package scheduler

import (
	"cmp"
	"container/heap"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

type stage int

const (
	waiting stage = iota
	assigned
	preparing
	prepared
	running
)

// An entry is a task inside the core.
type entry struct {
	Task
	// order is Type.Order(), which sorting would otherwise look up all the time.
	order   int
	arrival uint64
	stage   stage
	since   time.Time
	// class is set until the task's place is final, and worker once it is assigned.
	class  *class
	worker *workerState
	// reservedOn has the paths where it may still have space reserved.
	reservedOn []*pathState
	// step numbers its latest Prepare or Run among those of all tasks.
	step uint64
	// cancelled is why it was told to stop, and reported whether its job knows that it has ended.
	cancelled error
	reported  bool
}

func (e *entry) kind() kind { return kind{e.Type, e.Sector.ProofType} }

// tier puts the tasks of negative order, which free space, before all others.
func (e *entry) tier() int {
	if e.order < 0 {
		return 0
	}
	return 1
}

// compareEntries is the queue order.
func compareEntries(a, b *entry) int {
	return cmp.Or(
		cmp.Compare(a.tier(), b.tier()),
		cmp.Compare(b.Priority, a.Priority),
		cmp.Compare(a.order, b.order),
		cmp.Compare(a.Sector.ID.Number, b.Sector.ID.Number),
		cmp.Compare(a.arrival, b.arrival),
	)
}

func inQueueOrder(entries iter.Seq[*entry]) []*entry {
	return slices.SortedFunc(entries, compareEntries)
}

// A queue is a priority queue from which any entry can be removed.
type queue struct {
	entries  []*entry
	position map[*entry]int
}

func (q *queue) add(e *entry) { heap.Push(q, e) }

func (q *queue) remove(e *entry) {
	if at, ok := q.position[e]; ok {
		heap.Remove(q, at)
	}
}

// first returns nil if the queue is empty.
func (q *queue) first() *entry {
	if len(q.entries) == 0 {
		return nil
	}
	return q.entries[0]
}

func (q *queue) Len() int { return len(q.entries) }

func (q *queue) Less(i, j int) bool { return compareEntries(q.entries[i], q.entries[j]) < 0 }

func (q *queue) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.position[q.entries[i]], q.position[q.entries[j]] = i, j
}

func (q *queue) Push(x any) {
	if q.position == nil {
		q.position = map[*entry]int{}
	}
	e := x.(*entry)
	q.position[e] = len(q.entries)
	q.entries = append(q.entries, e)
}

func (q *queue) Pop() any {
	last := len(q.entries) - 1
	e := q.entries[last]
	q.entries = slices.Delete(q.entries, last, last+1)
	delete(q.position, e)
	return e
}

// A class is a set of tasks that every rule treats alike. If its first task
// fits nowhere, none does, so a pass never looks at the length of the queue.
type class struct {
	key classKey
	// movable has every task whose place is not final; unassigned those in no window.
	movable, unassigned queue
}

type classKey struct {
	kind
	miner          abi.ActorID
	reads, writes  storiface.SectorFileType
	inPlace, store bool
	holders        string
	avoid          uuid.UUID
}

func classKeyOf(t Task, holders Holders) classKey {
	key := classKey{
		kind: kind{t.Type, t.Sector.ProofType}, miner: t.Sector.ID.Miner,
		reads: t.Reads, writes: t.Writes, inPlace: t.InPlace, store: t.Store, avoid: t.Avoid,
	}
	for _, file := range t.Reads.Each() {
		key.holders += fmt.Sprintf("%q", holders[file])
	}
	return key
}
