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
	"github.com/sealyard/sealyard/storiface"
	"github.com/sealyard/sealyard/worker"
)

func tasksCommand() *urfave.Command {
	toggle := func(name, usage string, enable bool) *urfave.Command {
		return &urfave.Command{
			Name:      name,
			Usage:     usage,
			ArgsUsage: "[TASK...]",
			Description: "Without --save, the change lasts until the worker restarts.\n\n" +
				cli.Examples("worker tasks "+name+" PC1 PC2 --save", "worker tasks "+name+" --all"),
			Flags: []urfave.Flag{
				cli.Switch("all", "all of "+strings.Join(cli.TaskNames(worker.OptionalTasks()), ", ")),
				cli.Switch("save", "also write it to the worker's "+cli.ConfigName),
				cli.JSONFlag(),
			},
			Action: cli.OnWorker(func(c *urfave.Context, client *api.Worker) error {
				return switchTasks(c, client, enable)
			}),
		}
	}
	return &urfave.Command{
		Name:  "tasks",
		Usage: "Choose which tasks the worker takes",
		Subcommands: []*urfave.Command{
			toggle("enable", "Take these tasks too", true),
			toggle("disable", "Take no more of these tasks", false),
			{
				Name: "list", Usage: "List the task types that the worker takes", Description: cli.Examples("worker tasks list"),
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
	if c.Bool("save") {
		return saveTasks(c, client, api.TaskChange{Tasks: tasks, Enable: enable, Save: true})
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

// saveTasks leaves the writing to the worker, whose repo may be on another box.
func saveTasks(c *urfave.Context, client *api.Worker, change api.TaskChange) error {
	changed, err := client.TasksChange(c.Context, change)
	if errors.Is(err, api.ErrUnsupported) {
		return fmt.Errorf("the running worker is of a release without --save, so restart it first: %w", err)
	} else if err != nil {
		return err
	}
	if changed.Warning != "" {
		cli.Warnf(c, "saved, but %s", changed.Warning)
	}
	return showTasks(c, client)
}

func namedTasks(c *urfave.Context) ([]storiface.TaskType, error) {
	if c.Bool("all") == c.Args().Present() {
		return nil, cli.Usagef("name some tasks, or give --all")
	}
	if c.Bool("all") {
		return worker.OptionalTasks(), nil
	}
	return cli.ParseTasks(c.Args().Slice(), worker.OptionalTasks())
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
