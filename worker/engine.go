package worker

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/storiface"
)

// maxRestarts keeps a task that is always killed, as for lack of memory, from running for ever.
const maxRestarts = 3

// useEngine puts the native engine's needs in the resource table, if it is chosen.
func useEngine(config Config, overrides storiface.Overrides) error {
	if config.NativePasses == 0 {
		return nil
	}
	if err := sdr.CheckPasses(config.NativePasses); err != nil {
		return err
	}
	if !sdr.Accelerated() {
		log.Warn("this CPU lacks x86's SHA extensions, so the native engine hashes with its slower, portable kernel")
	}
	sdr.SetResources(overrides, config.NativePasses)
	return nil
}

// passesFor is zero unless the native engine does a task's labelling.
func (w *worker) passesFor(request child.Request) int {
	if !request.Task.Traits().RunsSDR || !sdr.Covers(request.Sector.ProofType) {
		return 0
	}
	return w.config.NativePasses
}

// labellingThreads is how many of a task's threads are busy all the time.
func (w *worker) labellingThreads(request child.Request) int {
	if request.Passes > 0 {
		return 1
	}
	return w.flavour.LabellingThreads()
}

// A restart is what a checkpoint needs to run a killed task of the native engine again.
type restart struct {
	Request child.Request
	// Count is how often that has been done.
	Count int
	// Began is when the present child did.
	Began time.Time `json:",omitzero"`
}

func (a *attempt) restart() *restart {
	if a.request.Passes == 0 {
		return nil
	}
	return &restart{a.request, a.restarts, time.Now()}
}

// worthRestarting reports whether the child was killed, and has left a layer to go on from.
//
// The new child belongs to the same call, so it works behind the same fences. To the miner and to
// later calls it is a task that was frozen for a while. A fence that was revoked took its layers along.
func (a *attempt) worthRestarting(ctx context.Context) bool {
	if a.request.Passes == 0 || a.restarts >= maxRestarts || !a.child.Killed() || ctx.Err() != nil && !a.leavesTasks(ctx) {
		return false
	}
	return sdr.Begun(a.layersDir())
}

func (a *attempt) layersDir() string {
	if a.request.Task == storiface.TTUnseal {
		return filepath.Join(a.request.Scratch, storiface.SectorName(a.request.Sector.ID))
	}
	return a.request.Cache
}

// discountOutage counts a killed child's time only up to its last whole layer. The miner reinstates
// a call that has run for longer than its replacement, and a box that was off for hours has no lead.
func (a *attempt) discountOutage(childBegan time.Time) {
	if !child.Running(a.call.Scratch) && a.child.Killed() {
		a.call.Discount(min(time.Since(childBegan), time.Since(sdr.LastKept(a.layersDir()))))
	}
}

// leavesTasks reports whether the worker is stopping, and leaves its tasks to its next run.
func (a *attempt) leavesTasks(ctx context.Context) bool {
	return stopping(ctx) && !a.abortsOnStop.Load()
}

// runAgain takes cores anew, since a reboot has ended the claim on the old ones.
func (a *attempt) runAgain(ctx context.Context, cause error) (child.Result, error) {
	// A machine that shuts down signals the worker and its tasks in any order.
	if a.leavesTasks(ctx) {
		return child.Result{}, journal.ErrLeftRunning
	}
	a.box.noteIncident(fmt.Sprintf("%s goes on from its last whole layer, after this: %v", describe(a.request), cause))
	if err := a.child.Reset(); err != nil {
		return child.Result{}, err
	}
	a.lease.Release()
	a.lease, a.child, a.request.Cores = nil, nil, child.Cores{}
	a.restarts++
	result, err := a.compute(ctx, false)
	if a.child == nil && a.leavesTasks(ctx) {
		err = journal.ErrLeftRunning
	}
	return result, err
}
