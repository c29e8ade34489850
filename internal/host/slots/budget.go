package slots

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A Budget holds one worker's tasks to its memory and to their MaxConcurrent. A miner applies
// the same rules, but only to the tasks that it knows of, and a lotus-miner forgets them when it
// restarts. So a task that waits here waits for those, and since they end, a smaller one may pass it.
//
// It is safe for concurrent use.
type Budget struct {
	mu       sync.Mutex
	memory   Memory
	admitted []*Admission
	queue    []*Admission
}

// Memory is what a worker has for its tasks, in bytes.
type Memory struct{ Physical, Swap uint64 }

// An Admission is one task's part of a Budget.
type Admission struct {
	budget *Budget
	task   storiface.TaskType
	need   storiface.Resources
	// decided is closed once the task has left the queue, and err is then set if it can never fit.
	decided chan struct{}
	err     error
}

// SetMemory replaces the amounts. Waiting tasks that can no longer fit fail.
func (b *Budget) SetMemory(memory Memory) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.memory = memory
	b.dispatch()
}

// Admit waits until a task fits beside those that were admitted, or ctx ends. If it
// must wait, it tells waiting why. The caller must release the admission.
func (b *Budget) Admit(ctx context.Context, task storiface.TaskType, need storiface.Resources, waiting func(reason string)) (*Admission, error) {
	a := &Admission{budget: b, task: task, need: need, decided: make(chan struct{})}
	if reason := b.enqueue(a); reason != "" {
		waiting(reason)
	}
	select {
	case <-a.decided:
		if a.err != nil {
			return nil, a.err
		}
		return a, nil
	case <-ctx.Done():
		a.Release()
		return nil, context.Cause(ctx)
	}
}

// Adopt counts a task that is running already, whether it fits or not.
func (b *Budget) Adopt(task storiface.TaskType, need storiface.Resources) *Admission {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &Admission{budget: b, task: task, need: need}
	b.admitted = append(b.admitted, a)
	return a
}

// Release makes room for other tasks. Call it once the child has ended; further calls do nothing.
func (a *Admission) Release() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	same := func(other *Admission) bool { return other == a }
	b.admitted, b.queue = slices.DeleteFunc(b.admitted, same), slices.DeleteFunc(b.queue, same)
	b.dispatch()
}

// enqueue returns the reason to wait, if there is one.
func (b *Budget) enqueue(a *Admission) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = append(b.queue, a)
	if b.dispatch(); !slices.Contains(b.queue, a) {
		return ""
	}
	return "waiting for " + b.lacking(a, b.admitted)
}

// dispatch admits whatever fits now, in order of arrival. The caller holds the mutex.
func (b *Budget) dispatch() {
	var left []*Admission
	for _, a := range b.queue {
		switch alone := b.lacking(a, nil); {
		case alone != "":
			a.err = fmt.Errorf("%w: it needs %s, and there are %s with %s of swap",
				ErrCannotFit, alone, units.Bytes(b.memory.Physical), units.Bytes(b.memory.Swap))
		case b.lacking(a, b.admitted) == "":
			b.admitted = append(b.admitted, a)
		default:
			left = append(left, a)
			continue
		}
		close(a.decided)
	}
	b.queue = left
}

// lacking names what a task lacks beside others, and is empty if it fits. Base memory counts
// once, since tasks share it: beside two tasks of 56 GiB, one of 30 GiB with a base of 1 takes 143.
func (b *Budget) lacking(a *Admission, others []*Admission) string {
	physical, virtual := a.need.MinMemory+a.need.BaseMinMemory, a.need.MaxMemory+a.need.BaseMinMemory
	var usedPhysical, usedVirtual uint64
	running := 0
	for _, other := range others {
		usedPhysical += other.need.MinMemory
		usedVirtual += other.need.MaxMemory
		if other.task == a.task {
			running++
		}
	}
	switch limit := a.need.MaxConcurrent; {
	case limit > 0 && running >= limit:
		return fmt.Sprintf("a turn under %s_MAX_CONCURRENT=%d", a.task.Short(), limit)
	case usedPhysical+physical > b.memory.Physical:
		return units.Bytes(physical) + " of memory"
	case usedVirtual+virtual > b.memory.Physical+b.memory.Swap:
		return units.Bytes(virtual) + " of memory and swap"
	}
	return ""
}
