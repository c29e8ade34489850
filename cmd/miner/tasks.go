package main

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func workerTasksCommand() *urfave.Command {
	toggle := func(name, usage string, enable bool) *urfave.Command {
		return &urfave.Command{
			Name:      name,
			Usage:     usage,
			ArgsUsage: "TASK...",
			Description: "It reports on each worker, and fails if any was not changed. PoSt workers are left alone.\n\n" + cli.Examples(
				"miner sealing tasks "+name+" PC2 C2 --worker 'gpu-*' --worker box-3",
				"miner sealing tasks "+name+" UNS --all --save"),
			Flags: []urfave.Flag{
				&urfave.StringSliceFlag{Name: "worker", Usage: "on the workers with this `NAME`, in which * and ? are wildcards"},
				cli.Switch("all", "on all sealing workers"),
				cli.Switch("save", "also write it to each worker's "+cli.ConfigName),
				cli.JSONFlag(),
			},
			Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error { return changeWorkerTasks(c, miner, enable) }),
		}
	}
	return &urfave.Command{
		Name:  "tasks",
		Usage: "Choose which tasks running workers take",
		Subcommands: []*urfave.Command{
			toggle("enable", "Have workers take these tasks too", true),
			toggle("disable", "Have workers take no more of these tasks", false),
		},
	}
}

// A taskOutcome has the tasks by their short names.
type taskOutcome struct {
	Worker         string
	Session        uuid.UUID
	Tasks          []string
	Saved          bool
	Warning, Error string `json:",omitempty"`
}

func changeWorkerTasks(c *urfave.Context, miner *api.Miner, enable bool) error {
	tasks, err := cli.ParseTasks(c.Args().Slice(), api.SwitchableTasks())
	if err != nil {
		return err
	}
	patterns := cli.List(c, "worker")
	if c.Bool("all") == (len(patterns) > 0) {
		return cli.Usagef("name some workers with --worker, or give --all")
	}
	if c.Bool("all") {
		patterns = []string{"*"}
	}
	outcomes, err := miner.WorkerTasksChange(c.Context, patterns, api.TaskChange{Tasks: tasks, Enable: enable, Save: c.Bool("save")})
	if err != nil {
		return err
	}

	var shown []taskOutcome
	var failed int
	for _, o := range outcomes {
		shown = append(shown, taskOutcome{o.Worker, o.Session, cli.TaskNames(o.Tasks), o.Saved, o.Warning, o.Error})
		if o.Error != "" {
			failed++
		}
	}
	if err := cli.Show(c, shown, printTaskOutcomes); err != nil || failed == 0 {
		return err
	}
	return cli.WithCode(cli.CodeSomeFailed, fmt.Errorf("it failed on %d of %d workers", failed, len(outcomes)))
}

func printTaskOutcomes(p *cli.Printer, outcomes []taskOutcome) {
	var rows [][]any
	for _, o := range outcomes {
		outcome := cli.Good("changed until it restarts")
		switch {
		case o.Error != "":
			outcome = cli.Bad(o.Error)
		case o.Warning != "":
			outcome = cli.Notice("saved, but " + o.Warning)
		case o.Saved:
			outcome = cli.Good("saved")
		}
		rows = append(rows, []any{o.Worker, strings.Join(o.Tasks, " "), outcome})
	}
	p.Table([]any{"Worker", "Tasks", "Outcome"}, rows)
}
