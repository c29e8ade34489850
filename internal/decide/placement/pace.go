package placement

import (
	"math"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// New sectors begin just early enough to keep PC1 busy, and no faster than a
// later stage that has fallen behind is seen to take them.

var chainTasks = [...]storiface.TaskType{storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2}

// A chain is the stages of one proof that can hold the others up.
type chain struct {
	ap, pc1, pc2, c2 *kind
	// demand is the sum over PC1's offers.
	demand int
	// added counts the sectors between the end of their AP and the submission of their PC1.
	added int
}

// An addition is such a sector. It is forgotten soon if no PC1 follows.
type addition struct {
	sector abi.SectorID
	chain  *chain
	at     instant
}

func (c *Core) noteAdded(e *entry) {
	if e.Type == storiface.TTAddPiece && e.cancelled == nil && len(e.disk) > 0 && e.disk[0].path.attached {
		p := e.disk[0].path
		p.added = append(p.added, addition{e.Sector.ID, e.kind.chain, c.now})
		p.count(tally{awaiting: 1})
		e.kind.chain.added++
	}
}

func (p *path) dropAdded(drop func(addition) bool) {
	p.added = slices.DeleteFunc(p.added, func(a addition) bool {
		if !drop(a) {
			return false
		}
		p.count(tally{awaiting: -1})
		a.chain.added--
		return true
	})
}

// beforePC1 counts the sectors that have begun and can go on, but whose PC1 has no place yet.
func (ch *chain) beforePC1() int { return ch.ap.atWork + ch.added + ch.pc1.ready() }

// minLead is the least time for which PC1 has its work ready.
const minLead = 10 * time.Minute

// lead is how long before a PC1 may start that its sector should begin. Part of
// it allows for the PC1 before it ending early.
func (ch *chain) lead(pc1 time.Duration) time.Duration {
	return max(minLead, 2*ch.ap.typical.duration()+pc1/4)
}

func (c *Core) demandOf(o *offer) int {
	w, duration := o.worker, o.duration()
	switch {
	case o.slots == 0 || w.closed() || o.linkBehind:
		return 0
	case duration == 0:
		return min(o.diskSlots(), max(0, 2*o.slots-w.active.count(o.kind)-w.fetched.count(o.kind)))
	default:
		return min(o.diskSlots(), c.startsBy(o, c.now, c.now+o.kind.chain.lead(duration)))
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

// linkBehind reports whether a worker that sends its replicas away has enough of
// them to keep its link full for longer than another would take to make.
func (c *Core) linkBehind(pc1 *offer) bool {
	w, ch := pc1.worker, pc1.kind.chain
	if w.offers[ch.pc2.index].slots > 0 || w.machine.link.rate.samples == 0 {
		return false
	}
	var waiting int
	for _, p := range w.paths {
		for _, cl := range p.classes[ch.pc2] {
			waiting += cl.lanes[movable].Len()
		}
	}
	each := timeFor(replicaFiles.Space(pc1.kind.size, storiface.PathSealing), c.linkOf(w))
	coming := w.active.count(pc1.kind) + w.fetched.count(pc1.kind)
	return waiting > 0 && float64(waiting+coming-1)*float64(each) > spare*float64(ch.ap.typical.duration()+pc1.duration())
}

// renewDemand is part of settling a worker.
func (c *Core) renewDemand(pc1 *offer) {
	before := pc1.demand
	pc1.linkBehind = c.linkBehind(pc1)
	if pc1.setDemand(c.demandOf(pc1)); pc1.demand > before {
		c.wakeIntake(pc1.kind)
	}
}

func (o *offer) setDemand(demand int) {
	if o.kind.task == storiface.TTPreCommit1 {
		o.kind.chain.demand += demand - o.demand
		o.demand = demand
	}
}

// shortfall is how many more sectors the fleet's PC1 slots want.
func (ch *chain) shortfall() int { return ch.demand - ch.beforePC1() }

// shortfallOn is the same for one worker. Each may keep one sector ready, so
// that a surplus which storage groups pin elsewhere cannot starve it.
func (ch *chain) shortfallOn(w *worker) int {
	pc1 := w.offers[ch.pc1.index]
	if pc1.linkBehind {
		return 0
	}
	shortfall := max(1, pc1.demand)
	for _, p := range w.paths {
		shortfall -= p.awaiting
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
	ch := e.kind.chain
	if e.Type == storiface.TTPreCommit1 && w.offerFor(e).linkBehind {
		return verdict{rule: RulePace, detail: "it has more replicas than its link can send"}
	}
	if !e.class.intake || len(ch.pc1.offers) == 0 {
		return verdict{}
	}
	// An urgent sector does not wait for the queue that it will pass.
	passes := func(k *kind) bool {
		return k.queued[movable] > 0 && e.Priority > k.topPriority && ch.ap.atWork < ch.pc1.slots
	}
	if slowest := c.fallenBehind(ch); slowest != nil && !passes(slowest) && !ch.sparesLink(slowest, w) {
		return verdict{rule: RulePace, detail: "%v is the slowest stage, and has enough sectors on their way", subject: slowest}
	}
	if max(ch.shortfall(), ch.shortfallOn(w)) <= ahead && !passes(ch.pc1) {
		return verdict{rule: RulePace, detail: "enough sectors are ready for the PC1 slots that open next"}
	}
	return verdict{}
}

// sparesLink reports whether a worker's PC2 is idle only because its files are
// still on their way. A sector that begins there will need no transfer.
func (ch *chain) sparesLink(slowest *kind, w *worker) bool {
	return slowest == ch.pc2 && w.offers[ch.pc2.index].mayRun && len(w.fetches) > 0 &&
		w.offers[ch.pc1.index].demand > 0 && ch.shortfallOn(w) > 0
}

// A spell is a time in which a kind has always had tasks waiting, so that its
// starts show what the fleet can do, whatever it is that limits it.
type spell struct {
	since  instant
	starts float64
}

func (c *Core) noteStart(k *kind) {
	if k.chain == nil {
		return
	}
	k.spell.starts++
	// Halving both keeps the rate, and lets it follow a change.
	if length := c.now - k.spell.since; length > 2*k.chain.pc1.typical.duration() && k.spell.starts > float64(4*k.slots) {
		k.spell = spell{c.now - length/2, k.spell.starts / 2}
	}
}

// rate is in starts per nanosecond, or zero if the spell is too short to tell.
func (c *Core) rate(k *kind) float64 {
	length := c.now - k.spell.since
	if k.ready() == 0 || k.spell.starts < float64(2*k.slots) || length < max(minLead, k.chain.pc1.typical.duration()/4) {
		return 0
	}
	return k.spell.starts / float64(length)
}

// spare is the factor by which more sectors are kept on their way than a stage is expected to need.
const spare = 1.5

// fallenBehind returns the stage that has more sectors ahead of it than it can
// take before a new one would get there, or nil.
func (c *Core) fallenBehind(ch *chain) *kind {
	for _, k := range [...]*kind{ch.pc2, ch.c2} {
		if c.surplus(k) >= 0 {
			return k
		}
	}
	return nil
}

// surplus is negative while a stage is not known to have enough.
func (c *Core) surplus(k *kind) float64 {
	ch, rate := k.chain, c.rate(k)
	// A stage that is mostly idle waits for something that a pause would not bring.
	if rate == 0 || 2*(ch.pc2.atWork+ch.c2.atWork) < max(1, k.slots) {
		return -1
	}
	ahead := ch.beforePC1() + ch.pc1.atWork + ch.pc2.ready() + ch.pc2.atWork
	if k == ch.c2 {
		ahead += k.ready() + k.atWork
	}
	way := ch.ap.typical.duration() + ch.pc1.typical.duration()
	return float64(ahead-2*k.slots) - spare*rate*float64(way)
}

// wakeIntake follows any change in a stage that intake is paced by.
func (c *Core) wakeIntake(changed *kind) {
	ch := changed.chain
	if ch == nil || ch.ap.queued[movable] == 0 || ch.shortfall() <= 0 || c.fallenBehind(ch) != nil {
		return
	}
	for _, f := range ch.ap.families {
		for _, cl := range f.lanes[movable].front(lookahead) {
			c.wake(cl)
		}
	}
}
