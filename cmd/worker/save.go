package main

import (
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
	"github.com/sealyard/sealyard/worker"
)

// taskSaver returns the SaveTasks of the worker that c starts with config.
func taskSaver(c *urfave.Context, config worker.Config) func(api.TaskChange) (string, error) {
	startedWith := func(task storiface.TaskType) bool { return slices.Contains(config.Tasks, task) }
	return func(change api.TaskChange) (warning string, err error) {
		var switches []cli.SavedSwitch
		var winners []string
		for _, task := range change.Tasks {
			flag := taskSwitch(task.Traits())
			switches = append(switches, cli.SavedSwitch{Flag: flag, On: change.Enable})
			if cli.IsGiven(c, flag.Name) && startedWith(task) != change.Enable {
				winners = append(winners, cli.OriginOf(c, flag.Name).From)
			}
		}
		if slices.Contains(change.Tasks, storiface.TTAddPiece) {
			// DC follows AP unless it has a value of its own, and would change at the next start.
			dataCid := storiface.TTDataCid
			switches = append(switches, cli.SavedSwitch{Flag: taskSwitch(dataCid.Traits()), On: startedWith(dataCid), IfAbsent: true})
		}
		if len(winners) > 0 {
			warning = "what the worker is started with beats the file: take out " + strings.Join(winners, " and ")
		}
		return warning, cli.SaveSwitches(config.Repo, switches)
	}
}
