package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

const drainPoll = 500 * time.Millisecond

func cordonCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "cordon",
		Usage:       "Start no new sector on a worker",
		ArgsUsage:   "NAME",
		Description: "Sectors whose files are already on the worker go on. The cordon stays when the miner or the worker restarts.\n\n" + cli.Examples("miner sealing cordon box-3"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			if err := miner.WorkerCordon(c.Context, c.Args().First(), false); err != nil {
				return err
			}
			return cli.Donef(c, "%s takes no new sectors.", c.Args().First())
		}),
	}
}

func uncordonCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "uncordon",
		Usage:       "Put a worker back to full use, after a cordon, a drain or being set aside",
		ArgsUsage:   "NAME",
		Description: cli.Examples("miner sealing uncordon box-3"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			if err := miner.WorkerUncordon(c.Context, c.Args().First()); err != nil {
				return err
			}
			return cli.Donef(c, "%s is in full use.", c.Args().First())
		}),
	}
}

func drainCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "drain",
		Usage:     "Empty a worker, and say when it is safe to stop",
		ArgsUsage: "NAME",
		Description: "The worker is cordoned, its running tasks finish, and their sectors go on elsewhere if they can.\n" +
			"Interrupting the wait does not end the drain: `uncordon` does.\n\n" +
			cli.Examples("miner sealing drain box-3 && ssh box-3 poweroff", "miner sealing drain box-3 --no-wait --json"),
		Flags:  []urfave.Flag{cli.Switch("no-wait", "show what is left, and return"), cli.JSONFlag()},
		Action: cli.OnMiner(drain),
	}
}

func drain(c *urfave.Context, miner *api.Miner) error {
	if err := miner.WorkerCordon(c.Context, c.Args().First(), true); err != nil {
		return err
	}
	var shown string
	for {
		status, err := miner.WorkerDrainStatus(c.Context, c.Args().First())
		line := describeDrain(status)
		switch {
		case c.Err() != nil:
			return errors.New("interrupted; the drain goes on")
		case cli.IsGone(err):
			line = "The miner is away; waiting for it."
		case err != nil && shown != "" && mayAttach(c.Context, miner, c.Args().First()): // as just after a restart of the miner
			line = c.Args().First() + " is not attached; waiting for it."
		case err != nil:
			return fmt.Errorf("%w. The drain is stored, and holds until `miner sealing uncordon`", err)
		case status.Safe || c.Bool("no-wait"):
			return cli.Show(c, status, func(p *cli.Printer, _ api.DrainStatus) { p.Linef("%s", line) })
		case len(status.Tasks)+len(status.Unfinished) == 0:
			return fmt.Errorf("%s was uncordoned meanwhile", status.Worker)
		}
		if line != shown {
			cli.Notef(c, "%s", line)
			shown = line
		}
		timing.Pause(c.Context, drainPoll) // the next round reports an interrupt
	}
}

// mayAttach reports whether a worker is still within the worker timeout, or has just attached.
func mayAttach(ctx context.Context, miner *api.Miner, name string) bool {
	roster, err := miner.WorkerRoster(ctx)
	return cli.IsGone(err) || slices.ContainsFunc(roster, func(w api.WorkerStatus) bool {
		return strings.EqualFold(w.Name, name) && w.State != api.WorkerDead
	})
}

func describeDrain(status api.DrainStatus) string {
	if status.Safe && status.Stored > 0 {
		return fmt.Sprintf("%s is safe to stop. Sealed sectors that cannot be read or proved while it is away: %d.", status.Worker, status.Stored)
	}
	if status.Safe {
		return status.Worker + " is safe to stop."
	}
	var left []string
	for _, task := range status.Tasks {
		left = append(left, fmt.Sprintf("the %s of sector %d", task.Task.Short(), task.Sector.Number))
	}
	byState := map[api.SectorState][]string{}
	for _, sector := range status.Unfinished {
		byState[sector.State] = append(byState[sector.State], sector.Number.String())
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		left = append(left, fmt.Sprintf("the files of sector %s (%s)", strings.Join(byState[state], ", "), state))
	}
	return fmt.Sprintf("%s still has %s.", status.Worker, strings.Join(left, "; "))
}

// printStanding adds to a worker's entry in `sealing workers`.
func printStanding(p *cli.Printer, standing api.Standing) {
	switch {
	case standing.Draining:
		printField(p, "Standing", cli.Notice("draining"))
	case standing.Cordoned:
		printField(p, "Standing", cli.Notice("cordoned"))
	}
	for _, aside := range standing.SetAside {
		what := aside.Task.Short()
		if aside.GPU != "" {
			what = aside.GPU
		}
		layout := time.TimeOnly
		if time.Until(aside.Until) > 12*time.Hour {
			layout = time.DateTime
		}
		printField(p, "Set aside", cli.Bad(fmt.Sprintf("%s until %s: %s", what, aside.Until.Local().Format(layout), aside.Reason)))
	}
}
