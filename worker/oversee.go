package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/slots"
	"github.com/sealyard/sealyard/storiface"
)

const (
	statusInterval = 500 * time.Millisecond
	// A thread can change its affinity at any time, so one look is not enough.
	affinityInterval = 10 * time.Second
)

// An overseer follows one child: what it waits for, and what becomes of its GPUs and cores.
type overseer struct {
	*worker
	request child.Request
	lease   *slots.Lease
	// show changes what the miner sees of the task. It is nil for a PoSt, which is no call.
	show func(change func(*storiface.LiveCall))

	watch  child.Watch
	status child.Status
	// fallback, unless empty, says that the CPU has done the GPU's work.
	fallback string
}

// follow returns when the child is done, or must end: because ctx has, or a GPU is lost or has failed it.
func (o *overseer) follow(ctx context.Context, group func() int, done <-chan struct{}) {
	var affinities <-chan time.Time
	if len(o.lease.CPUs) > 0 {
		affinities = time.Tick(affinityInterval)
	}
	for statuses := time.Tick(statusInterval); !o.failedByFallback(); {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-o.lease.Lost():
			return
		case <-statuses:
			o.look()
		case <-affinities:
			if o.reportForeignCPU(group()) {
				affinities = nil
			}
		}
	}
}

func (o *overseer) failedByFallback() bool { return o.fallback != "" && o.config.RequireGPU }

// look passes on whatever is new in the child's status.
func (o *overseer) look() {
	before := o.status
	o.status = o.watch.Look()
	if o.status == before {
		return
	}
	if o.status.Fallback != before.Fallback && len(o.lease.GPUs) > 0 {
		o.fallback = fmt.Sprintf("it was given %s but fell back to the CPU: %s", o.cardNames(), o.status.Fallback)
		o.box.cpuFallbacks.Add(1)
		o.box.noteIncident(describe(o.request) + ": " + o.fallback)
	}
	if o.show != nil {
		o.show(func(call *storiface.LiveCall) {
			call.Waiting, call.Warning, call.Progress = o.status.Waiting, cmp.Or(o.fallback, o.status.Labelling.Warning), o.status.Labelling.Progress
		})
		before.Labelling = o.status.Labelling // which can wait for the next heartbeat
		if o.status != before {
			o.miner.nudge()
		}
	}
}

func (o *overseer) cardNames() string { return strings.Join(o.lease.Held().GPUs, " and ") }

// reportForeignCPU warns of a thread that is pinned to another task's CPU.
func (o *overseer) reportForeignCPU(group int) bool {
	if group == 0 {
		return false
	}
	threads, _ := hardware.GroupAffinity(group) // the child may just have ended
	cpu, found := foreignCPU(threads, child.Cores{Own: o.lease.CPUs, Box: o.box.slots.CPUs()})
	if found {
		o.box.noteIncident(fmt.Sprintf("%s was given CPUs %v, but has a thread on CPU %d", describe(o.request), o.lease.CPUs, cpu))
	}
	return found
}

func foreignCPU(threads map[int][]int, cores child.Cores) (int, bool) {
	for _, cpus := range threads {
		if slices.Equal(cpus, cores.Box) {
			continue // it is not pinned
		}
		for _, cpu := range cpus {
			if !slices.Contains(cores.Own, cpu) {
				return cpu, true
			}
		}
	}
	return 0, false
}

// assignBlame notes what the task's end says of its cards, and marks a failure as temporary if the sector is not at fault.
func (o *overseer) assignBlame(ctx context.Context, result child.Result, err error) (child.Result, error) {
	o.look()
	for _, warning := range result.Warnings {
		o.box.noteIncident(describe(o.request) + ": " + warning)
	}
	if warning := o.status.Labelling.Warning; warning != "" {
		o.box.noteIncident(describe(o.request) + ": " + warning) // under a lotus-miner, this is where it shows
	}
	task, cards := work{o.request.Sector.ID, o.request.Task}, o.lease.Held().GPUs
	if len(cards) > 0 {
		defer o.box.applySuspicions()
	}
	switch {
	case o.failedByFallback():
		o.box.suspects.noteFailure(task, cards, false)
		return child.Result{}, fmt.Errorf("%s: --require-gpu is set, and %s", o.request.Task.Short(), o.fallback)
	case err == nil && o.fallback == "":
		o.box.suspects.noteSuccess(task, cards)
	case err == nil:
		o.box.suspects.noteFallback(cards)
	case o.lease.Err() != nil:
		err = temporary(o.lease.Err())
	case ctx.Err() != nil || errors.Is(err, child.ErrInterrupted):
		if task.task.IsPoSt() { // A card that hangs shows only as a PoSt that its miner gives up.
			o.box.suspects.noteFailure(task, cards, false)
		}
	case o.status.Yielded:
		// Upstream's library computes an interrupted FFT twice. Ours is mended, but an executor or FETCH=1 may bring theirs.
		o.box.suspects.noteFailure(task, cards, true)
		err = temporary(fmt.Errorf("it is repeated, because it failed after a PoSt had interrupted it: %w", err))
	default:
		o.box.suspects.noteFailure(task, cards, journal.IsNoSpace(err) || child.Damaged(err) != storiface.FTNone)
	}
	return result, err
}

func describe(request child.Request) string {
	if request.Task.IsPoSt() {
		return request.Task.Short()
	}
	return fmt.Sprintf("%s of sector %d", request.Task.Short(), request.Sector.ID.Number)
}
