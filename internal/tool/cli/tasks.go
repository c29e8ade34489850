package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// TaskNames returns the tasks' short names, in queue order.
func TaskNames(tasks []storiface.TaskType) []string {
	var names []string
	for _, task := range storiface.TaskTypes() {
		if slices.Contains(tasks, task) {
			names = append(names, task.Short())
		}
	}
	return names
}

// Assignment writes a setting as the variable that would set it. Memory has a
// unit if that loses nothing.
func Assignment(setting storiface.Setting) string {
	value := setting.Value
	if size, err := strconv.ParseUint(value, 10, 64); err == nil && size > 0 && strings.HasSuffix(setting.Name, "_MEMORY") {
		short := strings.ReplaceAll(units.Bytes(size), " ", "")
		if again, err := units.ParseBytes(short); err == nil && again == size {
			value = short
		}
	}
	return setting.Name + "=" + value
}

// ParseTask reads the name of one of the choices.
func ParseTask(name string, choices []storiface.TaskType) (storiface.TaskType, error) {
	task, err := storiface.ParseTaskType(units.Trim(name))
	if err != nil || !slices.Contains(choices, task) {
		return "", Usagef("%q is not one of %s", name, strings.Join(TaskNames(choices), ", "))
	}
	return task, nil
}

// ParseTasks reads arguments that each name one of the choices, or several between commas.
func ParseTasks(args []string, choices []storiface.TaskType) (tasks []storiface.TaskType, err error) {
	for _, name := range strings.FieldsFunc(strings.Join(args, ","), func(r rune) bool { return r == ',' }) {
		task, err := ParseTask(name, choices)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}
