package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// A workerView is an entry of the roster, with the cells of its table that are not the defaults.
type workerView struct {
	api.WorkerStatus
	InTrouble bool
	Overrides []storiface.Setting
	// Drain is set for a worker that is cordoned and attached.
	Drain *api.DrainStatus `json:",omitempty"`
}

func workersCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:  "workers",
		Usage: "Show each worker's tasks, load, GPUs, speed and troubles",
		Description: "In a bar, | is what tasks have reserved, and = what other programs use.\n" +
			"A worker that has died stays listed until `miner sealing forget`.\n\n" + cli.Examples("miner sealing workers --watch"),
		Flags: []urfave.Flag{absentFlag(), cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			workers, err := listWorkers(c, miner)
			if err != nil {
				return err
			}
			return cli.Show(c, workers, func(p *cli.Printer, workers []workerView) {
				for _, worker := range workers {
					printWorker(p, worker)
					p.Linef("")
				}
			})
		}),
	})
}

// absentFlag exists because scripts take a worker in the JSON for one that is attached.
func absentFlag() urfave.Flag {
	return cli.Switch("all", "with --json, also list the workers that are not attached")
}

func listWorkers(c *urfave.Context, miner *api.Miner) (workers []workerView, err error) {
	roster, err := rosterOf(c.Context, miner)
	if err != nil {
		return nil, err
	}
	var cordoned []string
	for _, status := range roster {
		if status.Session == uuid.Nil && c.Bool("json") && !c.Bool("all") {
			continue
		}
		view := workerView{WorkerStatus: status, InTrouble: status.InTrouble()}
		if table := status.Info.Resources.Resources; len(table) > 0 {
			view.Overrides = table.Changed()
		}
		if c.Bool("json") {
			view.Info.Resources.Resources = view.Info.Resources.Resources.Whole()
		}
		if workers = append(workers, view); status.Standing.Cordoned {
			cordoned = append(cordoned, status.Name)
		}
	}
	if cordoned == nil {
		return workers, nil
	}
	drains, err := ifSupported(miner.WorkerDrainStatuses(c.Context, cordoned))
	for i := range workers {
		if at := slices.IndexFunc(drains, func(d api.DrainStatus) bool { return d.Worker == workers[i].Name }); at >= 0 && !workers[i].IsGone() {
			workers[i].Drain = &drains[at]
		}
	}
	return workers, err
}

func printWorker(p *cli.Printer, worker workerView) {
	state := cli.Good(worker.State)
	if !worker.Enabled {
		state = cli.Bad(worker.State)
	}
	if worker.Session == uuid.Nil {
		p.Linef("Not attached: %s  %s  %s", cli.Bold(worker.Name), worker.Address, state)
	} else {
		p.Linef("Worker %s  %s  %s", cli.Bold(worker.Name), worker.Session, state)
		for _, trouble := range worker.Troubles {
			printField(p, "Problem", cli.Bad(trouble))
		}
	}
	if !worker.Enabled && !worker.LastContact.IsZero() {
		printField(p, "Contact", fmt.Sprintf("%s ago", elapsed(worker.LastContact, time.Now())))
	}
	printStanding(p, worker.Standing)
	if worker.Drain != nil {
		printField(p, "Stopping", describeDrain(*worker.Drain))
	}
	printField(p, "Takes", strings.Join(cli.TaskNames(worker.Tasks), " "))
	for _, speed := range worker.Speeds {
		if speed.Slow {
			printField(p, "Slow", cli.Notice(speed.String()))
		} else {
			printField(p, "Speed", speed.String())
		}
	}
	if worker.Session == uuid.Nil {
		return
	}
	printField(p, "Running", runningTasks(worker.TaskCounts))
	printLoad(p, worker.WorkerStats)
	printWorkerGPUs(p, worker.WorkerStats)
	printOverrides(p, worker)
	for _, note := range worker.Notes {
		printField(p, "Note", note)
	}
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
	usable := worker.UsableGPUs()
	amount := "none"
	if usable > 0 {
		amount = fmt.Sprintf("%.4g of %d", worker.GpuUsed, usable)
	}
	printField(p, "GPU", cli.Sprintf("%s %s", cli.Bar(0, worker.GpuUsed, float64(usable)), amount))
	if worker.Report != nil {
		cli.PrintGPUs(p, indent, worker.Report.GPUs, worker.Report.Calls)
		return
	}
	for _, model := range worker.Info.Resources.GPUs {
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
