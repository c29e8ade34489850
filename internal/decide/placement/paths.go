package placement

import (
	"slices"
	"time"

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
	// answering is one of them that is not silent.
	answering *worker
	// classes are those with a file here.
	classes map[*kind][]*class
	// claimants have claims here, and written is what ended steps have added since the last report.
	claimants []*entry
	written   []writing
	// added are the sectors that AP has just put here, whose PC1 has yet to be submitted.
	added []addition
}

// A pool is the paths that draw on the free space of one filesystem.
type pool struct {
	name  string
	paths int
	// available is the filesystem's free space, by the latest report of any of them.
	available int64
	tally
	// blocked are the workers that were refused room, and leastNeed the least that would help one.
	blocked   []*worker
	isBlocked map[*worker]bool
	leastNeed int64
}

// A tally is kept for each path, and summed for its pool.
type tally struct {
	// reserved is what workers say that their tasks have yet to write, and
	// claimed what the core has granted that no report shows yet.
	reserved, claimed int64
	// awaiting counts the sectors whose PC1 has no room yet, and replicas those whose PC1 has.
	awaiting, replicas int
	// The workers that do PC1 and PC2.
	pc1Workers, pc2Workers int
}

func (t *tally) add(other tally, sign int) {
	t.reserved += int64(sign) * other.reserved
	t.claimed += int64(sign) * other.claimed
	t.awaiting += sign * other.awaiting
	t.replicas += sign * other.replicas
	t.pc1Workers += sign * other.pc1Workers
	t.pc2Workers += sign * other.pc2Workers
}

func (p *path) count(change tally) {
	p.add(change, 1)
	p.pool.add(change, 1)
}

func (p *path) free() int64 {
	free := p.Health.Stat.Available - p.claimed
	if p.pool.paths > 1 {
		free = min(free, p.pool.free())
	}
	return max(0, free)
}

func (pl *pool) free() int64 { return pl.available - pl.reserved - pl.claimed }

func (p *path) capacity() int64 {
	stat := p.Health.Stat
	if stat.Max > 0 {
		return min(stat.Max, stat.Capacity)
	}
	return max(stat.Capacity, stat.Available)
}

func (p *path) readable() bool { return p.attached && p.Health.Err == "" }

func (p *path) inReach() bool { return p.readable() && p.answering != nil }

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
	if !p.attached && len(p.workers)+len(p.classes)+len(p.claimants)+len(p.added) == 0 && c.paths[p.Config.ID] == p {
		delete(c.paths, p.Config.ID)
	}
}

// SetPath records a path's settings and its latest health report.
func (c *Core) SetPath(report Path) {
	p, stat := c.pathOf(report.Config.ID), report.Health.Stat
	same := c.writable(p) == (report.Health.Err == "") && p.attached && p.Health.Err == report.Health.Err &&
		sameRules(&p.Config, &report.Config)
	before := p.free()
	p.Path, p.attached, p.reportedAt = report, true, c.now
	c.joinPool(p, stat.Filesystem)
	p.pool.available = max(stat.FSAvailable, stat.Available+stat.Reserved)
	p.count(tally{reserved: stat.Reserved - p.reserved})
	c.handOverClaims(p)
	p.dropAdded(func(a addition) bool { return c.now-a.at >= takeOverDelay })

	switch {
	case !same:
		c.pathChanged(p)
		for _, w := range p.workers {
			c.touch(w)
		}
	case p.free() < before && len(p.workers) == 1:
		c.touch(p.workers[0]) // its windows may hold tasks that no longer fit
	}
	c.wakeBlocked(p)
}

func sameRules(a, b *storiface.PathConfig) bool {
	return a.CanSeal == b.CanSeal && a.CanStore == b.CanStore &&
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
	p.dropAdded(func(addition) bool { return true })
	c.joinPool(p, "")
	for _, w := range p.workers {
		c.touch(w)
	}
	c.pathChanged(p)
}

func (c *Core) joinPool(p *path, name string) {
	old := p.pool
	if old.name == name {
		return
	}
	old.add(p.tally, -1)
	if old.paths--; old.paths == 0 {
		delete(c.pools, old.name)
	}
	if p.pool = c.pools[name]; p.pool == nil {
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
	p.answering = nil
	for _, w := range p.workers {
		if p.answering == nil && !w.silent() {
			p.answering = w
		}
		if p.Config.CanSeal && w.does(storiface.TTPreCommit1) {
			change.pc1Workers++
		}
		if p.Config.CanSeal && w.does(storiface.TTPreCommit2) {
			change.pc2Workers++
		}
	}
	p.count(change)
	c.refileAll(p)
	c.forgetIfUnused(p)
}

func (c *Core) refileAll(p *path) {
	for _, k := range c.kinds {
		for _, cl := range p.classes[k] {
			c.refile(cl)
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
		c.touch(w)
	}
	pl.blocked, pl.isBlocked = nil, nil
}
