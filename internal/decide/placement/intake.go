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
	// leaving counts the replicas whose end makes room on these paths.
	leaving int
	// copied is set if PC2 runs on the same filesystem but another path, and so needs a second copy.
	copied bool
	usable bool
}

// taken counts the sectors that fill the paths, at whichever step they are.
func (room replicaRoom) taken() int { return room.whole - room.before }

func (c *Core) replicaRoom(cl *class, w *worker, plan *filePlan, replica int64) (room replicaRoom) {
	for i, p := range w.paths {
		// A path that could never hold a replica has nothing to keep room for.
		if !c.writable(p) || !cl.mayPut(storiface.FTCache, p) || p.capacity() < replica+p.free()-plan.freeOn(p) {
			continue
		}
		counts, shared := p.tally, p.sharesRoom(replica)
		if shared {
			if slices.ContainsFunc(w.paths[:i], func(q *path) bool {
				return q.pool == p.pool && q.Config.CanSeal && q.sharesRoom(replica) && q.free() >= p.free()
			}) {
				continue
			}
			counts = p.pool.tally
		}
		room.usable = room.usable || counts.pc1Workers+counts.pc2Workers > 0
		room.before += int(p.free() / replica)
		room.after += int(plan.freeOn(p) / replica)
		room.whole += int(p.capacity() / (replica + int64(cl.kind.size)))
		room.add(counts, 1)
		if p.isCapped() {
			room.leaving += p.replicas
		} else {
			room.leaving += counts.replicas
		}
		room.sectors += unsealedCapacity(p, cl.kind, w, counts.pc1Workers, shared)
		room.copied = room.copied || p.pc2Workers == 0 && counts.pc2Workers > 0 && counts.pc1Workers > 0
	}
	return room
}

// sharesRoom reports whether a path competes with others for the room of its filesystem.
// A capped path does not, for as long as the filesystem could take the rest of its cap and one more replica.
func (p *path) sharesRoom(replica int64) bool {
	return p.pool.paths > 1 && (!p.isCapped() || p.pool.free() < p.free()+replica)
}

func unsealedCapacity(p *path, k *kind, w *worker, pc1Workers int, shared bool) int {
	unsealed, replica := max(1, int64(k.size)), k.replicaSpace
	replicas := p.capacity() / (replica + unsealed)
	if slots := w.offers[k.stages.pc1.index].slots; pc1Workers == 1 && slots > 0 {
		replicas = min(replicas, int64(slots))
	} else if shared || len(p.workers) > 1 {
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
	case room.leaving > 0 && room.after == room.before && room.replicasToCome+room.taken() < room.sectors:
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
