package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

type workerView struct {
	Name    string
	Session uuid.UUID
	Enabled bool
	Tasks   []string
	Paths   []storiface.StoragePath
	Info    storiface.WorkerInfo
	Report  storiface.WorkerReport
}

func infoCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:        "info",
		Usage:       "Show the worker's hardware, tasks and paths",
		Description: cli.Examples("worker info", "worker info --json | jq .Report.Calls"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnWorker(func(c *urfave.Context, worker *api.Worker) error {
			view, err := describeWorker(c.Context, worker)
			if err != nil {
				return err
			}
			return cli.Show(c, view, printWorker)
		}),
	})
}

func describeWorker(ctx context.Context, worker *api.Worker) (view workerView, err error) {
	if view.Session, err = worker.ProcessSession(ctx); err != nil {
		return view, err
	}
	if view.Enabled, err = worker.Enabled(ctx); err != nil {
		return view, err
	}
	if view.Paths, err = worker.Paths(ctx); err != nil {
		return view, err
	}
	if view.Info, err = worker.Info(ctx); err != nil {
		return view, err
	}
	view.Report, err = worker.Report(ctx)
	view.Name, view.Tasks = view.Info.Hostname, cli.TaskNames(view.Report.Tasks)
	return view, err
}

func describeCall(call storiface.LiveCall) string {
	switch {
	case call.Done:
		return "ended, and its result is on its way to the miner"
	case call.Waiting != "":
		return call.Waiting
	}
	return "running for " + call.Elapsed.Round(time.Second).String()
}

func printWorker(p *cli.Printer, worker workerView) {
	field := func(label, format string, values ...any) { p.Linef("  %-9s %s", label, cli.Sprintf(format, values...)) }
	box, report := worker.Info.Resources, worker.Report

	p.Linef("Worker %s  %s  %s", cli.Bold(worker.Name), worker.Session, describeEnabled(worker.Enabled))
	field("Version", "%s", report.Version)
	field("Machine", "%s", report.Machine)
	field("Takes", "%s", strings.Join(worker.Tasks, " "))
	field("CPUs", "%d", box.CPUs)
	field("RAM", "%s, of which other programs use %s", units.Bytes(box.MemPhysical), units.Bytes(box.MemUsed))
	field("Swap", "%s, of which other programs use %s", units.Bytes(box.MemSwap), units.Bytes(box.MemSwapUsed))
	field("GPUs", "%d", len(report.GPUs))
	cli.PrintGPUs(p, "            ", report.GPUs, report.Calls)
	if slices.Contains(report.Tasks, storiface.TTCommit2) {
		field("Params", "%s", cli.DescribeParams(report.Params))
	}
	for _, task := range slices.Sorted(maps.Keys(report.TaskParams)) {
		field("Params", "%s: %s", task.Short(), cli.DescribeParams(report.TaskParams[task]))
	}
	for _, path := range worker.Paths {
		field("Path", "%s (%s)", path.LocalPath, cli.PathUse(path.CanSeal, path.CanStore))
	}
	for _, call := range report.Calls {
		field("Call", "%.8s  %s of sector %d: %s", call.ID.ID, call.Task.Short(), call.ID.Sector.Number, describeCall(call))
	}
	for _, warning := range report.Warnings {
		field("Warning", "%s", cli.Notice(warning))
	}
}
