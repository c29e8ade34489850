package main

import (
	"io"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/cli"
	"github.com/sealyard/sealyard/internal/piece"
)

func sealingCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "sealing",
		Usage: "Watch and steer the workers and the queue",
		Subcommands: []*urfave.Command{workersCommand(), jobsCommand(), {
			Name:        "why",
			Usage:       "Say what a sector waits for, and each worker's reason",
			ArgsUsage:   "SECTOR",
			Description: cli.Examples("miner sealing why 12"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      onSector(showWhy),
		}, {
			Name:   "sched-diag",
			Usage:  "Show the queue and the open windows",
			Flags:  []urfave.Flag{cli.Switch("force-sched", "accepted as in Lotus; a pass follows every event"), cli.JSONFlag()},
			Action: cli.OnMiner(showQueue),
		}, abortCommand(), {
			Name:      "data-cid",
			Usage:     "Have a worker compute a file's piece CID",
			ArgsUsage: "FILE",
			Flags:     []urfave.Flag{cli.JSONFlag()},
			Action:    cli.OnMiner(showDataCid),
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
		var rows [][]any
		for _, refusal := range wait.Workers {
			rows = append(rows, []any{refusal.Worker, refusal.Reason})
		}
		if len(rows) > 0 {
			p.Table([]any{"Worker", "Reason"}, rows)
		}
	})
}

func showQueue(c *urfave.Context, miner *api.Miner) error {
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
