package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/transfer"
	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// shutdownDelay lets the reply to Shutdown out before the worker goes.
	shutdownDelay = 100 * time.Millisecond

	// A report goes out at every heartbeat, so its warnings are bounded.
	maxWarnings      = 32
	maxWarningLength = 1024
)

func (w *worker) api() *api.Worker {
	table := &api.Worker{
		Logs: api.ProcessLogs(),

		Version:        answer(func() build.APIVersion { return build.WorkerAPIVersion }),
		Session:        w.currentSession,
		ProcessSession: answer(func() uuid.UUID { return w.session }),
		Enabled:        answer(w.enabled),
		Info:           answer(w.info),
		TaskTypes:      answer(w.offeredTasks),
		Paths:          answer(w.local.Paths),
		Report:         answer(w.report),

		AddPieceFrom: w.addPieceFrom,

		GPUSetAside: func(_ context.Context, gpus []string) error { w.box.setAsideByMiner(gpus); return nil },
		Remove: func(ctx context.Context, sector abi.SectorID) error {
			return w.local.Remove(ctx, sector, storiface.FTAll, transfer.Removal{Reason: "the miner removes the sector"})
		},

		TasksChange:      w.changeTasks,
		TaskEnable:       func(_ context.Context, task storiface.TaskType) error { return w.switchTask(task, true) },
		TaskDisable:      func(_ context.Context, task storiface.TaskType) error { return w.switchTask(task, false) },
		SetEnabled:       w.setEnabled,
		WaitQuiet:        w.waitQuiet,
		Shutdown:         w.shutdown,
		ShutdownAborting: func(ctx context.Context) error { w.abortsOnStop.Store(true); return w.shutdown(ctx) },
		ResourceSettings: answer(func() []storiface.Setting { return w.overrides.Settings }),

		StorageLocal:          answer(w.local.Dirs),
		StorageAddLocal:       w.thenNudge(w.local.Attach),
		StorageDetachLocal:    w.thenNudge(w.local.Detach),
		StorageDetachAll:      w.local.DetachAll,
		StorageRedeclareLocal: w.local.Redeclare,
		StorageOnlyCopies:     w.local.OnlyCopies,
	}
	serveTasks(table, w.startTask)
	w.servePoSt(table)
	w.calls.ServeTransfers(table, w.local, w.miner.retryWhileAway)
	return table
}

// answer makes a handler of a function that cannot fail.
func answer[T any](get func() T) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return get(), nil }
}

func (w *worker) thenNudge(change func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, dir string) error {
		defer w.miner.nudge()
		return change(ctx, dir)
	}
}

func (w *worker) currentSession(context.Context) (uuid.UUID, error) {
	w.sessionAsks.Add(1)
	cannotProve := w.checkPoSt()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.phase == closing:
		return uuid.Nil, nil
	case w.phase == starting && len(w.calls.Live()) > 0:
		// A new UUID would make the miner give up calls that it is about to hear of.
		return uuid.Nil, errors.New("worker has calls from before its restart, and has not attached yet")
	case w.disabled:
		return uuid.Nil, errors.New("worker disabled")
	case cannotProve != nil:
		return uuid.Nil, cannotProve
	}
	return w.session, nil
}

func (w *worker) enabled() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.disabled
}

func (w *worker) setEnabled(_ context.Context, enabled bool) error {
	defer w.miner.nudge()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.disabled = !enabled
	return nil
}

func (w *worker) shutdown(context.Context) error {
	time.AfterFunc(shutdownDelay, w.shutDown)
	return nil
}

func (w *worker) waitQuiet(ctx context.Context) error {
	if !timing.Await(ctx, retryDelay, func() bool { return w.posts.Load() == 0 }) {
		return ctx.Err()
	}
	return w.calls.WaitQuiet(ctx)
}

func (w *worker) info() storiface.WorkerInfo {
	host, _ := w.box.state()
	models := []string{}
	for _, gpu := range w.offeredCards() {
		models = append(models, gpu.Model)
	}
	return storiface.WorkerInfo{
		Hostname:        w.config.Name,
		IgnoreResources: w.config.IgnoreResources,
		Resources: storiface.WorkerResources{
			MemPhysical: host.MemPhysical, MemUsed: host.MemUsed,
			MemSwap: host.MemSwap, MemSwapUsed: host.MemSwapUsed,
			CPUs: uint64(host.CPUs), GPUs: models, Resources: w.resourceTable(),
		},
	}
}

func (w *worker) report() storiface.WorkerReport {
	host, warnings := w.box.state()
	unready := w.unready()
	for _, task := range slices.Sorted(maps.Keys(unready)) {
		warnings = append(warnings, task.Short()+" cannot run here: "+unready[task])
	}
	for _, problem := range slices.Sorted(maps.Values(w.local.Awaited())) {
		warnings = append(warnings, "a path is left out: "+problem)
	}
	taskParams := w.paramsStatus()
	sealParams := taskParams[storiface.TTCommit2]
	delete(taskParams, storiface.TTCommit2)
	return storiface.WorkerReport{
		Machine: w.box.machine,
		Repo:    w.config.Repo,
		Version: build.UserVersion(),
		Tasks:   slices.Sorted(maps.Keys(w.taskSet())),
		Paths:   slices.Sorted(maps.Keys(w.local.Dirs())),
		MemUsed: host.MemUsed, MemSwapUsed: host.MemSwapUsed,
		GPUs:         w.offeredCards(),
		NativePasses: w.config.NativePasses,
		CPUFallbacks: w.box.cpuFallbacks.Load(),
		Unready:      unready,
		Params:       sealParams,
		TaskParams:   taskParams,
		Calls:        w.calls.Live(),
		Warnings:     bounded(slices.Concat(warnings, w.overrides.Warnings)),
	}
}

func bounded(warnings []string) []string {
	if extra := len(warnings) - maxWarnings; extra > 0 {
		warnings = append(warnings[:maxWarnings-1], fmt.Sprintf("%d more warnings are in the worker's log", extra+1))
	}
	for i, warning := range warnings {
		warnings[i] = units.Clip(warning, maxWarningLength)
	}
	return warnings
}

// paramsStatus has an entry for each of the worker's tasks that needs parameters.
func (w *worker) paramsStatus() map[storiface.TaskType]storiface.ParamsStatus {
	status := map[storiface.TaskType]storiface.ParamsStatus{}
	for task := range w.taskSet() {
		if circuit, proves := params.CircuitOf(task); proves && w.miner.size() > 0 {
			status[task] = circuit.Find(w.miner.size(), params.Proving).ParamsStatus
		}
	}
	return status
}
