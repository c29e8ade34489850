package scheduler

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// replicaFiles are what PC1 adds to a sector, and fifteen times its size.
const replicaFiles = storiface.FTSealed | storiface.FTCache

// admitSector keeps AP from running ahead. It is quick, and would fill a sealing
// box with unsealed files until no PC1 had room, and then nothing could finish.
// So a new sector needs room for its replica, beside those of the sectors that
// wait there for PC1.
func (c *core) admitSector(e *entry, w *workerState, plan filePlan) *Refusal {
	seals := slices.Contains(w.Tasks, storiface.TTPreCommit1) || slices.Contains(w.Tasks, storiface.TTPreCommit2)
	if e.Type != storiface.TTAddPiece || !seals || w.Info.IgnoreResources {
		return nil
	}
	replica := max(1, replicaFiles.Space(e.sectorSize(), storiface.PathSealing))
	var usable bool
	var room int64
	for _, id := range w.Paths {
		p := c.paths[id]
		claimed := plan.space[id].total()
		// A path that could never hold a replica has nothing to keep room for.
		if p != nil && c.mayTake(p, e, storiface.FTCache, nil) && p.capacity() >= replica+claimed {
			usable = true
			room += max(0, p.free()-claimed) / replica * replica
		}
	}
	if need := replica * int64(1+c.awaitingReplicas(w)); usable && need > room {
		return &Refusal{Rule: RuleDisk, Need: float64(need), Free: float64(room), Detail: "for its PC1 and those that wait here"}
	}
	return nil
}

// awaitingReplicas counts the sectors on a worker whose PC1 has reserved no room yet.
func (c *core) awaitingReplicas(w *workerState) (count int) {
	for e := range w.active.claims {
		if e.Type == storiface.TTAddPiece {
			count++
		}
	}
	for key, cl := range c.classes {
		if key.task == storiface.TTPreCommit1 && !c.lacksFiles(cl.movable.first(), w) {
			count += cl.movable.Len()
		}
	}
	return count
}
