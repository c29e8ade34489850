package placement

import (
	"math"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// Only two tasks take room that a sector in flight may need to go on: AP, whose
// file stays until a PC1 has had room, and PC1, whose files stay until a PC2 has.
// All later steps work in place or free space. So the disks cannot deadlock if
// each of those two leaves room for the step after it.

// replicaFiles are what PC1 adds to a sector, and fifteen times its size.
const replicaFiles = storiface.FTSealed | storiface.FTCache

// replicaRoom is what a worker's sealing paths can hold, in replicas.
type replicaRoom struct {
	// before and after are how many more fit, without and with a planned task.
	before, after int
	// sectors is how many unsealed files fit beside as many replicas as can be made at once.
	sectors int
	// whole is how many replicas fit into the empty paths, each with its unsealed file.
	whole int
	tally
	// copied is set if PC2 runs on the same filesystem but another path, and so needs a second copy.
	copied bool
	usable bool
}

// taken counts the sectors that fill the paths, at whichever step they are.
func (room replicaRoom) taken() int { return room.whole - room.before }

func (c *Core) replicaRoom(cl *class, w *worker, plan *filePlan, replica int64) (room replicaRoom) {
	for i, p := range w.paths {
		// A path that could never hold a replica has nothing to keep room for.
		if !c.writable(p) || !cl.mayPut(storiface.FTCache, p) || p.capacity() < replica+p.free()-plan.freeOn(p) ||
			slices.ContainsFunc(w.paths[:i], func(q *path) bool { return q.pool == p.pool && q.Config.CanSeal && q.free() >= p.free() }) {
			continue
		}
		room.usable = room.usable || p.pool.pc1Workers+p.pool.pc2Workers > 0
		room.before += int(p.free() / replica)
		room.after += int(plan.freeOn(p) / replica)
		room.whole += int(p.capacity() / (replica + int64(cl.kind.size)))
		room.add(p.pool.tally, 1)
		room.sectors += unsealedCapacity(p, cl.kind, w, replica)
		room.copied = room.copied || p.pc2Workers == 0 && p.pool.pc2Workers > 0 && p.pool.pc1Workers > 0
	}
	return room
}

func unsealedCapacity(p *path, k *kind, w *worker, replica int64) int {
	unsealed := max(1, int64(k.size))
	replicas := p.capacity() / (replica + unsealed)
	if slots := w.offers[k.stages.pc1.index].slots; p.pool.pc1Workers == 1 && slots > 0 {
		replicas = min(replicas, int64(slots))
	} else if p.pool.paths > 1 || len(p.workers) > 1 {
		return math.MaxInt32 // a shared filesystem is kept from deadlock, and no more
	}
	return int(min((p.capacity()-replicas*replica)/unsealed, math.MaxInt32))
}

// keepsRoomForNextStep refuses an AP or a PC1 that could leave the disks with no way forward.
func (c *Core) keepsRoomForNextStep(b *bid) bool {
	cl, w, plan := b.entry.class, b.offer.worker, &b.plan
	task := cl.kind.task
	if task != storiface.TTAddPiece && task != storiface.TTPreCommit1 || plan.count == 0 || w.Info.IgnoreResources {
		return true
	}
	replica := cl.kind.replicaSpace
	room := c.replicaRoom(cl, w, plan, replica)

	need, detail := 0, "for its PC1 and those that wait here"
	switch {
	case !room.usable:
	case task == storiface.TTPreCommit1:
		// A lone sector may begin anyway: waiting would bring it no more room.
		if pc2 := cl.kind.stages.pc2; room.copied && room.replicas+pc2.ready()+pc2.atWork > 0 {
			need, detail = 1, "for PC2's copy on the same filesystem"
		}
	case room.pc1Workers > 0 && room.replicasToCome+room.replicas >= room.sectors:
		return b.record(verdict{rule: RulePace, detail: "one more unsealed file would leave its disks room for one PC1 fewer"})
	case room.replicas > 0 && room.after == room.before && room.replicasToCome+room.taken() < room.sectors:
		// It takes only what no replica could use, and is ready when the sector at work has left.
	case room.pc1Workers == 0:
		need, detail = 1, "for the files that PC2 fetches"
	default:
		need = room.replicasToCome + 1
		if room.copied && room.replicasToCome+room.replicas > 0 {
			need++
		}
	}
	if room.after >= need {
		return true
	}
	for _, p := range w.paths {
		c.block(w, p, p.free()+1)
	}
	v := shortOf(RuleDisk, int64(need)*replica, int64(room.after)*replica)
	v.detail = detail
	return b.record(v)
}
