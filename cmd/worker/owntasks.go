package main

import (
	"context"
	"slices"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

// askTimeout bounds how long a frozen worker delays a command that can do without it.
const askTimeout = 3 * time.Second

// taskFlags are the flags of `run` that choose the tasks.
func taskFlags() []urfave.Flag {
	return append([]urfave.Flag{lotusSwitch("no-default", "take only the tasks that are switched on by name")}, taskSwitches()...)
}

// ownTasks are those that taskFlags choose. If none is given, they are those of the worker that
// runs in the repo, whose flags are in a service file and not in the operator's shell. If no
// worker runs, they are those of config.toml.
func ownTasks(c *urfave.Context) ([]storiface.TaskType, error) {
	given := slices.ContainsFunc(taskFlags(), func(flag urfave.Flag) bool { return cli.IsGiven(c, flag.Names()[0]) })
	if !given {
		if tasks, err := runningWorkersTasks(c); err == nil {
			return tasks, nil
		}
	}
	return chosenTasks(c)
}

func runningWorkersTasks(c *urfave.Context) ([]storiface.TaskType, error) {
	dir, err := cli.Path(c.Path("repo"))
	if err != nil {
		return nil, err
	}
	endpoint, err := repo.Endpoint(dir)
	if err != nil {
		return nil, err
	}
	worker, hangUp := api.DialWorker(endpoint)
	defer hangUp()
	ctx, cancel := context.WithTimeout(c.Context, askTimeout)
	defer cancel()
	report, err := worker.Report(ctx)
	return report.Tasks, err
}
