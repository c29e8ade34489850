package placement

import (
	"fmt"
	"slices"

	"github.com/sealyard/sealyard/internal/decide/pathchoice"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// These put the refusals of paths into words, which only a query needs.

// An outranking is a path that lost to another worker's.
type outranking struct {
	loser, winner *path
	worker        *worker
	class         *class
}

func (o outranking) String() string {
	return fmt.Sprintf("%s ranks below %s on %s", o.loser.describeRank(o.class), o.winner.describeRank(o.class), o.worker.Info.Hostname)
}

func (p *path) describeRank(cl *class) string {
	var note string
	switch {
	case p.Health.Stat.MinerRepo:
		note = "the miner's repo, "
	case p.rankFor(cl, p.free()) != p.rank(p.free()):
		note = "short of room to seal, "
	}
	return fmt.Sprintf("path %s (%sweight %d, %s free)", p.Config.ID, note, p.Config.Weight, units.Bytes(p.free()))
}

// filterOn names the filter that keeps a file from a path, or is empty if none does.
func (cl *class) filterOn(f *file, to *path, fetched bool) string {
	var sources []storiface.PathConfig
	for _, p := range f.holders {
		if fetched && p.inReach() {
			sources = append(sources, p.Config)
		}
	}
	return pathchoice.Refusal(to.Config, f.fileType, cl.miner, sources...)
}

// A filterRefusal is the subject of a verdict that names a filter.
type filterRefusal string

func (v verdict) namesFilter() bool {
	_, names := v.subject.(filterRefusal)
	return names
}

// noPathVerdict refuses a worker on which no path may take a file.
func (c *Core) noPathVerdict(cl *class, f *file, w *worker, fetched bool) verdict {
	v := verdict{rule: RulePaths, detail: "no healthy sealing path may take the %v file", subject: f.fileType}
	if cl.store {
		v.detail = "no healthy storage path may take the %v file"
	}
	if c.deciding {
		return v
	}
	var reasons []string
	for _, p := range w.paths {
		if reason := cl.filterOn(f, p, fetched); reason != "" && p.Config.Serves(cl.pathType()) {
			reasons = append(reasons, reason)
		}
	}
	if reasons != nil {
		v.detail, v.subject = "%v", filterRefusal(pathchoice.Explain(v.refusal().Detail, reasons))
	}
	return v
}

// isBarredEverywhere reports whether the filters keep some file that a class reads from each worker that does its task.
func (cl *class) isBarredEverywhere() bool {
	return !slices.ContainsFunc(cl.kind.offers, func(o *offer) bool {
		return !slices.ContainsFunc(cl.files, func(f file) bool {
			mayTake := func(p *path) bool { return !p.attached || cl.mayPut(f.fileType, p) && f.maySendTo(p) }
			return f.read && f.on(o.worker) == nil && !slices.ContainsFunc(o.worker.paths, mayTake)
		})
	})
}

// filteredOut says why the filters let no box of the cluster store a class's files, or is empty if they let one.
func (c *Core) filteredOut(cl *class) string {
	paths := c.longTerm.all()
	if len(paths) == 0 || cl.unreachable {
		return ""
	}
	refusal := func(f *file, p *path) string {
		if slices.Contains(f.holders, p) {
			return ""
		}
		return cl.filterOn(f, p, !slices.ContainsFunc(p.workers, func(w *worker) bool { return f.on(w) != nil }))
	}
	for i := range cl.files {
		f := &cl.files[i]
		if !slices.ContainsFunc(paths, func(p *path) bool { return refusal(f, p) == "" }) {
			var reasons []string
			for _, p := range paths {
				reasons = append(reasons, refusal(f, p))
			}
			return pathchoice.Explain(fmt.Sprintf("no long-term path may take the %v file", f.fileType), reasons)
		}
	}
	takesAll := func(w *worker) bool {
		for i := range cl.files {
			if !slices.ContainsFunc(w.paths, func(p *path) bool { return p.Config.CanStore && refusal(&cl.files[i], p) == "" }) {
				return false
			}
		}
		return true
	}
	// A path without a worker may yet get one that takes them all.
	if slices.ContainsFunc(paths, func(p *path) bool { return len(p.workers) == 0 || slices.ContainsFunc(p.workers, takesAll) }) {
		return ""
	}
	var reasons []string
	for _, p := range paths {
		for i := range cl.files {
			if reason := refusal(&cl.files[i], p); reason != "" {
				reasons = append(reasons, reason)
				break
			}
		}
	}
	return pathchoice.Explain(fmt.Sprintf("no box may store all of %v, and a PoSt reads a replica and its cache on one box", cl.reads), reasons)
}
