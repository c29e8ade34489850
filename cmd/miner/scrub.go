package main

import (
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

func scrubCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "scrub",
		Usage:       "Show how far the slow check of all stored sectors has come, and what it has found",
		Description: "`miner run --scrub-interval` turns it on.\n\n" + cli.Examples("miner storage scrub"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			status, err := miner.ScrubStatus(c.Context)
			if err != nil {
				return err
			}
			return cli.Show(c, status, printScrub)
		}),
	}
}

func printScrub(p *cli.Printer, s api.Scrub) {
	if s.Interval == 0 {
		p.Linef("The scrub is off. `miner run --scrub-interval 720h` checks each stored sector once a month.")
	} else {
		p.Linef("A round takes %s. This one has checked %d of %d sectors, and skipped %d that were out of reach.", units.Duration(s.Interval), s.Checked, s.Sectors, s.Skipped)
	}
	if !s.LastRoundEnded.IsZero() {
		p.Linef("The last round ended at %s.", s.LastRoundEnded.Local().Format(time.DateTime))
	}
	printFindings(p, s.Findings)
	p.Linef("Sectors that have failed their latest check: %d.", len(s.Findings))
}
