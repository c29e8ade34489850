package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealyard/sealyard/storiface"
)

// OptionalTasks lists the tasks that can be switched on and off on a sealing worker.
func OptionalTasks() []storiface.TaskType {
	return []storiface.TaskType{
		storiface.TTDataCid, storiface.TTAddPiece, storiface.TTPreCommit1, storiface.TTPreCommit2, storiface.TTCommit2,
		storiface.TTUnseal, storiface.TTReplicaUpdate, storiface.TTProveReplicaUpdate2, storiface.TTRegenSectorKey,
		storiface.TTDownloadSector,
	}
}

// fixedTasks go to whichever worker holds the files, so every sealing worker does them.
var fixedTasks = []storiface.TaskType{
	storiface.TTFetch, storiface.TTCommit1, storiface.TTProveReplicaUpdate1,
	storiface.TTFinalize, storiface.TTFinalizeUnsealed, storiface.TTFinalizeReplicaUpdate,
}

// A stock miner gives a worker that lists a PoSt nothing else.
var errMixedPoSt = errors.New("a worker for Window or Winning PoSt takes no other task: run another worker beside it, with its own --repo and --listen")

// initialTasks adds the fixed tasks to those chosen, unless that is a PoSt.
func initialTasks(chosen []storiface.TaskType) (map[storiface.TaskType]struct{}, error) {
	if slices.ContainsFunc(chosen, isPoSt) {
		if len(chosen) > 1 {
			return nil, errMixedPoSt
		}
		return map[storiface.TaskType]struct{}{chosen[0]: {}}, nil
	}
	for _, task := range chosen {
		if err := checkOptional(task); err != nil {
			return nil, err
		}
	}
	tasks := map[storiface.TaskType]struct{}{}
	for _, task := range slices.Concat(fixedTasks, chosen) {
		tasks[task] = struct{}{}
	}
	return tasks, nil
}

func checkOptional(task storiface.TaskType) error {
	switch {
	case isPoSt(task):
		return errMixedPoSt
	case slices.Contains(fixedTasks, task):
		return fmt.Errorf("%s cannot be switched: it goes to whichever worker holds the files", task.Short())
	case !slices.Contains(OptionalTasks(), task):
		return fmt.Errorf("this worker cannot run %s tasks (%q)", task.Short(), task)
	}
	return nil
}

func (w *worker) taskSet() map[storiface.TaskType]struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.tasks)
}

func (w *worker) switchTask(task storiface.TaskType, on bool) error {
	if slices.ContainsFunc(w.config.Tasks, isPoSt) {
		return errMixedPoSt
	}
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
