package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// switchableTasks are those that a worker may leave out. Their flags are Lotus's.
func switchableTasks() []storiface.TaskTraits {
	return slices.DeleteFunc(storiface.Tasks(), func(task storiface.TaskTraits) bool { return task.Flag == "" })
}

func taskSwitches() []urfave.Flag {
	var flags []urfave.Flag
	for _, task := range switchableTasks() {
		flags = append(flags, taskSwitch(task))
	}
	return flags
}

func taskSwitch(task storiface.TaskTraits) *urfave.BoolFlag {
	toggle := &urfave.BoolFlag{
		Name: task.Flag, EnvVars: lotusVariable(task.Flag),
		Value: task.Offered == storiface.OfferedByDefault, Usage: "take " + task.Type.Short() + " tasks",
	}
	switch {
	case task.Type == storiface.TTDataCid:
		toggle.DefaultText = "as --addpiece"
	case task.Offered == storiface.OfferedAlone:
		toggle.Usage += ", and no others"
	}
	return toggle
}

func chosenTasks(c *urfave.Context) ([]storiface.TaskType, error) {
	proves := c.Bool("windowpost") || c.Bool("winningpost")
	var tasks []storiface.TaskType
	var names []string
	for _, task := range switchableTasks() {
		on := task.Offered == storiface.OfferedByDefault && !proves && !c.Bool("no-default")
		switch {
		case task.Type == storiface.TTDataCid && proves: // Lotus ignores it there
		case c.IsSet(task.Flag):
			on = c.Bool(task.Flag)
		case task.Type == storiface.TTDataCid:
			on = on && c.Bool("addpiece")
		}
		if on {
			tasks, names = append(tasks, task.Type), append(names, task.Flag)
		}
	}
	if proves && len(tasks) > 1 {
		return nil, cli.Usagef("--%s cannot go with --%s: run a second worker for it, with its own --repo and --listen", names[0], names[1])
	}
	return tasks, nil
}

// parsePerTask reads a flag's entries of the form TASK=VALUE, for tasks that run in a child.
func parsePerTask[T any](flag, form string, entries []string, parse func(string) (T, error)) (map[storiface.TaskType]T, error) {
	inChildren := slices.DeleteFunc(storiface.TaskTypes(), func(task storiface.TaskType) bool { return task.Traits().Transfer })
	values := map[storiface.TaskType]T{}
	for _, entry := range entries {
		name, text, _ := strings.Cut(entry, "=")
		text = strings.TrimSpace(text)
		if text == "" {
			return nil, fmt.Errorf("--%s %q: write %s", flag, entry, form)
		}
		task, err := cli.ParseTask(name, inChildren)
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
		if _, twice := values[task]; twice {
			return nil, fmt.Errorf("--%s is given twice for %s", flag, task.Short())
		}
		if values[task], err = parse(text); err != nil {
			return nil, fmt.Errorf("--%s %q: %w", flag, entry, err)
		}
	}
	return values, nil
}

func parseExecutors(entries []string) (map[storiface.TaskType]string, error) {
	return parsePerTask("executor", "TASK=COMMAND", entries, func(command string) (string, error) { return command, nil })
}

func parseTimeouts(entries []string) (map[storiface.TaskType]time.Duration, error) {
	return parsePerTask("task-timeout", "TASK=TIME", entries, func(text string) (time.Duration, error) {
		limit, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(units.Trim(text), " ", "")))
		if err != nil || limit < 0 {
			return 0, fmt.Errorf("%q is not a duration such as 90m or 8h", text)
		}
		return limit, nil
	})
}
