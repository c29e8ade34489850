package scheduler

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

const (
	// A path that has not reported for this long gets no new files.
	pathSilenceLimit = 50 * time.Second
	// A worker reserves space as a step begins, and subtracts it from its own
	// reports. One that comes sooner than this may have been measured before that.
	takeOverDelay = 15 * time.Second
)

// A diskClaim is the bytes that a task will put on one path, in each of its steps.
type diskClaim struct {
	fetch, write int64
}

func (d diskClaim) total() int64 { return d.fetch + d.write }

type pathState struct {
	Path
	reportedAt time.Time
	// reserved is the space of tasks that Health does not account for yet.
	reserved map[*entry]diskClaim
}

func (p *pathState) free() int64 {
	free := p.Health.Stat.Available
	for _, claim := range p.reserved {
		free -= claim.total()
	}
	return max(0, free)
}

func (p *pathState) capacity() int64 {
	if stat := p.Health.Stat; stat.Max > 0 {
		return min(stat.Max, stat.Capacity)
	}
	return p.Health.Stat.Capacity
}

func (c *core) setPath(path Path) {
	id := path.Config.ID
	if c.paths[id] == nil {
		c.paths[id] = &pathState{reserved: map[*entry]diskClaim{}}
	}
	p := c.paths[id]
	p.Path, p.reportedAt = path, c.now
	for e, claim := range p.reserved {
		switch {
		case c.now.Sub(e.since) < takeOverDelay:
		case e.stage == running:
			delete(p.reserved, e)
		default:
			p.reserved[e] = diskClaim{write: claim.write}
		}
	}
}

func (c *core) removePath(id storiface.PathID) { delete(c.paths, id) }

// setFiles records where a sector's files are, and places its tasks afresh.
func (c *core) setFiles(sector abi.SectorID, holders Holders) {
	if c.files[sector] = holders; len(holders) == 0 {
		delete(c.files, sector)
	}
	for _, e := range c.bySector[sector] {
		if e.class != nil {
			c.requeue(e)
		}
	}
}

func (c *core) reserveDisk(e *entry, space map[storiface.PathID]diskClaim) {
	for id, claim := range space {
		c.paths[id].reserved[e] = claim
		e.reservedOn = append(e.reservedOn, c.paths[id])
	}
}

func (e *entry) releaseDisk() {
	for _, p := range e.reservedOn {
		delete(p.reserved, e)
	}
	e.reservedOn = nil
}

// A filePlan is what it takes to have a task's files on one worker.
type filePlan struct {
	// fetch is the bytes that would cross the network.
	fetch int64
	space map[storiface.PathID]diskClaim
}

// planFiles applies the rules of files, path filters and disk.
func (c *core) planFiles(e *entry, w *workerState) (filePlan, *Refusal) {
	plan := filePlan{space: map[storiface.PathID]diskClaim{}}
	for _, file := range (e.Reads | e.Writes).Each() {
		var sources []*pathState
		if e.Reads.Has(file) {
			local, remote := c.copiesOf(e, file, w)
			switch {
			case slices.ContainsFunc(local, func(p *pathState) bool { return !e.Store || p.Config.CanStore }):
				continue
			case len(local) > 0: // moves between two of the worker's own paths
			case len(remote) == 0:
				return plan, refuse(RuleFiles, "no path in reach holds the %s file", file)
			case e.InPlace:
				return plan, refuse(RuleFiles, "does not hold the %s file", file)
			default:
				sources = remote
				plan.fetch += max(1, file.Space(e.sectorSize(), e.pathType()))
			}
		}
		if refusal := c.planSpace(&plan, e, file, w, sources); refusal != nil {
			return plan, refusal
		}
	}
	return plan, nil
}

// lacksFiles is a quick test of whether a plan would fetch anything.
func (c *core) lacksFiles(e *entry, w *workerState) bool {
	return slices.ContainsFunc(e.Reads.Each(), func(file storiface.SectorFileType) bool {
		local, _ := c.copiesOf(e, file, w)
		return len(local) == 0
	})
}

func (c *core) copiesOf(e *entry, file storiface.SectorFileType, w *workerState) (local, remote []*pathState) {
	for _, id := range c.files[e.Sector.ID][file] {
		switch p := c.paths[id]; {
		case p == nil || p.Health.Err != "":
		case slices.Contains(w.Paths, id):
			local = append(local, p)
		case c.reachable[id]:
			remote = append(remote, p)
		}
	}
	return local, remote
}

// planSpace finds room for one file, on the path that the worker will choose
// too: the one with the most free space times weight.
func (c *core) planSpace(plan *filePlan, e *entry, file storiface.SectorFileType, w *workerState, sources []*pathState) *Refusal {
	need := file.Space(e.sectorSize(), e.pathType())
	mostFree := int64(-1)
	var best *pathState
	var bestScore float64
	for _, id := range w.Paths {
		p := c.paths[id]
		if p == nil || !c.mayTake(p, e, file, sources) {
			continue
		}
		free := max(0, p.free()-plan.space[id].total())
		if need > free && !w.Info.IgnoreResources {
			mostFree = max(mostFree, free)
		} else if score := float64(free) * float64(p.Config.Weight); best == nil || score > bestScore {
			best, bestScore = p, score
		}
	}
	switch {
	case best != nil:
		plan.add(best.Config.ID, need, len(sources) > 0)
		return nil
	case mostFree >= 0:
		return &Refusal{Rule: RuleDisk, Need: float64(need), Free: float64(mostFree)}
	default:
		return refuse(RulePaths, "no healthy %s path may take the %s file", e.pathType(), file)
	}
}

func (plan *filePlan) add(id storiface.PathID, bytes int64, fetched bool) {
	claim := plan.space[id]
	if fetched {
		claim.fetch += bytes
	} else {
		claim.write += bytes
	}
	plan.space[id] = claim
}

func (c *core) mayTake(p *pathState, e *entry, file storiface.SectorFileType, sources []*pathState) bool {
	healthy := p.Health.Err == "" && c.now.Sub(p.reportedAt) <= pathSilenceLimit
	sent := len(sources) == 0 || slices.ContainsFunc(sources, func(source *pathState) bool {
		return source.Config.SendsTo(p.Config)
	})
	return healthy && sent && p.Config.Serves(e.pathType()) && p.Config.Allows(file, e.Sector.ID.Miner)
}
