package placement

import (
	"iter"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// A lane is one of two views of the queue.
type lane int

const (
	// movable has every task whose place is not final. Workers with room draw from it.
	movable lane = iota
	// unassigned has those that are in no window. Windows are filled from it.
	unassigned
	laneCount
)

// needs is the part of a class key that a whole family shares.
type needs struct {
	kind           *kind
	miner          abi.ActorID
	reads, writes  storiface.SectorFileType
	inPlace, store bool
	// intake marks the AP that begins a new sector.
	intake   bool
	ticketed bool
}

func (n *needs) pathType() storiface.PathType {
	if n.store {
		return storiface.PathStorage
	}
	return storiface.PathSealing
}

// A class is a set of queued tasks that every rule treats alike. If its first
// task fits nowhere, none does, so no decision looks at the length of the queue.
type class struct {
	classKey
	// stockFiles are the files as a stock worker reserves them.
	files, stockFiles []file
	lanes             [laneCount]queue[*entry]

	// family is nil if only a worker that holds its files can take a task.
	family    *family
	heapIndex [laneCount]int
	// unreachable is set while no answering worker has one of the files that it reads.
	unreachable bool

	hasTurn [laneCount]bool
	// askedInVain is the latest decision in which other workers were asked to start one of its tasks, and none would.
	askedInVain uint64
	// localFinish caches Core.localFinish during the turn localFinishTurn.
	localFinish     instant
	localFinishTurn uint64
}

// A classKey has all that the filters may know of a queued task, apart from its
// place in the queue. Each filter fills in the part that it reads.
type classKey struct {
	needs
	// locations has the files that the task reads or writes.
	locations locations
	exclude   list[uuid.UUID]
	avoid     uuid.UUID
}

// A family is the classes that look alike to a worker that holds none of their
// files. It lets that worker find the most urgent without looking at them all.
type family struct {
	familyKey
	lanes [laneCount]queue[*class]
	// leftAlone is the latest look at it that found nothing to take. It is kept only if the tasks can run where their files are.
	leftAlone [laneCount]visit
}

// A visit is one offer's look at a family.
type visit struct {
	decision uint64
	offer    *offer
	// hasOwn is whether the worker had such tasks of its own waiting.
	hasOwn bool
}

type familyKey struct {
	needs
	// allowTo is where their sources may send, hasLocalWorker whether a worker that holds
	// the files does the task, and sending whether a source's link is in use.
	allowTo                 string
	hasLocalWorker, sending bool
}

var entryOrder, classOrder = laneOrders()

func laneOrders() (entries [laneCount]ordering[*entry], classes [laneCount]ordering[*class]) {
	for l := range laneCount {
		entries[l] = ordering[*entry]{compareEntries, func(e *entry) *int { return &e.heapIndex[l] }}
		classes[l] = ordering[*class]{
			func(a, b *class) int { return compareEntries(a.first(l), b.first(l)) },
			func(cl *class) *int { return &cl.heapIndex[l] },
		}
	}
	return entries, classes
}

// first returns nil if the lane is empty.
func (cl *class) first(l lane) *entry {
	if cl.lanes[l].Len() == 0 {
		return nil
	}
	return cl.lanes[l].items[0]
}

func (c *Core) enqueue(e *entry) {
	cl, k := c.classOf(e), e.kind
	e.state, e.class = waiting, cl
	if k.queued[movable] == 0 || e.Priority > k.topPriority {
		k.topPriority = e.Priority
	}
	if k.ready() == 0 {
		k.busyPeriod = busyPeriod{since: c.now}
	}
	c.countQueued(cl, 1)
	c.join(e, movable)
	c.join(e, unassigned)
}

func (c *Core) dequeue(e *entry) {
	cl := e.class
	cl.leave(e, unassigned)
	cl.leave(e, movable)
	c.countQueued(cl, -1)
	e.class = nil
	if cl.lanes[movable].Len() == 0 {
		c.removeClass(cl)
	} else if len(cl.files) > 0 {
		c.wake(cl) // what kept the first task back may not hold for the next
	}
}

func (c *Core) countQueued(cl *class, n int) {
	if cl.unreachable {
		cl.kind.unreachable += n
	}
	if cl.kind.task == storiface.TTPreCommit1 && len(cl.files) > 0 && len(cl.files[0].holders) > 0 {
		cl.files[0].holders[0].count(tally{replicasToCome: n})
	}
}

func (c *Core) join(e *entry, l lane) {
	cl := e.class
	cl.lanes[l].add(e)
	e.kind.queued[l]++
	switch {
	case cl.family == nil:
	case cl.lanes[l].Len() == 1:
		cl.family.lanes[l].add(cl)
	default:
		cl.family.lanes[l].fix(cl)
	}
	// A longer wait beside the files can make a move worthwhile.
	if cl.first(l) == e || cl.family != nil && cl.family.hasLocalWorker {
		c.wake(cl)
	}
}

func (cl *class) leave(e *entry, l lane) {
	e.kind.queued[l]--
	if cl.family != nil && cl.lanes[l].Len() == 1 {
		cl.family.lanes[l].remove(cl)
	}
	cl.lanes[l].remove(e)
	if cl.family != nil && cl.lanes[l].Len() > 0 {
		cl.family.lanes[l].fix(cl)
	}
}

func (c *Core) classOf(e *entry) *class {
	key := c.classKeyOf(e)
	if cl := c.classes[key]; cl != nil {
		return cl
	}

	cl := &class{classKey: key}
	c.classes[key] = cl
	for l := range laneCount {
		cl.lanes[l].order = &entryOrder[l]
	}
	for _, fileType := range (key.reads | key.writes).Each() {
		f := key.file(fileType)
		for id := range key.locations.of(fileType).all {
			p := c.pathOf(id)
			f.holders = append(f.holders, p)
			if !slices.Contains(p.classes[e.kind], cl) {
				p.classes[e.kind] = append(p.classes[e.kind], cl)
			}
		}
		cl.files = append(cl.files, f)
	}
	cl.fitToOurWorkers()
	c.regroup(cl)
	return cl
}

func (c *Core) removeClass(cl *class) {
	delete(c.classes, cl.classKey)
	for _, f := range cl.files {
		for _, p := range f.holders {
			p.classes[cl.kind] = without(p.classes[cl.kind], cl)
			if len(p.classes[cl.kind]) == 0 {
				delete(p.classes, cl.kind)
				c.forgetIfUnused(p)
			}
		}
	}
}

// regroup puts a class into its family, which depends on the paths that hold its
// files and on their workers.
func (c *Core) regroup(cl *class) {
	key, unreachable := familyKey{needs: cl.needs}, false
	for _, f := range cl.files {
		unreachable = unreachable || f.read && !slices.ContainsFunc(f.holders, (*path).inReach)
		for _, p := range f.holders {
			key.sending = key.sending || p.sender != nil && p.sender.bulkSends > 0
			if len(p.Config.AllowTo) > 0 {
				key.allowTo += strings.Join(p.Config.AllowTo, "\x00") + "\x01"
			}
		}
	}
	for range cl.localOffers() {
		key.hasLocalWorker = true
		break
	}

	c.countQueued(cl, -cl.lanes[movable].Len())
	cl.unreachable = unreachable
	c.countQueued(cl, cl.lanes[movable].Len())

	var next *family
	if !cl.inPlace && !unreachable {
		next = c.familyOf(key)
	}
	for l := range laneCount {
		if cl.family != nil && cl.lanes[l].Len() > 0 {
			cl.family.lanes[l].remove(cl)
		}
		if next != nil && cl.lanes[l].Len() > 0 {
			next.lanes[l].add(cl)
		}
	}
	cl.family = next
}

// familyOf keeps each family for good. There are about as many as task types
// times storage groups.
func (c *Core) familyOf(key familyKey) *family {
	f := c.families[key]
	if f == nil {
		f = &family{familyKey: key}
		for l := range laneCount {
			f.lanes[l].order = &classOrder[l]
		}
		c.families[key] = f
		key.kind.families = append(key.kind.families, f)
	}
	return f
}

// localOffers yields the offers of the workers that hold all that a class reads.
func (cl *class) localOffers() iter.Seq[*offer] {
	return func(yield func(*offer) bool) {
		at := slices.IndexFunc(cl.files, func(f file) bool { return f.read })
		if at < 0 {
			return
		}
		for _, p := range cl.files[at].holders {
			for _, w := range p.workers {
				if o := w.offers[cl.kind.index]; o.listed && cl.filesAreOn(w) && !yield(o) {
					return
				}
			}
		}
	}
}
