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

// Backlog groups the tasks that wait: first those whose place is not final, in queue order,
// and then those that have fetched their files and wait for room on that worker.
func (c *Core) Backlog() []Backlog {
	b, fits := backlogBuilder{core: c}, fitCache{}
	for _, cl := range slices.SortedFunc(maps.Values(c.classes), classOrder[movable].compare) {
		reason := c.reason(cl.first(movable), fits)
		b.add(reason, cl.lanes[movable].items...)
	}
	for _, w := range c.workers {
		for _, e := range w.preparing {
			if e.state == prepared && e.cancelled == nil {
				b.add(c.reason(e, fits), e)
			}
		}
	}
	for at, entries := range b.firsts {
		for _, e := range entries {
			b.groups[at].Sectors = append(b.groups[at].Sectors, e.Sector.ID.Number)
		}
	}
	return b.groups
}

type backlogBuilder struct {
	core   *Core
	groups []Backlog
	// firsts has the first tasks of each group.
	firsts [][]*entry
}

// add counts some tasks of one type that wait for one reason.
func (b *backlogBuilder) add(reason Reason, entries ...*entry) {
	task, oldest := entries[0].Type, b.core.now
	at := slices.IndexFunc(b.groups, func(g Backlog) bool {
		return g.Type == task && g.Rule == reason.Rule && g.NeverFits == reason.NeverFits
	})
	if at < 0 {
		at, b.firsts = len(b.groups), append(b.firsts, nil)
		b.groups = append(b.groups, Backlog{
			Type: task, Rule: reason.Rule, Summary: reason.Summary, NeverFits: reason.NeverFits, Since: b.core.epoch.Add(oldest),
		})
	}
	for _, e := range entries {
		oldest = min(oldest, e.since)
		if firsts := b.firsts[at]; len(firsts) < backlogSectors || compareEntries(e, firsts[backlogSectors-1]) < 0 {
			b.firsts[at] = inserted(firsts[:min(len(firsts), backlogSectors-1)], e, compareEntries)
		}
	}
	g := &b.groups[at]
	g.Count += len(entries)
	if since := b.core.epoch.Add(oldest); since.Before(g.Since) {
		g.Since = since
	}
}
