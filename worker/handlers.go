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
	"github.com/sealyard/sealyard/internal/params"
	"github.com/sealyard/sealyard/storiface"
)

// shutdownDelay lets the reply to Shutdown out before the worker goes.
const shutdownDelay = 100 * time.Millisecond

func (w *worker) api() *api.Worker {
	table := &api.Worker{
		Version:        answer(func() build.APIVersion { return build.WorkerAPIVersion }),
		Session:        w.currentSession,
		ProcessSession: answer(func() uuid.UUID { return w.session }),
		Enabled:        answer(w.enabled),
		Info:           answer(w.info),
		TaskTypes:      answer(w.taskSet),
		Paths:          answer(w.local.Paths),
		Report:         answer(w.report),

		DataCid:         w.dataCid,
		AddPiece:        w.addPiece,
		SealPreCommit1:  w.preCommit1,
		SealPreCommit2:  w.preCommit2,
		SealCommit1:     w.commit1,
		SealCommit2:     w.commit2,
		FinalizeSector:  w.finalize,
		ReleaseUnsealed: w.releaseUnsealed,
		Remove: func(ctx context.Context, sector abi.SectorID) error {
			return w.local.Remove(ctx, sector, storiface.FTAll)
		},

		TaskEnable:       func(_ context.Context, task storiface.TaskType) error { return w.switchTask(task, true) },
		TaskDisable:      func(_ context.Context, task storiface.TaskType) error { return w.switchTask(task, false) },
		SetEnabled:       w.setEnabled,
		WaitQuiet:        w.calls.WaitQuiet,
		Shutdown:         w.shutdown,
		ResourceSettings: answer(func() []storiface.Setting { return w.overrides.Settings }),

		StorageLocal:          answer(w.local.Dirs),
		StorageAddLocal:       w.thenNudge(w.local.Attach),
		StorageDetachLocal:    w.thenNudge(w.local.Detach),
		StorageDetachAll:      w.local.DetachAll,
		StorageRedeclareLocal: w.local.Redeclare,
	}
	w.calls.ServeTransfers(table, w.local, w.miner.patiently)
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
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.phase == closing:
		return uuid.Nil, nil
	case w.phase == starting && len(w.calls.Live()) > 0:
		// A new UUID would make the miner give up results that are about to reach it.
		return uuid.Nil, errors.New("worker is handing back the calls from before its restart")
	case w.disabled:
		return uuid.Nil, errors.New("worker disabled")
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

func (w *worker) taskSet() map[storiface.TaskType]struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.tasks)
}

func checkOptional(task storiface.TaskType) error {
	if slices.Contains(fixedTasks, task) {
		return fmt.Errorf("%s cannot be switched: it goes to whichever worker holds the files", task.Short())
	}
	if !slices.Contains(OptionalTasks(), task) {
		return fmt.Errorf("this worker cannot run %s tasks (%q)", task.Short(), task)
	}
	return nil
}

func (w *worker) switchTask(task storiface.TaskType, on bool) error {
	if err := checkOptional(task); err != nil {
		return err
	}
	defer w.miner.nudge()
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.tasks, task); on {
		w.tasks[task] = struct{}{}
	}
	return nil
}

func (w *worker) info() storiface.WorkerInfo {
	host, _ := w.box.state()
	models := []string{}
	for _, gpu := range w.box.gpus.Report().GPUs {
		models = append(models, gpu.Model)
	}
	return storiface.WorkerInfo{
		Hostname:        w.config.Name,
		IgnoreResources: w.config.IgnoreResources,
		Resources: storiface.WorkerResources{
			MemPhysical: host.MemPhysical, MemUsed: host.MemUsed,
			MemSwap: host.MemSwap, MemSwapUsed: host.MemSwapUsed,
			CPUs: uint64(host.CPUs), GPUs: models, Resources: w.overrides.Table,
		},
	}
}

func (w *worker) report() storiface.WorkerReport {
	host, warnings := w.box.state()
	return storiface.WorkerReport{
		Machine: w.box.machine,
		Repo:    w.config.Repo,
		Version: build.UserVersion(),
		Tasks:   slices.Sorted(maps.Keys(w.taskSet())),
		Paths:   slices.Sorted(maps.Keys(w.local.Dirs())),
		MemUsed: host.MemUsed, MemSwapUsed: host.MemSwapUsed,
		GPUs:     w.box.gpus.Report().GPUs,
		Params:   w.paramsStatus(),
		Calls:    w.calls.Live(),
		Warnings: slices.Concat(w.overrides.Warnings, warnings),
	}
}

// paramsStatus is empty on a worker that needs no parameters.
func (w *worker) paramsStatus() storiface.ParamsStatus {
	if _, proves := w.taskSet()[storiface.TTCommit2]; !proves || w.miner.size() == 0 {
		return storiface.ParamsStatus{}
	}
	return params.Find(w.miner.size(), params.Proving).ParamsStatus
}
