package placement

import (
	"fmt"
	"time"
)

// A bid is what one worker would make of one task. The filters fill it in.
type bid struct {
	entry *entry
	offer *offer
	plan  filePlan
	// transfer is how long the task's files would take, and cost how long until the task is over.
	transfer, cost time.Duration
	// Once a filter has refused: its verdict, and the table's entry for that.
	refusal   verdict
	refusedBy ruleUse
	// quicker is the offer for whose sake worthStarting refused.
	quicker *offer
}

// borrowBid returns a bid in any state. Give it back with returnBid.
func (c *Core) borrowBid() *bid {
	last := len(c.spareBids) - 1
	if last < 0 {
		return new(bid)
	}
	b := c.spareBids[last]
	c.spareBids = c.spareBids[:last]
	return b
}

func (c *Core) returnBid(b *bid) { c.spareBids = append(c.spareBids, b) }

func (b *bid) reset(e *entry, o *offer) *bid {
	b.entry, b.offer, b.transfer, b.cost, b.quicker = e, o, 0, 0, nil
	b.plan.reset()
	return b
}

// record keeps a verdict if it is a refusal, and reports whether it is a yes.
func (b *bid) record(v verdict) bool {
	if v.rule == "" {
		return true
	}
	b.refusal = v
	return false
}

// check runs the filters of one phase until one refuses.
func (c *Core) check(p phase, b *bid) bool {
	rows := filters[p]
	for i := range rows {
		if !rows[i].check(c, b) {
			b.refusedBy = rows[i].use(b.refusal.rule)
			return false
		}
	}
	return true
}

func (f *filter) use(rule Rule) ruleUse {
	for _, use := range f.rules {
		if use.rule == rule {
			return use
		}
	}
	panic(fmt.Sprintf("placement: a filter refused by the rule %q, which its row of the table does not list", rule))
}

func (c *Core) classKeyOf(e *entry) classKey {
	c.scratchKey = classKey{needs: needs{kind: e.kind}}
	for _, phase := range &filters {
		for i := range phase {
			if fill := phase[i].key; fill != nil {
				fill(c, &e.Task, &c.scratchKey)
			}
		}
	}
	return c.scratchKey
}

// checkEligible runs the filters that do not depend on the worker's load.
func (c *Core) checkEligible(b *bid) bool { return c.check(workerPhase, b) && c.check(fleetPhase, b) }

// eligible is checkEligible for a caller that does not need the bid.
func (c *Core) eligible(e *entry, o *offer) bool {
	b := c.borrowBid()
	defer c.returnBid(b)
	return c.checkEligible(b.reset(e, o))
}

// passes runs one phase for a caller that does not need the bid.
func (c *Core) passes(p phase, e *entry, o *offer) bool {
	b := c.borrowBid()
	defer c.returnBid(b)
	return c.check(p, b.reset(e, o))
}

// consider makes a worker's bid for a queued task: to start the task now, or, in
// the unassigned lane, to put it in a window.
func (c *Core) consider(e *entry, o *offer, l lane, b *bid) bool {
	if !c.checkEligible(b.reset(e, o)) {
		return false
	}
	b.transfer, b.cost = c.transferTime(&b.plan, o.worker), c.leastCost(e, o)
	switch {
	case l == unassigned:
		b.cost += b.transfer
		return c.check(windowPhase, b)
	case b.plan.fetch == 0:
		return c.check(runPhase, b)
	default:
		b.cost += c.fetchDelay(b)
		return c.check(fetchPhase, b)
	}
}

// fetchDelay is how long a task would wait for both its files and room to run.
func (c *Core) fetchDelay(b *bid) time.Duration {
	return max(b.transfer, c.openingOf(b.offer).at-c.now)
}
