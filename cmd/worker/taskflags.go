package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// taskFlags are Lotus's switches for the tasks that a worker may leave out.
var taskFlags = []struct {
	name      string
	task      storiface.TaskType
	byDefault bool
}{
	{"windowpost", storiface.TTWindowPoSt, false},
	{"winningpost", storiface.TTWinningPoSt, false},
	{"addpiece", storiface.TTAddPiece, true},
	{"data-cid", storiface.TTDataCid, true},
	{"precommit1", storiface.TTPreCommit1, true},
	{"precommit2", storiface.TTPreCommit2, true},
	{"commit", storiface.TTCommit2, true},
	{"unseal", storiface.TTUnseal, true},
	{"replica-update", storiface.TTReplicaUpdate, true},
	{"prove-replica-update2", storiface.TTProveReplicaUpdate2, true},
	{"regen-sector-key", storiface.TTRegenSectorKey, true},
	{"sector-download", storiface.TTDownloadSector, false},
}

func taskSwitches() []urfave.Flag {
	var flags []urfave.Flag
	for _, flag := range taskFlags {
		toggle := &urfave.BoolFlag{Name: flag.name, EnvVars: lotusVariable(flag.name), Value: flag.byDefault, Usage: "take " + flag.task.Short() + " tasks"}
		switch flag.task {
		case storiface.TTDataCid:
			toggle.DefaultText = "as --addpiece"
		case storiface.TTWindowPoSt, storiface.TTWinningPoSt:
			toggle.Usage += ", and no others"
		}
		flags = append(flags, toggle)
	}
	return flags
}

func chosenTasks(c *urfave.Context) ([]storiface.TaskType, error) {
	proves := c.Bool("windowpost") || c.Bool("winningpost")
	var tasks []storiface.TaskType
	var names []string
	for _, flag := range taskFlags {
		on := flag.byDefault && !proves && !c.Bool("no-default")
		switch {
		case flag.task == storiface.TTDataCid && proves: // Lotus ignores it there
		case c.IsSet(flag.name):
			on = c.Bool(flag.name)
		case flag.task == storiface.TTDataCid:
			on = on && c.Bool("addpiece")
		}
		if on {
			tasks, names = append(tasks, flag.task), append(names, flag.name)
		}
	}
	if proves && len(tasks) > 1 {
		return nil, fmt.Errorf("--%s cannot go with --%s: run a second worker for it, with its own --repo and --listen", names[0], names[1])
	}
	return tasks, nil
}

// parsePerTask reads a flag's entries of the form TASK=VALUE, for tasks that run in a child.
func parsePerTask[T any](flag, form string, entries []string, parse func(string) (T, error)) (map[storiface.TaskType]T, error) {
	inChildren := slices.DeleteFunc(storiface.TaskTypes(), func(task storiface.TaskType) bool {
		return task == storiface.TTFetch || task == storiface.TTDownloadSector
	})
	values := map[storiface.TaskType]T{}
	for _, entry := range entries {
		name, text, _ := strings.Cut(entry, "=")
		if text = strings.TrimSpace(text); text == "" {
			return nil, fmt.Errorf("--%s %q: write %s", flag, entry, form)
		}
		task, err := parseTask(name, inChildren)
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
