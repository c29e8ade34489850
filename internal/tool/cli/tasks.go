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
