package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

// ifSupported drops the error of a lotus-miner, or of an older miner, that lacks a method. The answer is blank then.
func ifSupported[T any](answer T, err error) (T, error) {
	if errors.Is(err, api.ErrUnsupported) {
		err = nil
	}
	return answer, err
}

// rosterOf falls back on the attached workers of a miner that keeps no roster.
func rosterOf(ctx context.Context, miner *api.Miner) ([]api.WorkerStatus, error) {
	roster, err := miner.WorkerRoster(ctx)
	if !errors.Is(err, api.ErrUnsupported) {
		return roster, err
	}
	stats, err := miner.WorkerStats(ctx)
	if err != nil {
		return nil, err
	}
	standings, err := ifSupported(miner.WorkerStandings(ctx))
	for session, worker := range stats {
		status := api.WorkerStatus{Name: worker.Info.Hostname, Session: session, State: api.WorkerEnabled, WorkerStats: worker}
		if !worker.Enabled {
			status.State, status.Troubles = api.WorkerDisabled, []string{cmp.Or(worker.Problem, "it is disabled")}
		}
		if at := slices.IndexFunc(standings, func(s api.Standing) bool { return s.Worker == status.Name }); at >= 0 {
			status.Standing = standings[at]
		}
		roster = append(roster, status)
	}
	slices.SortFunc(roster, func(a, b api.WorkerStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), bytes.Compare(a.Session[:], b.Session[:]))
	})
	return roster, err
}

func forgetCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "forget",
		Usage:     "Stop listing a worker that is dead or missing",
		ArgsUsage: "NAME",
		Description: "No sector and no file is touched. A worker that comes back is listed again.\n\n" +
			cli.Examples("miner sealing forget box-3"),
		Flags: []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			if err := miner.WorkerForget(c.Context, c.Args().First()); err != nil {
				return err
			}
			return cli.Donef(c, "%s is forgotten.", c.Args().First())
		}),
	}
}

func historyCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "history",
		Usage:       "List the attempts that have ended on a worker, newest first",
		ArgsUsage:   "NAME",
		Description: "The worker may be dead or forgotten.\n\n" + cli.Examples("miner sealing history box-3 --limit 200"),
		Flags:       []urfave.Flag{&urfave.IntFlag{Name: "limit", Value: 50, Usage: "list at most `N` attempts"}, cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			attempts, err := miner.WorkerAttempts(c.Context, c.Args().First(), 0, c.Int("limit"))
			if err != nil {
				return err
			}
			return cli.Show(c, attempts, printHistory)
		}),
	}
}

func printHistory(p *cli.Printer, attempts []api.SectorAttempt) {
	var rows [][]any
	for _, a := range attempts {
		rows = append(rows, []any{a.Sector, a.Task, a.Outcome, a.Ended.Local().Format(time.DateTime), elapsed(a.Started, a.Ended), a.Headline()})
	}
	p.Table([]any{"Sector", "Task", "Outcome", "Ended", "Took", "Note"}, rows)
}
