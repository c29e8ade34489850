package placement

import (
	"iter"
	"slices"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/storiface"
)

// Weights choose among the long-term paths of the whole cluster. A worker is refused a sector's files
// while another worker could store them on a path that outranks its own, however busy that other worker is.
// Sealing paths are ranked only within their box, since where a task runs decides where it writes.

// longTermPaths has the attached long-term paths by level, so that a bid never looks at its own path's equals.
type longTermPaths struct {
	groups  []*levelGroup
	groupOf map[*path]*levelGroup
}

// A levelGroup is the long-term paths of one level, in the order of their arrival.
type levelGroup struct {
	level pathchoice.Level
	paths []*path
}

// update follows a change of a path's settings.
func (lt *longTermPaths) update(p *path) {
	level, isLongTerm := p.rank(0).Level, p.attached && p.Config.CanStore
	if old := lt.groupOf[p]; old != nil {
		if isLongTerm && old.level == level {
			return
		}
		delete(lt.groupOf, p)
		if old.paths = without(old.paths, p); len(old.paths) == 0 {
			lt.groups = without(lt.groups, old)
		}
	}
	if !isLongTerm {
		return
	}
	at := slices.IndexFunc(lt.groups, func(g *levelGroup) bool { return g.level == level })
	if at < 0 {
		at, lt.groups = len(lt.groups), append(lt.groups, &levelGroup{level: level})
	}
	if lt.groupOf == nil {
		lt.groupOf = map[*path]*levelGroup{}
	}
	lt.groups[at].paths, lt.groupOf[p] = append(lt.groups[at].paths, p), lt.groups[at]
}

func (lt *longTermPaths) all() (paths []*path) {
	for _, g := range lt.groups {
		paths = append(paths, g.paths...)
	}
	return paths
}

func (p *path) rank(free int64) pathchoice.Rank {
	return pathchoice.RankOf(p.Config.Weight, p.Health.Stat.MinerRepo, free)
}

// rankFor is a path's rank for the files of a class.
func (p *path) rankFor(cl *class, free int64) pathchoice.Rank {
	if cl.store {
		return p.rank(free).ForStoring(p.Config.CanSeal, cl.kind.size)
	}
	return p.rank(free)
}

// A destination is where a plan stores a task's replica, or else its only file.
type destination struct {
	path  *path
	class *class
	file  *file
	// stays is set if the file is there already.
	stays bool
}

// yieldsTo reports whether the file is to go to another path instead.
func (d destination) yieldsTo(other *path) bool {
	own, rival := d.path.rankFor(d.class, d.path.free()), other.rankFor(d.class, other.free())
	if d.stays {
		// A file that has reached a path which only stores has been placed.
		return d.path.Config.CanSeal && rival.DrawsFrom(own)
	}
	return rival.Outranks(own)
}

// storesOnBestPath refuses a worker whose long-term path is outranked. Before any rank comes the
// box that has the other half of a replica and its cache, as when only one of them is downloaded.
func (c *Core) storesOnBestPath(b *bid) bool {
	cl, own := b.entry.class, b.plan.destination
	if own.path == nil || c.storedPartnerOn(cl, own.file, b.offer.worker) != nil {
		return true
	}
	for p := range c.storedPartners(cl, own.file) {
		if w, _ := c.rivalOn(p, b); w != nil {
			return c.passOver(b, w, p, verdict{rule: RuleWeight, detail: "%v has the rest of the replica, and can store it", subject: w.Info.Hostname})
		}
	}
	level := own.path.rankFor(cl, own.path.free()).Level
	for _, g := range c.longTerm.groups {
		if !g.level.MayOutrank(level) {
			continue
		}
		for _, p := range g.paths {
			if !own.yieldsTo(p) || !c.writable(p) || p.free() < own.file.space || !cl.mayPut(own.file.fileType, p) {
				continue
			}
			if w, to := c.rivalOn(p, b); w != nil && own.yieldsTo(to) {
				return c.passOver(b, w, to, verdict{rule: RuleWeight, detail: "%v", subject: outranking{own.path, to, w, cl}})
			}
		}
	}
	return true
}

// rivalOn finds another worker of a path that would take a bid's task once it had room, and where that would store the file.
func (c *Core) rivalOn(p *path, b *bid) (*worker, *path) {
	rival := c.borrowBid()
	defer c.returnBid(rival)
	for _, w := range p.workers {
		if o := w.offerFor(b.entry); o != b.offer && c.couldTake(rival.reset(b.entry, o)) {
			return w, rival.plan.destination.path
		}
	}
	return nil, nil
}

// A passedOver is a worker that was refused a sector for the sake of another worker's path.
type passedOver struct {
	worker *worker
	own    destination
	// better is that path, and need the room that the sector's files take.
	better *path
	need   int64
}

// passOver refuses a bid for the sake of a rival's path, and has the rival remember that.
func (c *Core) passOver(b *bid, rival *worker, better *path, v verdict) bool {
	if c.deciding {
		cl := b.entry.class
		loser := passedOver{b.offer.worker, b.plan.destination, better, cl.reads.Space(cl.kind.size, storiface.PathStorage)}
		rival.passedOver = slices.DeleteFunc(rival.passedOver, func(p passedOver) bool { return p.worker == loser.worker })
		rival.passedOver = append(rival.passedOver, loser)
	}
	return b.record(v)
}

// wakePassedOver gives a turn to the workers whose refusal may have ended with a change to their rival.
// After a rarer change, such as one of a path's filters, they get it at their next heartbeat.
func (c *Core) wakePassedOver(rival *worker) {
	rival.passedOver = slices.DeleteFunc(rival.passedOver, func(p passedOver) bool {
		stands := rival.enabled() && !rival.refusesNewWork() && c.writable(p.better) && p.better.free() >= p.need && p.own.yieldsTo(p.better)
		if !stands {
			c.markDirty(p.worker)
		}
		return !stands
	})
}

// storedPartners yields the long-term paths that hold a file's cache, or its replica, unless the task moves that too.
func (c *Core) storedPartners(cl *class, f *file) iter.Seq[*path] {
	return func(yield func(*path) bool) {
		partner := pathchoice.Partners(f.fileType) &^ cl.reads
		if partner == storiface.FTNone {
			return
		}
		for id := range cl.locations.of(partner).all {
			if p := c.paths[id]; p != nil && p.readable() && p.Config.CanStore && !yield(p) {
				return
			}
		}
	}
}

func (c *Core) storedPartnerOn(cl *class, f *file, w *worker) *path {
	for p := range c.storedPartners(cl, f) {
		if slices.Contains(w.paths, p) {
			return p
		}
	}
	return nil
}

// chooseStore finds the long-term path on which a worker will leave a file, which may be own, its present one.
func (c *Core) chooseStore(cl *class, f *file, w *worker, plan *filePlan, own *path) (to *path, v verdict) {
	partnerType := pathchoice.Partners(f.fileType)
	follows := cl.reads.Has(partnerType) && !f.fileType.Has(pathchoice.Replicas)
	partner := plan.destination.path
	if !follows {
		partner = c.storedPartnerOn(cl, f, w)
	}
	fetched, mayStay := f.read && own == nil, own != nil && own.Config.CanStore
	switch {
	case mayStay && (w.Stock || !own.Config.CanSeal || own == partner):
		to = own
	case partner != nil && c.mayWrite(cl, f, partner, fetched) && f.space <= plan.freeOn(partner):
		to = partner
	default:
		to, v = c.choosePath(cl, f, w, plan, fetched)
		if mayStay && (to == nil || !(destination{own, cl, f, true}).yieldsTo(to)) {
			to, v = own, verdict{}
		}
	}
	if !follows {
		plan.destination = destination{to, cl, f, to == own}
	}
	return to, v
}
