package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func logCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "log",
		Usage:       "Show the cause and the last output of a sector's latest failed attempt",
		ArgsUsage:   "N",
		Description: cli.Examples("miner sectors log 12", "miner sectors log 12 --all"),
		Flags:       []urfave.Flag{cli.Switch("all", "show every attempt that failed, was lost or was aborted"), cli.JSONFlag()},
		Action:      onSector(showLog),
	}
}

func showLog(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	sector, err := miner.SectorInfo(c.Context, number)
	if err != nil {
		return err
	}
	failed := slices.DeleteFunc(sector.Attempts, func(a api.Attempt) bool { return a.Error == "" })
	if len(failed) == 0 {
		return fmt.Errorf("no attempt of sector %d has failed: `miner sectors status %[1]d` shows where it is", number)
	}
	if !c.Bool("all") {
		failed = failed[len(failed)-1:]
	}
	return cli.Show(c, failed, func(p *cli.Printer, attempts []api.Attempt) {
		for _, a := range attempts {
			p.Linef("%s", cli.Bold(fmt.Sprintf("%s on %s, call %s: %s at %s", a.Task, a.Worker, a.Call, a.Outcome, a.Ended.Local().Format(time.DateTime))))
			for line := range strings.Lines(a.Error) {
				p.Linef("%s", line)
			}
		}
	})
}
