package placement

import (
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// filesFor gives a class's files with the room that a worker will reserve for each.
func (cl *class) filesFor(w *worker) []file {
	if w.Stock {
		return cl.stockFiles
	}
	return cl.files
}

// fitToOurWorkers allows for the two ways in which our workers reserve otherwise than Lotus's: less
// for the cache of a stored sector, and a directory of its own for a task that needs scratch space.
func (cl *class) fitToOurWorkers() {
	cl.stockFiles = cl.files
	if cl.reads.Has(storiface.FTCache) && !cl.hasLayers() && cl.kind.task != storiface.TTPreCommit2 {
		cl.files = slices.Clone(cl.files)
		cache := &cl.files[slices.IndexFunc(cl.files, func(f file) bool { return f.fileType == storiface.FTCache })]
		cache.space = cache.fileType.SpaceToFetch(cl.kind.size, cl.pathType(), storiface.AcquireCopy)
	}
	if cl.writes != storiface.FTNone && cl.kind.task.Files().Scratch {
		scratch := file{fileType: storiface.FTCache, space: storiface.FTCache.Space(cl.kind.size, storiface.PathSealing)}
		cl.files = append(slices.Clip(cl.files), scratch)
	}
}

// allowsForOtherChoices guards a worker with several scratch paths. It picks each file's path itself, and tasks that
// begin together can pick in another order than the core did. So until a report has listed a task's room, a task
// after it starts only if its own paths could take both. That report comes within moments.
func (c *Core) allowsForOtherChoices(b *bid) bool {
	w, plan := b.offer.worker, &b.plan
	if len(w.paths) < 2 || b.entry.class.store || w.Info.IgnoreResources {
		return true
	}
	for _, own := range plan.bookings[:plan.count] {
		if own.path.Health.Reservations == nil {
			continue
		}
		if unlisted, free := w.unlistedBeside(own.path), plan.freeOn(own.path); unlisted > free {
			for _, p := range w.paths {
				c.block(w, p, 0)
			}
			v := shortOf(RuleDisk, unlisted, free)
			v.detail = "for the tasks that are choosing their paths there"
			return b.record(v)
		}
	}
	return true
}

// unlistedBeside is the room that a worker's present steps have booked on its other paths, and that no report lists yet.
func (w *worker) unlistedBeside(p *path) (bytes int64) {
	for _, tasks := range [...][]*entry{w.running, w.preparing} {
		for _, e := range tasks {
			for i := range e.disk {
				if b := &e.disk[i]; b.path != p && !e.Store {
					bytes += b.ofStep(e.state) - b.listed
				}
			}
		}
	}
	return bytes
}
