package placement

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// New sectors begin just early enough to keep PC1 busy, and no faster than a
// later stage that has fallen behind is seen to take them.

var stageTasks = [...]storiface.TaskType{storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2}

// stages are the kinds of one proof that can delay each other's sectors.
type stages struct {
	ap, pc1, pc2, c2 *kind
	// demand is the sum over PC1's offers.
	demand int
	// awaitingPC1 counts the sectors in the paths' lists of that name.
	awaitingPC1 int
	// replicasToSend and c2Room are the sums over the offers.
	replicasToSend, c2Room int
	c2Forecast
}

// An awaitingPC1 is a sector whose AP has ended and whose PC1 is not queued yet.
// It is forgotten soon if no PC1 follows.
type awaitingPC1 struct {
	sector abi.SectorID
	stages *stages
	at     instant
}

func (c *Core) noteAwaitingPC1(e *entry) {
	if e.Type != storiface.TTAddPiece || e.cancelled != nil || len(e.disk) == 0 {
		return
	}
	if p := cmp.Or(e.reservedOn, e.disk[0].path); p.attached {
		p.awaitingPC1 = append(p.awaitingPC1, awaitingPC1{e.Sector.ID, e.kind.stages, c.now})
		p.count(tally{replicasToCome: 1})
		e.kind.stages.awaitingPC1++
	}
}

func (p *path) dropAwaitingPC1(drop func(awaitingPC1) bool) {
	p.awaitingPC1 = slices.DeleteFunc(p.awaitingPC1, func(a awaitingPC1) bool {
		if !drop(a) {
			return false
		}
		p.count(tally{replicasToCome: -1})
		a.stages.awaitingPC1--
		return true
	})
}

// beforePC1 counts the sectors that have begun and can go on, but whose PC1 has no place yet.
func (st *stages) beforePC1() int { return st.ap.atWork + st.awaitingPC1 + st.pc1.ready() }

// minLeadTime is the least time for which PC1 has its work ready.
const minLeadTime = 10 * time.Minute

// leadTime is how long a sector should begin before its PC1 may start: two APs, and a
// quarter of a PC1 in case the PC1 before it ends early.
func (st *stages) leadTime(pc1 time.Duration) time.Duration {
	return max(minLeadTime, 2*st.ap.typical.duration()+pc1/4)
}

func (c *Core) demandOf(o *offer) int {
	w, duration := o.worker, o.duration()
	switch {
	case o.slots == 0 || w.refusesNewWork() || w.Slowness.Reason != "" || o.linkBehind:
		return 0
	case duration == 0:
		return min(o.diskSlots(), max(0, 2*o.slots-w.active.count(o.kind)-w.incoming.count(o.kind)))
	default:
		return min(o.diskSlots(), max(1, c.linkRoom(o)), c.startsBy(o, c.now, c.now+o.kind.stages.leadTime(duration)))
	}
}

// diskSlots is how many replicas a worker's sealing paths hold. If they hold
// none, nothing is known of them yet or `why` will name the disk, so it sets no limit.
func (o *offer) diskSlots() int {
	replica := o.kind.replicaSpace
	var count int64
	for _, p := range o.worker.paths {
		if p.Config.CanSeal {
			count += min(p.capacity()/replica, math.MaxInt32)
		}
	}
	if count == 0 || o.worker.Info.IgnoreResources {
		return math.MaxInt32
	}
	return int(count)
}

// isShortOfScratch reports whether a worker's scratch holds no more replicas than it could make at once.
func (o *offer) isShortOfScratch() bool { return o.slots > 0 && o.diskSlots() <= o.slots }

// updateDemand is part of recounting a worker.
func (c *Core) updateDemand(pc1 *offer) {
	before := pc1.demand
	c.updateSending(pc1)
	pc1.setDemand(c.demandOf(pc1))
	if pc1.demand > before {
		c.wakeIntake(pc1.kind)
	}
}

func (o *offer) setDemand(demand int) {
	if o.kind.task == storiface.TTPreCommit1 {
		o.kind.stages.demand += demand - o.demand
		o.demand = demand
	}
}

// shortfall is how many more sectors the fleet's PC1 slots want.
func (st *stages) shortfall() int { return st.demand - st.beforePC1() }

// shortfallOn is the same for one worker. Each worker may keep one sector ready, so
// that a surplus which storage groups pin elsewhere cannot starve it.
func (st *stages) shortfallOn(w *worker) int {
	pc1 := w.offers[st.pc1.index]
	if pc1.linkBehind {
		return 0
	}
	shortfall := max(1, pc1.demand)
	for _, p := range w.paths {
		shortfall -= p.replicasToCome
	}
	return shortfall
}

func (c *Core) keyIntake(task *Task, key *classKey) {
	key.intake = task.Type == storiface.TTAddPiece && task.Writes != storiface.FTNone && c.files[task.Sector.ID] == locations{}
}

func (c *Core) keepsPace(b *bid) bool { return b.record(c.pace(b.entry, b.offer.worker, 0)) }

// keepsPaceBehindWindows also counts the tasks of the same kind that are in windows already.
func (c *Core) keepsPaceBehindWindows(b *bid) bool {
	k := b.entry.kind
	return b.record(c.pace(b.entry, b.offer.worker, k.queued[movable]-k.queued[unassigned]))
}

// pace refuses a new sector that would only wait. ahead counts others that would go first.
func (c *Core) pace(e *entry, w *worker, ahead int) verdict {
	st := e.kind.stages
	if e.Type == storiface.TTPreCommit1 && w.offerFor(e).linkBehind {
		return verdict{rule: RulePace, detail: "it has more replicas than its link can send"}
	}
	if !e.class.intake || len(st.pc1.offers) == 0 {
		return verdict{}
	}
	// An urgent sector does not wait for the queue that it will pass.
	passes := func(k *kind) bool {
		return k.queued[movable] > 0 && e.Priority > k.topPriority && st.ap.atWork < st.pc1.slots
	}
	if slowest := c.fallenBehind(st); slowest != nil && !passes(slowest) && !st.avoidsTransfer(slowest, w) {
		return verdict{rule: RulePace, detail: "%v is the slowest stage, and has enough sectors on their way", subject: slowest}
	}
	if max(st.shortfall(), st.shortfallOn(w)) <= ahead && !passes(st.pc1) {
		return verdict{rule: RulePace, detail: "enough sectors are ready for the PC1 slots that open next"}
	}
	return verdict{}
}

// avoidsTransfer reports whether a worker may begin sectors of its own while PC2 is behind with the
// replicas that other workers send. Its own need no link. But where its scratch is short, a fetched
// replica makes better use of the room, since it does not stay for a PC1's time.
func (st *stages) avoidsTransfer(slowest *kind, w *worker) bool {
	pc1 := w.offers[st.pc1.index]
	return slowest == st.pc2 && st.replicasToSend > 0 && !pc1.sendsReplicas() && !pc1.isShortOfScratch() &&
		w.waitingFor(st.pc2) < pc1.slots && pc1.demand > 0 && st.shortfallOn(w) > 0
}

// A busyPeriod is a time in which a kind has always had tasks waiting, so that its
// starts show what the fleet can do, whatever it is that limits it.
type busyPeriod struct {
	since instant
	// fetches counts those of the starts whose files had to move.
	starts, fetches float64
}

func (c *Core) noteStart(k *kind, fetches bool) {
	if k.stages == nil {
		return
	}
	k.busyPeriod.starts++
	if fetches {
		k.busyPeriod.fetches++
	}
	// Halving both keeps the rate, and lets it follow a change.
	if length := c.now - k.busyPeriod.since; length > 2*k.stages.pc1.typical.duration() && k.busyPeriod.starts > float64(4*k.slots) {
		k.busyPeriod = busyPeriod{c.now - length/2, k.busyPeriod.starts / 2, k.busyPeriod.fetches / 2}
	}
}

// rate is in starts per nanosecond, or zero if the busy period is too short to tell.
func (c *Core) rate(k *kind) float64 {
	length := c.now - k.busyPeriod.since
	if k.ready() == 0 || k.busyPeriod.starts < float64(2*k.slots) || length < max(minLeadTime, k.stages.pc1.typical.duration()/4) {
		return 0
	}
	return k.busyPeriod.starts / float64(length)
}

// spareFactor is the factor by which more sectors are kept on their way than a stage is expected to need.
const spareFactor = 1.5

// fallenBehind returns the stage that is behind, or nil. A stage is behind when the sectors
// heading for it, less two for each slot, are 1.5 times what it starts during one AP and one
// PC1. If PC2 has 4 slots and starts 20 sectors in that time, intake pauses at 38.
func (c *Core) fallenBehind(st *stages) *kind {
	for _, k := range [...]*kind{st.pc2, st.c2} {
		if c.surplus(k) >= 0 {
			return k
		}
	}
	return nil
}

// surplus is by how many sectors a stage is behind. It is negative while the stage is not known to be.
func (c *Core) surplus(k *kind) float64 {
	st, rate := k.stages, c.rate(k)
	// A stage that is mostly idle waits for something that a pause would not bring.
	if rate == 0 || 2*(st.pc2.atWork+st.c2.atWork) < max(1, k.slots) {
		return -1
	}
	ahead := st.beforePC1() + st.pc1.atWork + st.pc2.ready() + st.pc2.atWork
	if k == st.c2 {
		ahead += k.ready() + k.atWork
	}
	timeToStage := st.ap.typical.duration() + st.pc1.typical.duration()
	return float64(ahead-2*k.slots) - spareFactor*rate*float64(timeToStage)
}

// wakeIntake follows any change in a stage that intake is paced by.
func (c *Core) wakeIntake(changed *kind) {
	st := changed.stages
	if st == nil || st.ap.queued[movable] == 0 || st.shortfall() <= 0 || c.fallenBehind(st) != nil {
		return
	}
	for _, f := range st.ap.families {
		for _, cl := range f.lanes[movable].front(lookahead) {
			c.wake(cl)
		}
	}
}
