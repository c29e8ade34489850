package cordon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// maxStrikes is how many sectors in a row a suspect may fail that others then complete.
	maxStrikes = 3
	// asideFor lets a box that has been mended come back without an operator. One
	// more strike then sets it aside again.
	asideFor = time.Hour
	// A failure that nobody has made good in this time says nothing about its worker.
	suspicionLimit = 48 * time.Hour
)

// An Attempt is one that is done, or has failed through what may be its worker's fault.
type Attempt struct {
	Sector abi.SectorNumber
	Task   storiface.TaskType
	Worker string
	// GPUs are those that it ran on, where that is known.
	GPUs   []string
	Failed bool
	// Spoiled, with Failed, is for one that was done, and whose output has since turned out damaged.
	Spoiled bool
}

// A suspect is one GPU of a worker, or else one of its tasks.
type suspect struct {
	worker, gpu string
	task        storiface.TaskType
	// spoils is for a task that ends well and leaves damage, so that its ending well clears nothing.
	spoils bool
}

func (a Attempt) suspects() []suspect {
	if len(a.GPUs) == 0 || a.Spoiled {
		return []suspect{{worker: a.Worker, task: a.Task, spoils: a.Spoiled}}
	}
	var all []suspect
	for _, gpu := range a.GPUs {
		all = append(all, suspect{worker: a.Worker, gpu: gpu})
	}
	return all
}

// cleared lists the suspects that a done attempt shows to work.
func (a Attempt) cleared() []suspect {
	return append(a.suspects(), suspect{worker: a.Worker, task: a.Task})
}

func (s suspect) is(aside api.SetAside) bool { return aside.GPU == s.gpu && aside.Task == s.task }

type work struct {
	sector abi.SectorNumber
	task   storiface.TaskType
}

// evidence tells a bad box from a bad sector: a failure counts against its
// suspect only once the same work has been done elsewhere.
type evidence struct {
	failed  map[work]map[suspect]time.Time
	strikes map[suspect]int
	// struckAt is when each suspect had its latest strike.
	struckAt map[suspect]time.Time
}

func newEvidence() evidence {
	return evidence{failed: map[work]map[suspect]time.Time{}, strikes: map[suspect]int{}, struckAt: map[suspect]time.Time{}}
}

func (e evidence) noteFailure(a Attempt) {
	maps.DeleteFunc(e.failed, func(_ work, suspects map[suspect]time.Time) bool {
		maps.DeleteFunc(suspects, func(_ suspect, at time.Time) bool { return time.Since(at) > suspicionLimit })
		return len(suspects) == 0
	})
	key := work{a.Sector, a.Task}
	if e.failed[key] == nil {
		e.failed[key] = map[suspect]time.Time{}
	}
	for _, s := range a.suspects() {
		e.failed[key][s] = time.Now()
	}
}

// noteSuccess returns the suspects that have now struck out.
func (e evidence) noteSuccess(a Attempt) (out []suspect) {
	key, cleared := work{a.Sector, a.Task}, a.cleared()
	for s := range e.failed[key] {
		mayBeTheSame := slices.Contains(cleared, s) || s.worker == a.Worker && (len(a.GPUs) == 0 || s.spoils)
		if mayBeTheSame {
			continue
		}
		if s.spoils && time.Since(e.struckAt[s]) > suspicionLimit {
			delete(e.strikes, s)
		}
		e.struckAt[s] = time.Now()
		if e.strikes[s]++; e.strikes[s] >= maxStrikes {
			out = append(out, s)
		}
	}
	delete(e.failed, key)
	for _, s := range cleared {
		delete(e.strikes, s)
	}
	return out
}

func (e evidence) pardon(worker string) {
	maps.DeleteFunc(e.strikes, func(s suspect, _ int) bool { return s.worker == worker })
	for _, suspects := range e.failed {
		maps.DeleteFunc(suspects, func(s suspect, _ time.Time) bool { return s.worker == worker })
	}
}

// Note weighs an attempt that has ended. What completes a task is put back at once,
// unless it spoils what it completes. The last worker that can do a task is never set aside.
func (b *Book) Note(ctx context.Context, a Attempt) {
	b.mu.Lock()
	if a.Failed {
		b.evidence.noteFailure(a)
		b.mu.Unlock()
		return
	}
	out := b.evidence.noteSuccess(a)
	spoils := b.evidence.strikes[suspect{worker: a.Worker, task: a.Task, spoils: true}] >= maxStrikes
	b.mu.Unlock()

	for _, s := range a.cleared() {
		if !spoils && slices.ContainsFunc(b.Of(a.Worker).SetAside, s.is) {
			b.rule(ctx, s)
		}
	}
	for _, s := range out {
		reason := fmt.Sprintf("%d tasks in a row failed there and were then done elsewhere, last the %s of sector %d", maxStrikes, a.Task.Short(), a.Sector)
		if s.spoils {
			reason = fmt.Sprintf("what it made of %d sectors turned out damaged, last the %s of sector %d", maxStrikes, a.Task.Short(), a.Sector)
		}
		log.Warnw("set aside", "worker", s.worker, "gpu", s.gpu, "reason", reason, "for", asideFor)
		b.rule(ctx, s, api.SetAside{Task: s.task, GPU: s.gpu, Reason: reason, Until: time.Now().Add(asideFor)})
	}
}

// rule replaces what stands against a suspect.
func (b *Book) rule(ctx context.Context, s suspect, aside ...api.SetAside) {
	err := b.change(ctx, s.worker, func(standing *api.Standing) {
		standing.SetAside = append(slices.DeleteFunc(standing.SetAside, s.is), aside...)
	})
	if err != nil {
		log.Errorw("standing not stored: it is weighed again after the next attempt", "worker", s.worker, "error", err)
	}
}
