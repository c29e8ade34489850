package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

// maxPoStRows keeps the report on a large proof readable. --json has everything.
const maxPoStRows = 20

type postMethod = func(context.Context, api.PoStOptions) (api.PoSt, error)

func provingCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "proving",
		Usage:       "Prove that the sealed sectors are still there",
		Description: cli.Examples("miner proving workers", "miner proving window"),
		Subcommands: []*urfave.Command{
			postCommand("window", "Window PoSt", "over every sealed sector, or those given", "10m", "30m",
				func(miner *api.Miner) postMethod { return miner.ProvingWindow }),
			postCommand("winning", "Winning PoSt", "of one sector, drawn from all that are sealed or from those given", "10s", "5m",
				func(miner *api.Miner) postMethod { return miner.ProvingWinning }),
			{
				Name:        "workers",
				Usage:       "List the PoSt workers and what they are doing",
				Description: cli.Examples("miner proving workers --json"),
				Flags:       []urfave.Flag{absentFlag(), cli.JSONFlag()},
				Action:      cli.OnMiner(listPoStWorkers),
			},
		},
	}
}

func postCommand(name, title, scope, patience, timeout string, method func(*api.Miner) postMethod) *urfave.Command {
	return &urfave.Command{
		Name:      name,
		Usage:     "Make and verify a " + title + " " + scope,
		ArgsUsage: "[N...]",
		Description: "It fails unless there is a verified proof. Sectors that cannot be read are listed with the reason.\n\n" +
			cli.Examples("miner proving "+name, "miner proving "+name+" 3-7,12 --json"),
		Flags: []urfave.Flag{
			&urfave.StringFlag{Name: "randomness", Value: "random", Usage: "64 `HEX` digits, or random"},
			&urfave.DurationFlag{Name: "patience", DefaultText: patience, Usage: "start a second worker on a partition after this `TIME`"},
			&urfave.DurationFlag{Name: "timeout", DefaultText: timeout, Usage: "give up after this `TIME`"},
			cli.JSONFlag(),
		},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			options, err := postOptions(c)
			if err != nil {
				return err
			}
			post, err := method(miner)(c.Context, options)
			if err != nil {
				return err
			}
			if err := cli.Show(c, post, func(p *cli.Printer, post api.PoSt) { printPoSt(p, title, post) }); err != nil || post.Verified {
				return err
			}
			return errors.New(post.Error)
		}),
	}
}

func postOptions(c *urfave.Context) (options api.PoStOptions, err error) {
	for _, flag := range []string{"patience", "timeout"} {
		if c.IsSet(flag) {
			if err := cli.RequirePositive(c, flag); err != nil {
				return options, err
			}
		}
	}
	options.Patience, options.Timeout = c.Duration("patience"), c.Duration("timeout")
	if options.Sectors, err = sectorNumbers(c); err != nil {
		return options, err
	}
	if text := strings.ToLower(units.Trim(c.String("randomness"))); text != "random" {
		options.Randomness, err = hex.DecodeString(strings.TrimPrefix(text, "0x"))
		if err != nil || len(options.Randomness) != abi.RandomnessLength {
			return options, fmt.Errorf("--randomness must be 64 hex digits or the word random, not %q", text)
		}
	}
	return options, nil
}

func printPoSt(p *cli.Printer, title string, post api.PoSt) {
	var rows [][]any
	for _, attempt := range post.Attempts {
		if len(post.Attempts) <= maxPoStRows || attempt.Outcome != api.OutcomeDone {
			rows = append(rows, []any{attempt.Partition, attempt.Worker, attempt.Outcome, attempt.Took.Round(time.Millisecond), attempt.Error})
		}
	}
	printSome(p, []any{"Partition", "Worker", "Outcome", "Took", "Error"}, rows)
	rows = nil
	for _, sector := range post.Skipped {
		rows = append(rows, []any{sector.Number, sector.Reason})
	}
	printSome(p, []any{"Skipped", "Reason"}, rows)
	if !post.Verified {
		return
	}

	scope := fmt.Sprintf("%d sectors", len(post.Sectors))
	if len(post.Sectors) == 1 {
		scope = fmt.Sprintf("sector %d", post.Sectors[0])
	}
	p.Linef("The %s of %s is %s, and took %s.", title, scope, cli.Good("valid"), post.Took.Round(time.Millisecond))
	if len(post.Skipped) > 0 {
		p.Linef("%s", cli.Notice(fmt.Sprintf("%d skipped, which a chain would count as faulty.", len(post.Skipped))))
	}
	if post.InsecureParams {
		p.Linef("%s", cli.Notice("It was made with INSECURE parameters, for development only."))
	}
}

func printSome(p *cli.Printer, header []any, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	p.Table(header, rows[:min(len(rows), maxPoStRows)])
	if len(rows) > maxPoStRows {
		p.Linef("and %d more, which --json lists", len(rows)-maxPoStRows)
	}
	p.Linef("")
}
