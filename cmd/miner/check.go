package main

import (
	"fmt"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func checkCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "check",
		Usage:     "Compare stored files with the checksums taken when they were stored",
		ArgsUsage: "[N...]",
		Description: "Without numbers it checks every sealed sector. Each file is read where it is.\n" +
			"It says what to do about each problem, and exits with an error if there is one.\n\n" +
			cli.Examples("miner sectors check", "miner sectors check 3-7,12 --quick"),
		Flags: []urfave.Flag{
			cli.Switch("quick", "check only that the files exist, and that the replica has the right size"),
			&urfave.IntFlag{Name: "parallel", Value: 4, Usage: "check `N` sectors at once"},
			cli.JSONFlag(),
		},
		Action: cli.OnMiner(checkSectors),
	}
}

func checkSectors(c *urfave.Context, miner *api.Miner) error {
	if err := cli.RequirePositive(c, "parallel"); err != nil {
		return err
	}
	numbers, err := sectorsToCheck(c, miner)
	if err != nil {
		return err
	}
	checks := make([]api.SectorCheck, len(numbers))
	group, ctx := errgroup.WithContext(c.Context)
	group.SetLimit(c.Int("parallel"))
	for i, number := range numbers {
		group.Go(func() (err error) {
			checks[i], err = miner.SectorCheck(ctx, number, c.Bool("quick"))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := cli.Show(c, checks, printChecks); err != nil {
		return err
	}
	if bad := countBad(checks); bad > 0 {
		return cli.WithCode(cli.CodeSomeFailed, fmt.Errorf("%d of %d sectors failed the check", bad, len(checks)))
	}
	return nil
}

func sectorsToCheck(c *urfave.Context, miner *api.Miner) (numbers []abi.SectorNumber, err error) {
	if c.Args().Present() {
		return sectorNumbers(c)
	}
	sectors, err := briefSectors(c.Context, miner)
	for _, sector := range sectors {
		if len(sector.Stored) > 0 {
			numbers = append(numbers, sector.Number)
		}
	}
	return numbers, err
}

func countBad(checks []api.SectorCheck) (bad int) {
	for _, check := range checks {
		if !check.OK {
			bad++
		}
	}
	return bad
}

func printChecks(p *cli.Printer, checks []api.SectorCheck) {
	printFindings(p, checks)
	p.Linef("Sectors checked: %d. In order: %d.", len(checks), len(checks)-countBad(checks))
}

func printFindings(p *cli.Printer, checks []api.SectorCheck) {
	for _, check := range checks {
		for _, file := range check.Files {
			name := cli.Sprintf("Sector %d: %s", check.Number, file.File)
			if file.Path != "" {
				name += cli.Sprintf(" on path %s", file.Path)
			}
			if file.Remedy != "" {
				p.Linef("%s is %s: %s", name, cli.Bad(file.Status), file.Detail)
				p.Linef("  To mend it, %s.", file.Remedy)
			} else if file.Detail != "" {
				p.Linef("%s is %s: %s", name, cli.Notice(file.Status), file.Detail)
			}
		}
	}
}
