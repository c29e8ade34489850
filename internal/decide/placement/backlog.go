package placement

import (
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/storiface"
)

// A Backlog is the tasks of one type that wait by one rule.
type Backlog struct {
	Type storiface.TaskType
	Rule Rule
	// Summary is that of the first in the queue.
	Summary   string
	NeverFits bool
	Count     int
	// Since is when the oldest began to wait, and Sectors are those of the first ten.
	Since   time.Time
	Sectors []abi.SectorNumber
}

const backlogSectors = 10

// Backlog groups the tasks whose place is not final, in queue order.
func (c *Core) Backlog() []Backlog {
	var groups []Backlog
	var firsts [][]*entry
	fits := fitCache{}
	for _, cl := range slices.SortedFunc(maps.Values(c.classes), classOrder[movable].compare) {
		reason := c.reason(cl.first(movable), fits)
		at := slices.IndexFunc(groups, func(g Backlog) bool {
			return g.Type == cl.kind.task && g.Rule == reason.Rule && g.NeverFits == reason.NeverFits
		})
		if at < 0 {
			at, firsts = len(groups), append(firsts, nil)
			groups = append(groups, Backlog{
				Type: cl.kind.task, Rule: reason.Rule, Summary: reason.Summary, NeverFits: reason.NeverFits, Since: c.epoch.Add(c.now),
			})
		}
		g, oldest := &groups[at], c.now
		for _, e := range cl.lanes[movable].items {
			oldest = min(oldest, e.since)
			firsts[at] = inserted(firsts[at], e, compareEntries)
			firsts[at] = firsts[at][:min(len(firsts[at]), backlogSectors)]
		}
		g.Count += cl.lanes[movable].Len()
		if c.epoch.Add(oldest).Before(g.Since) {
			g.Since = c.epoch.Add(oldest)
		}
	}
	for at, entries := range firsts {
		for _, e := range entries {
			groups[at].Sectors = append(groups[at].Sectors, e.Sector.ID.Number)
		}
	}
	return groups
}
