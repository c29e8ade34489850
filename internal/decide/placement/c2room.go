package placement

import (
	"cmp"
	"time"
)

// On a box that runs both, a C2 needs the memory of several PC1s. Room for it opens only when
// enough PC1s have ended, and one more PC1 closes that room again for hours. Meanwhile no sector is
// finalized, so scratch stays full and the link into storage stands idle.

// c2RoomOf is how many C2s a worker can run without waiting for a PC1 to end. Beside PC1s it counts one at most.
func (c *Core) c2RoomOf(c2 *offer) int {
	switch pc1 := c2.worker.offers[c2.kind.stages.pc1.index]; {
	case c2.slots == 0 || pc1.slots == 0:
		return c2.slots
	case c.fitsBesidePC1s(c2, 0):
		return 1
	}
	return 0
}

// fitsBesidePC1s reports whether a C2 fits beside the PC1s that run, and so many more.
func (c *Core) fitsBesidePC1s(c2 *offer, more int) bool {
	w := c2.worker
	pc1, load := w.offers[c2.kind.stages.pc1.index], c.spareLedger.set(&w.idle)
	for range w.active.count(pc1.kind) + more {
		load.add(pc1)
	}
	return load.fits(c2)
}

func (o *offer) setC2Room(room int) {
	o.kind.stages.c2Room += room - o.c2Room
	o.c2Room = room
}

// minHold is the shortest time for which room is kept. A hold may end only at the worker's next heartbeat.
const minHold = 30 * time.Second

// keepsRoomForC2 refuses a task that would take the memory of C2s that are due within a tenth
// of its duration, if the rest of the fleet has too little room to run them in that time.
func (c *Core) keepsRoomForC2(b *bid) bool {
	st, soon := b.entry.kind.stages, b.offer.duration()/10
	if st == nil || soon < minHold || b.entry.Priority > st.pc2.topPriority || !c.closesC2Room(b.offer) {
		return true
	}
	work := cmp.Or(st.c2.typical.duration(), soon) * time.Duration(c.c2sWithin(st, soon))
	if work <= soon*time.Duration(st.c2Room-1) {
		return true
	}
	return b.record(verdict{rule: RuleHeld, detail: "room is kept for the C2s that will follow PC2 shortly"})
}

// closesC2Room reports whether one more task would leave a box that runs PC1 too little memory for a C2.
func (c *Core) closesC2Room(o *offer) bool {
	w, st := o.worker, o.kind.stages
	pc1, c2 := w.offers[st.pc1.index], w.offers[st.c2.index]
	switch {
	case pc1.slots == 0 || c2.c2Room == 0:
		return false
	case o == pc1:
		return !c.fitsBesidePC1s(c2, 1)
	case o.kind != st.pc2 || !c2.mayRun:
		return false
	}
	load := c.spareLedger.set(&w.active)
	load.add(o)
	rule := load.admit(c2).rule
	return rule == RuleMemory || rule == RuleVirtualMemory
}
