package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/piece"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func sealingCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "sealing",
		Usage: "Watch and steer the workers and the queue",
		Subcommands: []*urfave.Command{workersCommand(), jobsCommand(), cli.Watchable(&urfave.Command{
			Name:        "why",
			Usage:       "Say what a sector waits for, and each worker's reason",
			ArgsUsage:   "SECTOR",
			Description: cli.Examples("miner sealing why 12"),
			Flags:       []urfave.Flag{cli.Switch("all", "list every worker of a large fleet, instead of a summary"), cli.JSONFlag()},
			Action:      onSector(showWhy),
		}), cli.Watchable(&urfave.Command{
			Name:        "sched-diag",
			Usage:       "Show the queue and the open windows",
			Description: cli.Examples("miner sealing sched-diag"),
			Flags:       []urfave.Flag{cli.Switch("force-sched", "has no effect, and is accepted as in Lotus; the scheduler already runs after every event"), cli.JSONFlag()},
			Action:      cli.OnMiner(showSchedDiag),
		}), cli.Watchable(&urfave.Command{
			Name:        "queue",
			Usage:       "Count the tasks that wait, by reason",
			Description: cli.Examples("miner sealing queue --watch"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      cli.OnMiner(showQueue),
		}), historyCommand(), abortCommand(), cordonCommand(), drainCommand(), uncordonCommand(), forgetCommand(), workerTasksCommand(), {
			Name:        "data-cid",
			Usage:       "Have a worker compute a file's piece CID",
			Description: cli.Examples("miner sealing data-cid data.car"),
			ArgsUsage:   "FILE",
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      cli.OnMiner(showDataCid),
		}},
	}
}

func showWhy(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	wait, err := miner.SealingWhy(c.Context, number)
	if err != nil {
		return err
	}
	return cli.Show(c, wait, func(p *cli.Printer, wait api.Wait) {
		p.Linef("Sector %d: %s", number, wait.Summary)
		if wait.NeverFits {
			p.Linef("Its task %s, even an idle one: attach one that can run it, or change a worker's tasks or resources.", cli.Bad(neverFits))
		}
		if !wait.ExpectedStart.IsZero() {
			p.Linef("Expected start: %s.", inAbout(wait.ExpectedStart))
		}
		printRefusals(p, wait, c.Bool("all"))
	})
}

// maxRefusalsShown is the size of fleet above which workers are summed up by rule.
const maxRefusalsShown = 10

func printRefusals(p *cli.Printer, wait api.Wait, all bool) {
	var rows [][]any
	if len(wait.Workers) > maxRefusalsShown && !all {
		for _, group := range wait.Groups {
			rows = append(rows, []any{group.Count, group.Example.Worker, group.Example.Reason})
		}
		p.Table([]any{"Workers", "Closest", "Reason"}, rows)
		return
	}
	for _, refusal := range wait.Workers {
		rows = append(rows, []any{refusal.Worker, refusal.Reason})
	}
	if len(rows) > 0 {
		p.Table([]any{"Worker", "Reason"}, rows)
	}
}

func showQueue(c *urfave.Context, miner *api.Miner) error {
	queue, err := miner.SealingQueue(c.Context)
	if err != nil {
		return err
	}
	return cli.Show(c, queue, func(p *cli.Printer, queue []api.QueueGroup) {
		if len(queue) == 0 {
			p.Linef("Nothing waits.")
			return
		}
		var tasks, others [][]any
		for _, group := range queue {
			sectors := strings.Trim(fmt.Sprint(group.Sectors), "[]")
			if group.State != "" {
				others = append(others, []any{group.State, group.Count, sectors, group.Reason})
			} else {
				tasks = append(tasks, []any{group.Task.Short(), group.Count, elapsed(group.Since, time.Now()), sectors, group.Reason})
			}
		}
		if len(tasks) > 0 {
			p.Table([]any{"Task", "Waiting", "Longest", "First sectors", "Reason"}, tasks)
		} else {
			p.Linef("No task waits.")
		}
		if len(others) > 0 {
			p.Linef("")
			p.Table([]any{"State", "Waiting", "First sectors", "Reason"}, others)
		}
	})
}

func showSchedDiag(c *urfave.Context, miner *api.Miner) error {
	diag, err := miner.SealingSchedDiag(c.Context, c.Bool("force-sched"))
	if err != nil {
		return err
	}
	return cli.Show(c, diag, func(p *cli.Printer, diag api.SchedDiag) {
		queue := diag.SchedInfo
		p.Linef("Queued tasks: %d. Open windows: %d.", len(queue.Requests), len(queue.OpenWindows))
		var rows [][]any
		for _, request := range queue.Requests {
			rows = append(rows, []any{request.SchedID, request.Sector.Number, request.TaskType.Short(), request.Priority})
		}
		if len(rows) > 0 {
			p.Table([]any{"Sched ID", "Sector", "Task", "Priority"}, rows)
		}
	})
}

type dataCid struct {
	PieceCID string
	Size     abi.PaddedPieceSize
}

func showDataCid(c *urfave.Context, miner *api.Miner) error {
	file, size, err := cli.OpenInput(c.Args().First())
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := miner.ComputeDataCid(c.Context, piece.SizeFor(size).Unpadded(), io.LimitReader(file, size))
	if err != nil {
		return err
	}
	return cli.Show(c, dataCid{info.PieceCID.String(), info.Size}, func(p *cli.Printer, result dataCid) {
		p.Linef("%s %d", result.PieceCID, result.Size)
	})
}
