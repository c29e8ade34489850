package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// OptionalTasks lists the tasks that can be switched on and off on a sealing worker.
func OptionalTasks() []storiface.TaskType { return api.SwitchableTasks() }

func tasksOffered(ways ...storiface.Offered) (tasks []storiface.TaskType) {
	for _, task := range storiface.Tasks() {
		if slices.Contains(ways, task.Offered) {
			tasks = append(tasks, task.Type)
		}
	}
	return tasks
}

// A stock miner gives a worker that lists a PoSt nothing else.
var errMixedPoSt = errors.New("a worker for Window or Winning PoSt takes no other task: run another worker beside it, with its own --repo and --listen")

// initialTasks adds the tasks of every sealing worker to those chosen, unless a PoSt is chosen.
func initialTasks(chosen []storiface.TaskType) (map[storiface.TaskType]struct{}, error) {
	if slices.ContainsFunc(chosen, storiface.TaskType.IsPoSt) {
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
	for _, task := range slices.Concat(tasksOffered(storiface.OfferedAlways), chosen) {
		tasks[task] = struct{}{}
	}
	return tasks, nil
}

func checkOptional(task storiface.TaskType) error {
	switch {
	case task.IsPoSt():
		return errMixedPoSt
	case task.Traits().Offered == storiface.OfferedAlways:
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
	_, err := w.changeTasks(context.Background(), api.TaskChange{Tasks: []storiface.TaskType{task}, Enable: on})
	return err
}

// changeTasks saves first, so that a change which cannot be saved is not made.
func (w *worker) changeTasks(_ context.Context, change api.TaskChange) (changed api.TasksChanged, err error) {
	if err := w.checkChange(change); err != nil {
		return changed, err
	}
	w.changingTasks.Lock()
	defer w.changingTasks.Unlock()
	if change.Save {
		if changed.Warning, err = w.config.SaveTasks(change); err != nil {
			return changed, fmt.Errorf("nothing was changed, since it could not be saved: %w", err)
		}
		changed.Saved = true
	}

	defer w.miner.nudge()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, task := range change.Tasks {
		if change.Enable {
			w.tasks[task] = struct{}{}
		} else {
			delete(w.tasks, task)
		}
	}
	changed.Tasks = slices.Sorted(maps.Keys(w.tasks))
	return changed, nil
}

func (w *worker) checkChange(change api.TaskChange) error {
	if slices.ContainsFunc(w.config.Tasks, storiface.TaskType.IsPoSt) {
		return errMixedPoSt
	}
	if change.Save && w.config.SaveTasks == nil {
		return errors.New("this worker has nowhere to save its tasks")
	}
	for _, task := range change.Tasks {
		if err := checkOptional(task); err != nil {
			return err
		}
	}
	return nil
}
