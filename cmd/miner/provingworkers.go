package main

import (
	"slices"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

func listPoStWorkers(c *urfave.Context, miner *api.Miner) error {
	workers, err := listWorkers(c, miner)
	if err != nil {
		return err
	}
	workers = slices.DeleteFunc(workers, func(w workerView) bool { return !slices.ContainsFunc(w.Tasks, storiface.TaskType.IsPoSt) })
	return cli.Show(c, workers, func(p *cli.Printer, workers []workerView) {
		if !slices.ContainsFunc(workers, func(w workerView) bool { return w.Session != uuid.Nil }) {
			p.Linef("No PoSt worker is attached: start one with `worker run --windowpost` or `--winningpost`.")
		}
		for _, worker := range workers {
			printWorker(p, worker)
			printPoStParams(p, worker.Report)
			p.Linef("")
		}
	})
}

// printPoStParams prints nothing for a stock worker, which makes no report.
func printPoStParams(p *cli.Printer, report *storiface.WorkerReport) {
	if report == nil {
		return
	}
	for _, task := range report.Tasks {
		if status, ok := report.TaskParams[task]; ok && task.IsPoSt() {
			printField(p, "Params", cli.Sprintf("%s: %s", task.Short(), cli.DescribeParams(status)))
		}
	}
}
