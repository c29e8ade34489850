package main

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

type postWorker struct {
	Session uuid.UUID
	Name    string
	storiface.WorkerStats
}

func listPoStWorkers(c *urfave.Context, miner *api.Miner) error {
	stats, err := miner.WorkerStats(c.Context)
	if err != nil {
		return err
	}
	var workers []postWorker
	for session, worker := range stats {
		if slices.ContainsFunc(worker.Tasks, storiface.TaskType.IsPoSt) {
			workers = append(workers, postWorker{session, worker.Info.Hostname, worker})
		}
	}
	slices.SortFunc(workers, func(a, b postWorker) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Session[:], b.Session[:]))
	})
	return cli.Show(c, workers, func(p *cli.Printer, workers []postWorker) {
		if len(workers) == 0 {
			p.Linef("No PoSt worker is attached: start one with `worker run --windowpost` or `--winningpost`.")
		}
		for _, worker := range workers {
			printWorker(p, workerView{Session: worker.Session, Name: worker.Name, WorkerStats: worker.WorkerStats})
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
