package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func sectorListCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:      "list",
		Usage:     "List all sectors, or those that pass every filter",
		ArgsUsage: "[N...]",
		Description: cli.Examples("miner sectors list", "miner sectors list 100-199 --not-state Sealed",
			`miner sectors retry "$(miner sectors list --state Failed --numbers)"`),
		Flags: []urfave.Flag{
			&urfave.StringSliceFlag{Name: "state", Aliases: []string{"states"}, Usage: "only those in a state of this `LIST`"},
			&urfave.StringSliceFlag{Name: "not-state", Usage: "only those in no state of this `LIST`"},
			&urfave.StringSliceFlag{Name: "worker", Usage: "only those with a task running on the worker of this `NAME`"},
			cli.Switch("empty", "only those without data; --empty=false gives the others"),
			cli.Switch("out-of-reach", "only those with a stored file that no path in reach holds"),
			cli.Switch("numbers", "print only their numbers"),
			cli.JSONFlag(),
		},
		Action: cli.OnMiner(listSectors),
	})
}

func listSectors(c *urfave.Context, miner *api.Miner) error {
	filter, err := readSectorFilter(c)
	if err != nil {
		return err
	}
	narrowed := *miner
	narrowed.SectorList, narrowed.SectorListBrief = filter.narrow(miner.SectorList), filter.narrow(miner.SectorListBrief)
	var sectors []api.Sector
	if c.Bool("json") && !c.Bool("numbers") {
		sectors, err = allPages(c.Context, narrowed.SectorList)
	} else {
		sectors, err = briefSectors(c.Context, &narrowed)
	}
	if err != nil {
		return err
	}
	sectors = slices.DeleteFunc(sectors, func(sector api.Sector) bool { return !filter.passes(sector) })
	if c.Bool("numbers") {
		return showNumbers(c, sectors)
	}
	return cli.Show(c, sectors, printSectors)
}

func showNumbers(c *urfave.Context, sectors []api.Sector) error {
	var numbers []abi.SectorNumber
	for _, sector := range sectors {
		numbers = append(numbers, sector.Number)
	}
	return cli.Show(c, numbers, func(p *cli.Printer, numbers []abi.SectorNumber) {
		for _, number := range numbers {
			p.Linef("%d", number)
		}
	})
}

// A sectorFilter's empty fields let every sector pass.
type sectorFilter struct {
	numbers           []abi.SectorNumber
	states, notStates []api.SectorState
	workers           []string
	empty             *bool
	outOfReach        bool
}

func readSectorFilter(c *urfave.Context) (f sectorFilter, err error) {
	for _, flag := range []string{"state", "not-state", "worker"} {
		if c.IsSet(flag) && len(cli.List(c, flag)) == 0 {
			return f, cli.Usagef("--%s is empty", flag) // or a script's unset variable would select every sector
		}
	}
	f.workers, f.outOfReach = cli.List(c, "worker"), c.Bool("out-of-reach")
	if c.IsSet("empty") {
		f.empty = new(c.Bool("empty"))
	}
	if f.states, err = readStates(c, "state"); err != nil {
		return f, err
	}
	if f.notStates, err = readStates(c, "not-state"); err != nil {
		return f, err
	}
	f.numbers, err = sectorNumbers(c)
	return f, err
}

func readStates(c *urfave.Context, flag string) (states []api.SectorState, err error) {
	known := api.SectorStates()
	for _, name := range cli.List(c, flag) {
		at := slices.IndexFunc(known, func(state api.SectorState) bool { return strings.EqualFold(string(state), name) })
		if at < 0 {
			return nil, cli.Usagef("--%s: %q is none of %s", flag, name, strings.Trim(fmt.Sprint(known), "[]"))
		}
		states = append(states, known[at])
	}
	return states, nil
}

func (f sectorFilter) passes(sector api.Sector) bool {
	_, named := slices.BinarySearch(f.numbers, sector.Number)
	return (len(f.numbers) == 0 || named) &&
		(len(f.states) == 0 || slices.Contains(f.states, sector.State)) &&
		!slices.Contains(f.notStates, sector.State) &&
		(len(f.workers) == 0 || slices.ContainsFunc(sector.Attempts, f.runsOnWorker)) &&
		(f.empty == nil || *f.empty == (len(sector.Pieces) == 0)) &&
		(!f.outOfReach || len(sector.OutOfReach) > 0)
}

func (f sectorFilter) runsOnWorker(attempt api.Attempt) bool {
	return attempt.Outcome == api.OutcomeRunning && slices.ContainsFunc(f.workers, func(name string) bool { return strings.EqualFold(name, attempt.Worker) })
}

type pageLister = func(ctx context.Context, from abi.SectorNumber, limit int) ([]api.Sector, error)

// narrow skips the pages that hold none of the filter's numbers.
func (f sectorFilter) narrow(list pageLister) pageLister {
	if len(f.numbers) == 0 {
		return list
	}
	return func(ctx context.Context, from abi.SectorNumber, limit int) ([]api.Sector, error) {
		next, _ := slices.BinarySearch(f.numbers, from)
		if next == len(f.numbers) {
			return nil, nil
		}
		return list(ctx, f.numbers[next], limit)
	}
}
