package api

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// A TaskChange switches some of a sealing worker's tasks on or off.
type TaskChange struct {
	Tasks  []storiface.TaskType
	Enable bool
	// Save also writes the change to the worker's config.toml.
	Save bool
}

// SwitchableTasks lists the tasks that a TaskChange may name.
func SwitchableTasks() (tasks []storiface.TaskType) {
	for _, task := range storiface.Tasks() {
		if task.Offered == storiface.OfferedByDefault || task.Offered == storiface.OfferedOnRequest {
			tasks = append(tasks, task.Type)
		}
	}
	return tasks
}

// Check refuses a change that no worker could make.
func (c TaskChange) Check() error {
	for _, task := range c.Tasks {
		if !slices.Contains(SwitchableTasks(), task) {
			return fmt.Errorf("the task %q cannot be switched", task)
		}
	}
	return nil
}

// TasksChanged is a worker's answer to a TaskChange.
type TasksChanged struct {
	// Tasks are all that it takes now.
	Tasks []storiface.TaskType
	Saved bool
	// Warning names the flags and variables that will beat what was saved at the next start.
	Warning string `json:",omitempty"`
}

// A TaskOutcome is what became of a TaskChange on one of several workers.
type TaskOutcome struct {
	Worker  string
	Session uuid.UUID
	TasksChanged
	// Error says why the change was not made, or not saved.
	Error string `json:",omitempty"`
}
