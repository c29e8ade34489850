package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A workerView is a worker's load, with the cells of its table that are not the defaults.
type workerView struct {
	Session uuid.UUID
	Name    string
	storiface.WorkerStats
	Overrides []storiface.Setting
	Standing  api.Standing
}

func workersCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:        "workers",
		Usage:       "Show each worker's tasks, load, GPUs and overrides",
		Description: "In a bar, | is what tasks have reserved, and = what other programs use.\n\n" + cli.Examples("miner sealing workers --watch"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action:      cli.OnMiner(showWorkers),
	})
}

func showWorkers(c *urfave.Context, miner *api.Miner) error {
	ask := miner.WorkerLoads
	if c.Bool("json") {
		ask = miner.WorkerStats // which has the whole resource tables
	}
	stats, err := ask(c.Context)
	if err != nil {
		return err
	}
	standings, err := miner.WorkerStandings(c.Context)
	if err != nil {
		return err
	}
	standingOf := map[string]api.Standing{}
	for _, standing := range standings {
		standingOf[standing.Worker] = standing
	}
	var workers []workerView
	for session, worker := range stats {
		view := workerView{Session: session, Name: worker.Info.Hostname, WorkerStats: worker, Standing: standingOf[worker.Info.Hostname]}
		if table := worker.Info.Resources.Resources; len(table) > 0 {
			view.Overrides = table.Changed()
		}
		workers = append(workers, view)
	}
	slices.SortFunc(workers, func(a, b workerView) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Session[:], b.Session[:]))
	})
	return cli.Show(c, workers, func(p *cli.Printer, workers []workerView) {
		for _, worker := range workers {
			printWorker(p, worker)
			p.Linef("")
		}
	})
}

func printWorker(p *cli.Printer, worker workerView) {
	state := cli.Good("enabled")
	if !worker.Enabled {
		state = cli.Bad("disabled")
	}
	p.Linef("Worker %s  %s  %s", cli.Bold(worker.Name), worker.Session, state)
	if worker.Problem != "" {
		printField(p, "Problem", cli.Bad(worker.Problem))
	}
	printStanding(p, worker.Standing)
	printField(p, "Takes", strings.Join(cli.TaskNames(worker.Tasks), " "))
	printField(p, "Running", runningTasks(worker.TaskCounts))
	printLoad(p, worker.WorkerStats)
	printWorkerGPUs(p, worker.WorkerStats)
	printOverrides(p, worker)
	if worker.Report != nil {
		printReport(p, *worker.Report)
	}
}

// engineSettings has sdr.Settings for each number of passes. They take a millisecond to make, and a fleet can have a thousand workers.
var engineSettings = sync.OnceValue(func() map[int][]storiface.Setting {
	byPasses := map[int][]storiface.Setting{}
	for _, passes := range sdr.Passes() {
		byPasses[passes] = sdr.Settings(passes)
	}
	return byPasses
})

// printOverrides gives the native engine one line, since its 30 cells would hide the operator's own.
func printOverrides(p *cli.Printer, worker workerView) {
	var engines []storiface.Setting
	if report := worker.Report; report != nil && sdr.CheckPasses(report.NativePasses) == nil {
		printField(p, "Engine", sdr.Name(report.NativePasses))
		engines = engineSettings()[report.NativePasses]
	}
	if worker.Info.IgnoreResources {
		printField(p, "Override", "--ignore-resources")
	}
	for _, setting := range worker.Overrides {
		if !slices.Contains(engines, setting) {
			printField(p, "Override", cli.Assignment(setting))
		}
	}
}

func printField(p *cli.Printer, label string, value any) { p.Linef("  %-9s %v", label, value) }

// runningTasks adds up the counts, whose keys are "<proof number>:<task type>".
func runningTasks(counts map[string]int) string {
	byTask := map[storiface.TaskType]int{}
	for key, count := range counts {
		if _, task, _ := strings.Cut(key, ":"); count > 0 {
			byTask[storiface.TaskType(task)] += count
		}
	}
	var parts []string
	for _, task := range slices.SortedFunc(maps.Keys(byTask), func(a, b storiface.TaskType) int { return a.Order() - b.Order() }) {
		parts = append(parts, fmt.Sprintf("%d %s", byTask[task], task.Short()))
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

func printLoad(p *cli.Printer, worker storiface.WorkerStats) {
	box := worker.Info.Resources
	printField(p, "CPU", cli.Sprintf("%s %d of %d threads", cli.Bar(0, float64(worker.CpuUse), float64(box.CPUs)), worker.CpuUse, box.CPUs))
	printField(p, "RAM", memoryBar(box.MemUsed, worker.MemUsedMin, box.MemPhysical))
	printField(p, "VMEM", memoryBar(box.MemUsed+box.MemSwapUsed, worker.MemUsedMax, box.MemPhysical+box.MemSwap))
}

func memoryBar(others, tasks, total uint64) cli.Styled {
	return cli.Sprintf("%s %s of %s; other programs use %s",
		cli.Bar(float64(others), float64(tasks), float64(total)), units.Bytes(tasks), units.Bytes(total), units.Bytes(others))
}

func printWorkerGPUs(p *cli.Printer, worker storiface.WorkerStats) {
	const indent = "            "
	models := worker.Info.Resources.GPUs
	usable := len(models)
	if worker.Report != nil {
		usable = len(slices.DeleteFunc(slices.Clone(worker.Report.GPUs), func(gpu storiface.GPU) bool { return gpu.Fault != "" }))
	}
	amount := "none"
	if usable > 0 {
		amount = fmt.Sprintf("%.4g of %d", worker.GpuUsed, usable)
	}
	printField(p, "GPU", cli.Sprintf("%s %s", cli.Bar(0, worker.GpuUsed, float64(usable)), amount))
	if worker.Report != nil {
		cli.PrintGPUs(p, indent, worker.Report.GPUs, worker.Report.Calls)
		return
	}
	for _, model := range models {
		p.Linef("%s%s", indent, model)
	}
}

func printReport(p *cli.Printer, report storiface.WorkerReport) {
	if slices.Contains(report.Tasks, storiface.TTCommit2) {
		printField(p, "Params", cli.DescribeParams(report.Params))
	}
	for _, call := range report.Calls {
		if call.Waiting != "" {
			printField(p, "Queued", cli.Sprintf("%s of sector %d: %s", call.Task.Short(), call.ID.Sector.Number, call.Waiting))
		}
	}
	for _, warning := range report.Warnings {
		printField(p, "Warning", cli.Notice(warning))
	}
}
