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
