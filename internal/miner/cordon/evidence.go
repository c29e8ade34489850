package cordon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/strikes"
	"github.com/sealyard/sealyard/storiface"
)

// An Attempt is a try at a task that is done, or has failed through what may be its worker's fault.
type Attempt struct {
	Sector abi.SectorNumber
	Task   storiface.TaskType
	Worker string
	// GPUs are those that it ran on, where that is known.
	GPUs   []string
	Failed bool
	// Spoiled, with Failed, is for an attempt that was done, and whose output has since turned out damaged.
	Spoiled bool
}

// A suspect is one GPU of a worker, or else one of its tasks.
type suspect struct {
	worker, gpu string
	task        storiface.TaskType
	// badOutput suspects the task of ending well and leaving damage. A success does not clear that.
	badOutput bool
}

func (a Attempt) suspects() []suspect {
	if len(a.GPUs) == 0 || a.Spoiled {
		return []suspect{{worker: a.Worker, task: a.Task, badOutput: a.Spoiled}}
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

func (s suspect) is(aside api.SetAside) bool {
	return aside.GPU == s.gpu && aside.Task == s.task && !isForTickets(aside)
}

type work struct {
	sector abi.SectorNumber
	task   storiface.TaskType
}

// weighSuccess returns the suspects that a done attempt makes strike out. The caller holds the mutex.
func (b *Book) weighSuccess(a Attempt) (struckOut []suspect) {
	done, cleared := work{a.Sector, a.Task}, a.cleared()
	for _, s := range b.tally.FailedOn(done) {
		// No success clears these strikes, so they lapse instead.
		if s.badOutput && time.Since(b.tally.Of(s).Last) > strikes.Memory {
			b.tally.Clear(s)
		}
	}
	struckOut = b.tally.NoteSuccess(time.Now(), done, func(s suspect) bool {
		// Without a GPU to tell them apart, any part of the same worker may have done it.
		return slices.Contains(cleared, s) || s.worker == a.Worker && (len(a.GPUs) == 0 || s.badOutput)
	})
	b.tally.Clear(cleared...)
	return struckOut
}

// Note weighs an attempt that has ended. A worker or GPU that completes a task is put back at once,
// unless its outputs keep turning out damaged. The last worker that can do a task is never set aside.
func (b *Book) Note(ctx context.Context, a Attempt) {
	b.mu.Lock()
	if a.Failed {
		b.tally.NoteFailure(time.Now(), work{a.Sector, a.Task}, a.suspects(), false)
		b.mu.Unlock()
		return
	}
	struckOut := b.weighSuccess(a)
	leavesDamage := b.tally.Of(suspect{worker: a.Worker, task: a.Task, badOutput: true}).Count >= strikes.Limit
	b.mu.Unlock()

	for _, s := range a.cleared() {
		if !leavesDamage && slices.ContainsFunc(b.Of(a.Worker).SetAside, s.is) {
			b.replaceAside(ctx, s.worker, s.is)
		}
	}
	for _, s := range struckOut {
		reason := fmt.Sprintf("%d tasks in a row failed there and were then done elsewhere, last the %s of sector %d", strikes.Limit, a.Task.Short(), a.Sector)
		if s.badOutput {
			reason = fmt.Sprintf("what it made of %d sectors turned out damaged, last the %s of sector %d", strikes.Limit, a.Task.Short(), a.Sector)
		}
		log.Warnw("set aside", "worker", s.worker, "gpu", s.gpu, "reason", reason, "for", strikes.AsideFor)
		b.replaceAside(ctx, s.worker, s.is, api.SetAside{Task: s.task, GPU: s.gpu, Reason: reason, Until: time.Now().Add(strikes.AsideFor)})
	}
}

// replaceAside replaces those of a worker's entries that match. Without a new entry, it puts back what they set aside.
func (b *Book) replaceAside(ctx context.Context, worker string, matches func(api.SetAside) bool, aside ...api.SetAside) {
	err := b.change(ctx, worker, func(standing *api.Standing) {
		standing.SetAside = append(slices.DeleteFunc(standing.SetAside, matches), aside...)
	})
	if err != nil {
		log.Errorw("standing not stored: it is weighed again after the next attempt", "worker", worker, "error", err)
	}
}
