//go:build ffi

package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
)

type faultKind int

// Faults at one step strike in this order: those that the attempt should survive come first.
const (
	killMiner faultKind = iota
	killWorker
	cutLink
	partition // a cut that outlasts the worker timeout
	killChild
	fillDisk
)

var faultNames = []string{"miner killed", "worker killed", "link cut", "partition", "child killed", "disk full"}

// A chaosStep is a task's short name, or one of the two transfers.
type chaosStep string

const (
	stepFetch chaosStep = "fetch" // of PC1's files, for PC2
	stepMove  chaosStep = "move"  // to long-term storage
)

var (
	earlySteps = []chaosStep{"AP", "PC1", stepFetch, "PC2"}
	lateSteps  = []chaosStep{"C1", "C2", "FIN", stepMove}
)

func (s chaosStep) isTransfer() bool { return s == stepFetch || s == stepMove }

type fault struct {
	kind faultKind
	// after is how long a task computes before the fault strikes.
	after time.Duration
	lasts time.Duration
	// outlasts lets the task end while the fault is in force.
	outlasts bool
	// atSource picks the end of a transfer.
	atSource bool
}

type target struct {
	sector abi.SectorNumber
	step   chaosStep
}

// A faultPlan says which faults await each sector at each step. A seed fixes it,
// whatever the order in which the sectors then get there.
type faultPlan struct {
	random *rand.Rand

	mu      sync.Mutex
	pending map[target][]fault
	struck  map[chaosStep]map[faultKind]int
}

// newFaultPlan has every kind of fault strike each late step, and spreads the rest over the early ones.
func newFaultPlan(run chaosRun, seed uint64, kinds []faultKind) *faultPlan {
	p := &faultPlan{random: rand.New(rand.NewPCG(seed, 0)), pending: map[target][]fault{}, struck: map[chaosStep]map[faultKind]int{}}
	for _, step := range lateSteps {
		for _, kind := range kinds {
			if run.sealed > 0 && kind != partition {
				p.add(run.sealed, step, kind)
			}
		}
	}
	for added, try := 0, 0; added < run.earlyFaults; try++ {
		// Partitions are slow, so there are few.
		kind := kinds[try%len(kinds)]
		if (kind != partition || try/len(kinds)%4 == 0) && p.add(run.sectors, earlySteps[p.random.IntN(len(earlySteps))], kind) {
			added++
		}
	}
	return p
}

// add gives a fault to one of the first sectors, unless it does not fit there.
func (p *faultPlan) add(sectors int, step chaosStep, kind faultKind) bool {
	at := target{abi.SectorNumber(1 + p.random.IntN(sectors)), step}
	faults := p.pending[at]
	switch {
	case kind == killChild && step.isTransfer(), slices.ContainsFunc(faults, func(f fault) bool { return f.kind == kind }):
		return false
	case step == stepFetch && len(faults) > 0: // it may survive the first, and not come again
		return false
	}
	between := func(least, most time.Duration) time.Duration {
		return least + time.Duration(p.random.Int64N(int64(most-least)))
	}
	f := fault{kind: kind, lasts: between(100*time.Millisecond, time.Second), outlasts: p.random.IntN(2) == 0, atSource: p.random.IntN(2) == 0}
	if kind != fillDisk && !step.isTransfer() && p.random.IntN(3) > 0 {
		f.after = between(0, 500*time.Millisecond)
	}
	p.pending[at] = slices.SortedFunc(slices.Values(append(faults, f)), func(a, b fault) int { return int(a.kind - b.kind) })
	return true
}

// next is the fault that is due, and whether it is the last one there.
func (p *faultPlan) next(at target) (f fault, last, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if faults := p.pending[at]; len(faults) > 0 {
		return faults[0], len(faults) == 1, true
	}
	return f, false, false
}

// take counts a fault as struck, unless another attempt has just had it.
func (p *faultPlan) take(at target, f fault) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending[at]) == 0 || p.pending[at][0] != f {
		return false
	}
	if p.pending[at] = p.pending[at][1:]; len(p.pending[at]) == 0 {
		delete(p.pending, at)
	}
	if p.struck[at.step] == nil {
		p.struck[at.step] = map[faultKind]int{}
	}
	p.struck[at.step][f.kind]++
	return true
}

// missed lists the faults that never struck.
func (p *faultPlan) missed() (list []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for at, faults := range p.pending {
		for _, f := range faults {
			list = append(list, fmt.Sprintf("%s at %s of sector %d", faultNames[f.kind], at.step, at.sector))
		}
	}
	return list
}

// String is a table of the faults that struck.
func (p *faultPlan) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	steps, total := slices.Concat(earlySteps, lateSteps), 0
	for _, step := range steps {
		_, _ = fmt.Fprint(table, "\t", step)
	}
	for kind, name := range faultNames {
		_, _ = fmt.Fprint(table, "\t\n", name)
		for _, step := range steps {
			total += p.struck[step][faultKind(kind)]
			_, _ = fmt.Fprint(table, "\t", p.struck[step][faultKind(kind)])
		}
	}
	_, _ = fmt.Fprint(table, "\t\n")
	_ = table.Flush()
	return fmt.Sprintf("%d faults struck:\n%s", total, &text)
}
