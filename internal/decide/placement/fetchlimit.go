package placement

import "github.com/sealyard/sealyard/storiface"

// keepsFetchLimit holds a worker to its GET_MAX_CONCURRENT. As in Lotus, the fetches that prepare
// a task count together with the GETs that store a sector. A task that has its files and waits
// for room holds no turn, so every turn ends by itself and the limit cannot cause a deadlock.
func (c *Core) keepsFetchLimit(b *bid) bool {
	w, limit := b.offer.worker, b.offer.fetchLimit
	if limit == 0 || b.plan.fetch == 0 && b.entry.Type != storiface.TTFetch {
		return true
	}
	moving := len(w.fetches)
	for _, e := range w.running {
		if e.Type == storiface.TTFetch {
			moving++
		}
	}
	if moving < limit {
		return true
	}
	return b.record(verdict{rule: RuleConcurrency, need: 1, detail: "its files wait for a turn under GET_MAX_CONCURRENT=%v", subject: limit})
}
