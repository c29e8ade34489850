package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
)

// A Wait explains why a task is not running.
type Wait struct {
	// Summary is one line for people. It is empty for a task that runs.
	Summary string
	// NeverFits is set if no known worker could run the task, even when idle.
	NeverFits bool
	// ExpectedStart is an estimate from the speeds seen so far, or zero if there is none.
	ExpectedStart time.Time
	// Workers has each worker that refuses the task, and Groups sums them up, largest first.
	Workers []WorkerRefusal
	Groups  []RefusalGroup
}

// A WorkerRefusal is one worker's part in a Wait.
type WorkerRefusal struct {
	Worker  string
	Refusal Refusal
}

// A RefusalGroup counts the workers that refuse a task by one rule.
type RefusalGroup struct {
	Count int
	// Example is the one that comes closest to taking it.
	Example WorkerRefusal
}

// A Reason is the short form of a Wait.
type Reason struct {
	Summary   string
	NeverFits bool
	// Rule is that of the worker which Summary quotes.
	Rule Rule
}

// Why answers with the same rules that Decide uses.
func (c *Core) Why(id uuid.UUID) Wait {
	e := c.tasks[id]
	if e == nil || e.state == running {
		return Wait{}
	}
	reason := c.reason(e, fitCache{})
	wait := Wait{Summary: reason.Summary, NeverFits: reason.NeverFits}
	if start := c.expectedStart(e); start < never {
		wait.ExpectedStart = c.epoch.Add(start)
	}
	for _, w := range c.workers {
		if e.class != nil || e.state == prepared && e.worker == w {
			v, _ := c.refusalOn(e, w.offerFor(e))
			wait.Workers = append(wait.Workers, WorkerRefusal{w.Info.Hostname, v.refusal()})
		}
	}
	wait.Groups = groupRefusals(wait.Workers)
	return wait
}

// refusalOn is why a task that waits does not start on one worker.
func (c *Core) refusalOn(e *entry, o *offer) (verdict, quote) {
	b := c.borrowBid()
	defer c.returnBid(b)
	var passed bool
	if e.state == prepared {
		passed = c.check(runPhase, b.reset(e, o))
	} else {
		passed = c.consider(e, o, movable, b) && (e != e.class.first(movable) || c.check(winnerPhase, b))
	}
	if passed {
		return verdict{rule: RuleSooner, detail: "the tasks ahead of it are expected to finish sooner elsewhere"}, quoteLast
	}
	return b.refusal, b.refusedBy.quote
}

func groupRefusals(refusals []WorkerRefusal) (groups []RefusalGroup) {
	for _, r := range refusals {
		at := slices.IndexFunc(groups, func(g RefusalGroup) bool {
			example := g.Example.Refusal
			return example.Rule == r.Refusal.Rule && (example.Detail == notEnabled) == (r.Refusal.Detail == notEnabled)
		})
		if at < 0 {
			at, groups = len(groups), append(groups, RefusalGroup{Example: r})
		}
		g := &groups[at]
		g.Count++
		if r.Refusal.Need-r.Refusal.Free < g.Example.Refusal.Need-g.Example.Refusal.Free {
			g.Example = r
		}
	}
	slices.SortStableFunc(groups, func(a, b RefusalGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

// Reasons gives the one-line reason of each of these tasks, in their order.
func (c *Core) Reasons(ids []uuid.UUID) []Reason {
	reasons, known, fits := make([]Reason, len(ids)), map[*class]Reason{}, fitCache{}
	for i, id := range ids {
		e := c.tasks[id]
		switch {
		case e == nil || e.state == running:
		case e.class == nil:
			reasons[i] = c.reason(e, fits)
		default:
			if _, ok := known[e.class]; !ok {
				known[e.class] = c.reason(e.class.first(movable), fits)
			}
			reasons[i] = known[e.class]
		}
	}
	return reasons
}

// reason quotes one worker that does the task, and counts the rest. It asks only
// a few: those that could store or that hold the files, and then the first by name.
func (c *Core) reason(e *entry, fits fitCache) Reason {
	c.turnCount++
	name, offers := e.Type.Short(), e.kind.offers
	var toAsk []*offer
	switch {
	case e.state == preparing:
		return Reason{Summary: fmt.Sprintf("%s is fetching its files to %s", name, e.worker.Info.Hostname)}
	case e.state == prepared:
		offers = []*offer{e.worker.offerFor(e)}
	case len(offers) == 0:
		return Reason{Summary: fmt.Sprintf("no attached worker has %s enabled", name), NeverFits: true, Rule: RuleTask}
	default:
		if e.Store {
			if why := c.filteredOut(e.class); why != "" {
				return Reason{Summary: fmt.Sprintf("%s waits: %s", name, Refusal{Rule: RulePaths, Detail: why}), NeverFits: true, Rule: RulePaths}
			}
			toAsk = c.storingOffers(e)
		}
		for o := range e.class.localOffers() {
			toAsk = append(toAsk, o)
			break
		}
	}

	var quoted *worker
	var v verdict
	for _, o := range append(toAsk, offers[:min(len(offers), lookahead)]...) {
		next, quote := c.refusalOn(e, o)
		if quoted == nil || quote == quoteFirst || next.namesFilter() && !v.namesFilter() && !e.Store {
			quoted, v = o.worker, next
		}
		if quote == quoteFirst {
			break
		}
	}
	reason := Reason{Summary: fmt.Sprintf("%s waits: %s: %s", name, quoted.Info.Hostname, v.refusal()), Rule: v.rule}
	if len(offers) > 1 {
		reason.Summary += fmt.Sprintf(" (and %d more)", len(offers)-1)
	}
	reason.NeverFits = e.class != nil && (!fits.anyWorker(e.class) || v.namesFilter() && e.class.isBarredEverywhere())
	return reason
}

// storingOffers gives the first few workers that have a long-term path, those of the best paths first.
func (c *Core) storingOffers(e *entry) (offers []*offer) {
	paths := c.longTerm.all()
	slices.SortStableFunc(paths, func(a, b *path) int { return b.rankFor(e.class, b.free()).Compare(a.rankFor(e.class, a.free())) })
	for _, p := range paths {
		suits := slices.ContainsFunc(e.class.files, func(f file) bool { return e.class.mayPut(f.fileType, p) })
		if suits && p.sender != nil && len(offers) < lookahead {
			offers = append(offers, p.sender.offerFor(e))
		}
	}
	return offers
}

// A fitCache lasts for one query.
type fitCache map[needs]bool

// anyWorker reports whether some worker's hardware and paths could ever take a class.
func (known fitCache) anyWorker(cl *class) bool {
	fits, ok := known[cl.needs]
	if !ok {
		fits = slices.ContainsFunc(cl.kind.offers, func(o *offer) bool {
			return o.worker.idle.admitGiven(o, 0).ok() && cl.couldWriteOn(o.worker) && (!cl.ticketed || !o.worker.Slowness.Barred)
		})
		known[cl.needs] = fits
	}
	return fits
}

func (cl *class) couldWriteOn(w *worker) bool {
	var need, capacity int64
	for _, p := range w.paths {
		if !p.attached {
			return true // nothing is known of it yet
		}
		capacity += p.capacity()
	}
	for _, f := range cl.filesFor(w) {
		if f.read && !cl.store {
			continue
		}
		need += f.space
		if !slices.ContainsFunc(w.paths, func(p *path) bool {
			return cl.mayPut(f.fileType, p) && (p.capacity() >= f.space || !p.readable() || w.Info.IgnoreResources)
		}) {
			return false
		}
	}
	return need <= capacity || capacity == 0 || w.Info.IgnoreResources
}
