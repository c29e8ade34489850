package placement

import (
	"slices"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/storiface"
)

// A file is one that the tasks of a class read or write.
type file struct {
	fileType storiface.SectorFileType
	read     bool
	// space is what a worker reserves for it, and bytes what a fetch moves.
	space, bytes int64
	holders      []*path
}

// A finalized cache is about this many times smaller than its sector.
const trimmedCacheRatio = 450

func (n *needs) file(fileType storiface.SectorFileType) file {
	f := file{fileType: fileType, read: n.reads.Has(fileType), space: fileType.Space(n.kind.size, n.pathType())}
	isCache := fileType.Has(storiface.FTCache | storiface.FTUpdateCache)
	f.bytes = f.space
	if isCache && !n.hasLayers() && n.kind.task != storiface.TTPreCommit2 {
		f.bytes = int64(n.kind.size) / trimmedCacheRatio
	}
	f.bytes = max(1, f.bytes)
	return f
}

// hasLayers reports whether the cache is as PC2 left it.
func (n *needs) hasLayers() bool {
	task := n.kind.task
	return task == storiface.TTCommit1 || task == storiface.TTFinalize || task == storiface.TTFetch && !n.store
}

// stockCanFetch is false for a cache with tar entries that a lotus-worker refuses:
// the single tree of a small sector, or synthetic proofs.
func (n *needs) stockCanFetch(f *file) bool {
	return f.fileType != storiface.FTCache || !n.hasLayers() || n.kind.size > 512<<20 && !n.kind.proof.IsSynthetic()
}

// on returns a worker's own copy of a file, by choice one in long-term storage, or nil.
func (f *file) on(w *worker) (own *path) {
	for _, p := range f.holders {
		if p.readable() && slices.Contains(w.paths, p) && (own == nil || p.Config.CanStore) {
			own = p
		}
	}
	return own
}

// filesAreOn reports whether a worker would fetch nothing.
func (cl *class) filesAreOn(w *worker) bool {
	for i := range cl.files {
		if f := &cl.files[i]; f.read && f.on(w) == nil {
			return false
		}
	}
	return true
}

// A filePlan is what it takes to have a task's files on one worker.
type filePlan struct {
	// fetch is the bytes that would cross the network, most of them from source.
	fetch    int64
	source   *worker
	bookings [storiface.FileTypeCount]booking
	count    int
	// destination is set for a task that stores its files.
	destination destination
}

func (plan *filePlan) reset() {
	plan.fetch, plan.source, plan.count, plan.destination.path = 0, nil, 0, nil
}

func (plan *filePlan) bookingOn(p *path) *booking {
	for i := range plan.count {
		if plan.bookings[i].path == p {
			return &plan.bookings[i]
		}
	}
	plan.bookings[plan.count] = booking{path: p}
	plan.count++
	return &plan.bookings[plan.count-1]
}

// freeOn is a path's free space once the plan has had its share.
func (plan *filePlan) freeOn(p *path) int64 {
	var onPath, onPool int64
	for _, space := range plan.bookings[:plan.count] {
		if space.path == p {
			onPath += space.fetch + space.write
		}
		if space.path.pool == p.pool {
			onPool += space.fetch + space.write
		}
	}
	return p.freeAfter(onPath, onPool)
}

func (c *Core) keyFiles(task *Task, key *classKey) {
	key.reads, key.writes = task.Reads, task.Writes
	files := task.Reads | task.Writes
	if task.Store {
		files |= pathchoice.Partners(files)
	}
	key.locations = c.files[task.Sector.ID].only(files)
}

func (c *Core) keyDestination(task *Task, key *classKey) {
	key.miner, key.inPlace, key.store = task.Sector.ID.Miner, task.InPlace, task.Store
}

// planFiles finds a source for each file that the worker lacks, and room for each that it fetches or writes.
func (c *Core) planFiles(b *bid) bool {
	cl, w, plan := b.entry.class, b.offer.worker, &b.plan
	var largest int64
	files := cl.filesFor(w)
	for i := range files {
		f := &files[i]
		own := f.on(w)
		if own != nil && !f.read && (!own.Config.CanSeal || own.Health.Stat.Unwritable != "") {
			own = nil // no task writes there
		}
		if own != nil && !cl.store {
			continue // a file that is written again takes the old one's room
		}
		fetched := f.read && own == nil
		if fetched {
			source := slices.IndexFunc(f.holders, (*path).inReach)
			switch {
			case source < 0:
				return b.record(verdict{rule: RuleFiles, detail: "no path in reach holds the %v file", subject: f.fileType})
			case cl.inPlace:
				return b.record(verdict{rule: RuleFiles, detail: "does not hold the %v file", subject: f.fileType})
			case w.Stock && !cl.stockCanFetch(f):
				return b.record(verdict{rule: RuleFiles, detail: "a stock worker cannot fetch this cache before it is finalized"})
			}
			plan.fetch += f.bytes
			if f.bytes > largest {
				largest, plan.source = f.bytes, f.holders[source].sender
			}
		}
		var to *path
		var v verdict
		if cl.store {
			to, v = c.chooseStore(cl, f, w, plan, own)
		} else {
			to, v = c.choosePath(cl, f, w, plan, fetched)
		}
		if !v.ok() {
			return b.record(v)
		}
		if to == own {
			continue
		}
		if space := plan.bookingOn(to); fetched {
			space.fetch += f.space
		} else {
			space.write += f.space
		}
	}
	return true
}

// choosePath finds room for one file, on the path that the worker will choose too: the one of the highest rank.
func (c *Core) choosePath(cl *class, f *file, w *worker, plan *filePlan, fetched bool) (best *path, v verdict) {
	var need, mostFree int64 = 0, -1
	var bestRank pathchoice.Rank
	for _, p := range w.paths {
		if !c.mayWrite(cl, f, p, fetched) {
			continue
		}
		if space, free := cl.spaceOn(f, p), plan.freeOn(p); space > free && !w.Info.IgnoreResources {
			if free > mostFree {
				need, mostFree = space, free
			}
			c.block(w, p, p.free()+space-free)
		} else if rank := p.rankFor(cl, free); best == nil || rank.Compare(bestRank) > 0 {
			best, bestRank = p, rank
		}
	}
	switch {
	case best != nil:
		return best, verdict{}
	case mostFree >= 0:
		return nil, shortOf(RuleDisk, need, mostFree)
	}
	return nil, c.noPathVerdict(cl, f, w, fetched)
}

// spaceOn is the room that a file needs on a path. A replica that is being stored needs room for its cache too, which will follow it.
func (cl *class) spaceOn(f *file, p *path) int64 {
	if cl.store && f.fileType.Has(pathchoice.Replicas) {
		if cache := pathchoice.Partners(f.fileType); cl.reads.Has(cache) && cl.mayPut(cache, p) {
			return f.space + cache.Space(cl.kind.size, storiface.PathStorage)
		}
	}
	return f.space
}

func (c *Core) mayWrite(cl *class, f *file, p *path, fetched bool) bool {
	return c.writable(p) && cl.mayPut(f.fileType, p) && (!fetched || f.maySendTo(p))
}

func (n *needs) mayPut(fileType storiface.SectorFileType, p *path) bool {
	config := &p.Config
	unfiltered := len(config.AllowTypes)+len(config.DenyTypes)+len(config.AllowMiners)+len(config.DenyMiners) == 0
	return (n.store && config.CanStore || !n.store && config.CanSeal) && (unfiltered || config.Allows(fileType, n.miner))
}

func (f *file) maySendTo(to *path) bool {
	for _, source := range f.holders {
		if source.inReach() && (len(source.Config.AllowTo) == 0 || source.Config.SendsTo(to.Config)) {
			return true
		}
	}
	return false
}
