package placement

import (
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A path that has not reported for this long gets no new files.
const pathSilenceLimit = 50 * time.Second

// A path exists for as long as it is attached, or a worker or a task names it.
type path struct {
	Path
	attached   bool
	reportedAt instant
	pool       *pool
	tally

	workers []*worker
	// sender is one of those workers that is not silent.
	sender *worker
	// classes are those with a file here.
	classes map[*kind][]*class
	// bookedBy are the tasks with a booking here, and unreported is what ended steps have added since the last report.
	bookedBy   []*entry
	unreported []unreportedWrite
	// reservations has the bytes that the latest report lists for each sector.
	reservations map[abi.SectorID]int64
	// awaitingPC1 are the sectors that AP has just put here.
	awaitingPC1 []awaitingPC1
}

// A pool is the paths that draw on the free space of one filesystem.
type pool struct {
	name  string
	paths int
	// available is the filesystem's free space, by the latest report of any of them.
	available int64
	tally
	// blocked are the workers that were refused room, and leastNeed the least space that would help any of them.
	blocked   []*worker
	isBlocked map[*worker]bool
	leastNeed int64
}

// A tally is kept for each path, and summed for its pool.
type tally struct {
	// reserved is what workers say that their tasks have yet to write, and
	// booked what the core has promised that no report shows yet.
	reserved, booked int64
	// replicasToCome counts the sectors whose PC1 has no room yet, and replicas those whose PC1 has.
	replicasToCome, replicas int
	// The workers that do PC1 and PC2.
	pc1Workers, pc2Workers int
}

func (t *tally) add(other tally, sign int) {
	t.reserved += int64(sign) * other.reserved
	t.booked += int64(sign) * other.booked
	t.replicasToCome += sign * other.replicasToCome
	t.replicas += sign * other.replicas
	t.pc1Workers += sign * other.pc1Workers
	t.pc2Workers += sign * other.pc2Workers
}

func (p *path) count(change tally) {
	p.add(change, 1)
	p.pool.add(change, 1)
}

func (p *path) free() int64 { return p.freeAfter(0, 0) }

// freeAfter is what is left once so many more bytes are on the path, and so many on its whole filesystem.
func (p *path) freeAfter(onPath, onPool int64) int64 {
	free := p.Health.Stat.Available - p.booked - onPath
	if p.pool.paths > 1 {
		free = min(free, p.pool.free()-onPool)
	}
	return max(0, free)
}

func (p *path) isCapped() bool { return p.Health.Stat.Max > 0 }

func (pl *pool) free() int64 { return pl.available - pl.reserved - pl.booked }

func (p *path) capacity() int64 {
	stat := p.Health.Stat
	if stat.Max > 0 {
		return min(stat.Max, stat.Capacity)
	}
	return max(stat.Capacity, stat.Available)
}

func (p *path) readable() bool { return p.attached && p.Health.Err == "" }

func (p *path) inReach() bool { return p.readable() && p.sender != nil }

func (c *Core) writable(p *path) bool { return p.readable() && c.now-p.reportedAt <= pathSilenceLimit }

func (c *Core) pathOf(id storiface.PathID) *path {
	p := c.paths[id]
	if p == nil {
		p = &path{Path: Path{Config: storiface.PathConfig{ID: id}}, pool: &pool{paths: 1}, classes: map[*kind][]*class{}}
		c.paths[id] = p
	}
	return p
}

func (c *Core) forgetIfUnused(p *path) {
	if !p.attached && len(p.workers)+len(p.classes)+len(p.bookedBy)+len(p.awaitingPC1) == 0 && c.paths[p.Config.ID] == p {
		delete(c.paths, p.Config.ID)
	}
}

// SetPath records a path's settings and its latest health report.
func (c *Core) SetPath(report Path) {
	p, stat := c.pathOf(report.Config.ID), report.Health.Stat
	same := c.writable(p) == (report.Health.Err == "") && p.attached && p.Health.Err == report.Health.Err &&
		sameRules(&p.Config, &report.Config) && p.Health.Stat.MinerRepo == stat.MinerRepo && p.Health.Stat.Unwritable == stat.Unwritable
	before, listedBefore := p.free(), p.Health.Reservations
	p.Path, p.attached, p.reportedAt = report, true, c.now
	c.joinPool(p, stat.Filesystem)
	p.pool.available = max(stat.FSAvailable, stat.Available+stat.Reserved)
	p.count(tally{reserved: stat.Reserved - p.reserved})
	c.takeReservations(p, listedBefore)
	c.dropReportedBookings(p)
	p.dropAwaitingPC1(func(a awaitingPC1) bool { return c.now-a.at >= reservationDelay })

	switch {
	case !same:
		c.pathChanged(p)
		for _, w := range p.workers {
			c.markDirty(w)
		}
	case p.free() < before && len(p.workers) == 1:
		c.markDirty(p.workers[0]) // its windows may hold tasks that no longer fit
	}
	c.wakeBlocked(p)
}

func sameRules(a, b *storiface.PathConfig) bool {
	return a.CanSeal == b.CanSeal && a.CanStore == b.CanStore && a.Weight == b.Weight &&
		slices.Equal(a.Groups, b.Groups) && slices.Equal(a.AllowTo, b.AllowTo) &&
		slices.Equal(a.AllowTypes, b.AllowTypes) && slices.Equal(a.DenyTypes, b.DenyTypes) &&
		slices.Equal(a.AllowMiners, b.AllowMiners) && slices.Equal(a.DenyMiners, b.DenyMiners)
}

// RemovePath forgets a path.
func (c *Core) RemovePath(id storiface.PathID) {
	p := c.paths[id]
	if p == nil {
		return
	}
	p.attached = false
	p.dropAwaitingPC1(func(awaitingPC1) bool { return true })
	c.joinPool(p, "")
	for _, w := range p.workers {
		c.markDirty(w)
	}
	c.pathChanged(p)
}

func (c *Core) joinPool(p *path, name string) {
	old := p.pool
	if old.name == name {
		return
	}
	old.add(p.tally, -1)
	old.paths--
	if old.paths == 0 {
		delete(c.pools, old.name)
	}
	p.pool = c.pools[name]
	if p.pool == nil {
		p.pool = &pool{name: name}
	}
	if name != "" {
		c.pools[name] = p.pool
	}
	p.pool.paths++
	p.pool.add(p.tally, 1)
}

// pathChanged follows a change of a path's settings, health or workers.
func (c *Core) pathChanged(p *path) {
	change := tally{pc1Workers: -p.pc1Workers, pc2Workers: -p.pc2Workers}
	p.sender = nil
	for _, w := range p.workers {
		if p.sender == nil && !w.silent() {
			p.sender = w
		}
		if p.Config.CanSeal && w.does(storiface.TTPreCommit1) {
			change.pc1Workers++
		}
		if p.Config.CanSeal && w.does(storiface.TTPreCommit2) {
			change.pc2Workers++
		}
	}
	p.count(change)
	c.longTerm.update(p)
	c.regroupAll(p)
	c.forgetIfUnused(p)
}

func (c *Core) regroupAll(p *path) {
	for _, k := range c.kinds {
		for _, cl := range p.classes[k] {
			c.regroup(cl)
			c.wake(cl)
		}
	}
}

// block notes that a worker waits for a path to have this much free.
func (c *Core) block(w *worker, p *path, need int64) {
	if !c.deciding {
		return
	}
	pl := p.pool
	if len(pl.blocked) == 0 || need < pl.leastNeed {
		pl.leastNeed = need
	}
	if pl.isBlocked == nil {
		pl.isBlocked = map[*worker]bool{}
	}
	if !pl.isBlocked[w] {
		pl.blocked, pl.isBlocked[w] = append(pl.blocked, w), true
	}
}

func (c *Core) wakeBlocked(p *path) {
	pl := p.pool
	if len(pl.blocked) == 0 || p.free() < pl.leastNeed {
		return
	}
	for _, w := range pl.blocked {
		c.markDirty(w)
	}
	pl.blocked, pl.isBlocked = nil, nil
}
