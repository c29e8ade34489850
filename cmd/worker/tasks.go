package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
	"github.com/sealyard/sealyard/worker"
)

func tasksCommand() *urfave.Command {
	toggle := func(name, usage string, enable bool) *urfave.Command {
		return &urfave.Command{
			Name:        name,
			Usage:       usage,
			ArgsUsage:   "[TASK...]",
			Description: cli.Examples("worker tasks "+name+" PC1 PC2", "worker tasks "+name+" --all"),
			Flags:       []urfave.Flag{cli.Switch("all", "all of "+strings.Join(cli.TaskNames(worker.OptionalTasks()), ", ")), cli.JSONFlag()},
			Action: cli.OnWorker(func(c *urfave.Context, client *api.Worker) error {
				return switchTasks(c, client, enable)
			}),
		}
	}
	return &urfave.Command{
		Name:  "tasks",
		Usage: "Choose which tasks the worker takes, until it restarts",
		Subcommands: []*urfave.Command{
			toggle("enable", "Take these tasks too", true),
			toggle("disable", "Take no more of these tasks", false),
			{
				Name: "list", Usage: "List the tasks that it takes", Description: cli.Examples("worker tasks list"),
				Flags: []urfave.Flag{cli.JSONFlag()}, Action: cli.OnWorker(showTasks),
			},
		},
	}
}

func switchTasks(c *urfave.Context, client *api.Worker, enable bool) error {
	tasks, err := namedTasks(c)
	if err != nil {
		return err
	}
	change := client.TaskDisable
	if enable {
		change = client.TaskEnable
	}
	for _, task := range tasks {
		if err := change(c.Context, task); err != nil {
			return err
		}
	}
	return showTasks(c, client)
}

func namedTasks(c *urfave.Context) ([]storiface.TaskType, error) {
	if c.Bool("all") == c.Args().Present() {
		return nil, errors.New("name some tasks, or give --all")
	}
	if c.Bool("all") {
		return worker.OptionalTasks(), nil
	}
	var tasks []storiface.TaskType
	for _, name := range strings.FieldsFunc(strings.Join(c.Args().Slice(), ","), func(r rune) bool { return r == ',' }) {
		task, err := parseTask(name, worker.OptionalTasks())
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

func parseTask(name string, choices []storiface.TaskType) (storiface.TaskType, error) {
	task, err := storiface.ParseTaskType(units.Trim(name))
	if err != nil || !slices.Contains(choices, task) {
		return "", fmt.Errorf("%q is not one of %s", name, strings.Join(cli.TaskNames(choices), ", "))
	}
	return task, nil
}

func showTasks(c *urfave.Context, client *api.Worker) error {
	names, err := takenTasks(c.Context, client)
	if err != nil {
		return err
	}
	return cli.Show(c, names, func(p *cli.Printer, names []string) { p.Linef("%s", strings.Join(names, " ")) })
}

// takenTasks prefers the report: for a lotus-miner's sake, TaskTypes leaves out what cannot run at present.
func takenTasks(ctx context.Context, client *api.Worker) ([]string, error) {
	if report, err := client.Report(ctx); !errors.Is(err, api.ErrUnsupported) {
		return cli.TaskNames(report.Tasks), err
	}
	tasks, err := client.TaskTypes(ctx)
	return cli.TaskNames(slices.Collect(maps.Keys(tasks))), err
}
