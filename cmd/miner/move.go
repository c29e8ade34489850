package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

func moveCommands() []*urfave.Command {
	flags := func(to string) []urfave.Flag {
		return []urfave.Flag{
			&urfave.GenericFlag{Name: "to", Value: new(valueList), Usage: to},
			&urfave.StringFlag{Name: "rate", DefaultText: "no limit", Usage: "read at most this `RATE` from each path, such as 200MB/s or 1Gbit"},
			cli.Switch("dry-run", "list the moves, and make none"),
			cli.Switch("wait", "show progress until the last move has ended"),
			cli.JSONFlag(),
		}
	}
	const safely = "The old files go to the trash once their copies have matched their checksums.\nThe sectors stay provable, and the moves go on after a restart.\n\n"
	const among = "choose only the path with this `ID` (repeatable)"
	return []*urfave.Command{{
		Name:        "move",
		Usage:       "Move sealed sectors to a long-term path",
		ArgsUsage:   "N...",
		Description: safely + cli.Examples("miner storage move 12 20-29 --to $PATH_ID --wait"),
		Flags:       flags("the path's `ID`; if you give several, each sector goes to the emptiest"),
		Action: onMove(func(c *urfave.Context, request *api.MoveRequest) (err error) {
			if len(request.To) == 0 {
				return cli.Usagef("give the new path with --to: `miner storage list` has the IDs")
			}
			request.Sectors, err = sectorNumbers(c)
			return err
		}),
	}, {
		Name:        "evacuate",
		Usage:       "Move every sealed sector off a path",
		ArgsUsage:   "PATH-ID",
		Description: safely + cli.Examples("miner storage evacuate $PATH_ID --rate 200MB/s --wait"),
		Flags:       flags(among),
		Action: onMove(func(c *urfave.Context, request *api.MoveRequest) error {
			if request.From = storiface.PathID(units.Trim(c.Args().First())); request.From == "" {
				return cli.Usagef("the path's ID is empty")
			}
			return nil
		}),
	}, {
		Name:        "rebalance",
		Usage:       "Move sealed sectors until the long-term paths are about equally full",
		Description: safely + cli.Examples("miner storage rebalance --dry-run"),
		Flags:       flags(among),
		Action:      onMove(func(*urfave.Context, *api.MoveRequest) error { return nil }),
	}, movesCommand(), cancelMovesCommand()}
}

// onMove makes an action of a function that says what is to move.
func onMove(choose func(*urfave.Context, *api.MoveRequest) error) urfave.ActionFunc {
	return func(c *urfave.Context) (err error) {
		request := api.MoveRequest{DryRun: c.Bool("dry-run")}
		for _, id := range *c.Generic("to").(*valueList) {
			if units.Trim(id) == "" {
				return cli.Usagef("--to is empty")
			}
			request.To = append(request.To, storiface.PathID(units.Trim(id)))
		}
		if c.IsSet("rate") {
			if request.Rate, err = parseMoveRate(c.String("rate")); err != nil {
				return cli.Usagef("--rate: %w", err)
			}
		}
		if err := choose(c, &request); err != nil {
			return err
		}
		return cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error { return startMoves(c, miner, request) })(c)
	}
}

// withoutUnit is bits to a network engineer, and bytes to rsync.
var withoutUnit = regexp.MustCompile(`(?i)^[\d.\s]*([kmgt]i?)?$`)

func parseMoveRate(text string) (float64, error) {
	if text = units.Trim(text); strings.HasSuffix(text, "B") {
		text += "/s"
	}
	rate, err := units.ParseRate(text)
	if err != nil || withoutUnit.MatchString(text) || rate <= 0 || rate > 1e15 {
		return 0, errors.New("write a rate with its unit, such as 200MB/s, 200MiB/s or 1Gbit")
	}
	return rate, nil
}

// movesMade has End under --wait.
type movesMade struct {
	api.MovePlan
	End *api.MoveJob `json:",omitempty"`
}

func startMoves(c *urfave.Context, miner *api.Miner, request api.MoveRequest) error {
	plan, err := miner.MoveStart(c.Context, request)
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		cli.Warnf(c, "%s", warning)
	}
	made := movesMade{MovePlan: plan}
	if c.Bool("wait") && plan.Job != 0 {
		job, err := awaitMoves(c, miner, plan.Job)
		if err != nil {
			return err
		}
		made.End = &job
		if request.From != "" {
			if made.Left, err = leftOn(c, miner, request, job); err != nil {
				return err
			}
		}
	}
	if err := cli.Show(c, made, func(p *cli.Printer, made movesMade) { printMovesMade(p, made, request.DryRun) }); err != nil {
		return err
	}
	if made.End != nil && made.End.Failed+made.End.Canceled > 0 {
		return cli.WithCode(cli.CodeSomeFailed, fmt.Errorf("%d of %d moves were not made", made.End.Failed+made.End.Canceled, len(plan.Moves)))
	}
	if len(made.Left) > 0 {
		return cli.WithCode(cli.CodeSomeFailed, errors.New("some sectors stay where they are"))
	}
	return nil
}

// leftOn looks at a path again after its evacuation, which may have taken days.
func leftOn(c *urfave.Context, miner *api.Miner, request api.MoveRequest, job api.MoveJob) ([]string, error) {
	request.DryRun = true
	again, err := miner.MoveStart(c.Context, request)
	if len(again.Moves) > job.Failed+job.Canceled {
		again.Left = append(again.Left, "sectors that had no room at the start, or have arrived since: evacuate again")
	}
	return again.Left, err
}

func printMovesMade(p *cli.Printer, made movesMade, dryRun bool) {
	var bytes int64
	var rows [][]any
	for _, move := range made.Moves {
		bytes += move.Bytes
		rows = append(rows, []any{move.Sector, strings.Join(move.Files, ", "), units.Bytes(move.Bytes), move.From, move.To})
	}
	switch {
	case len(rows) == 0:
		p.Linef("There is nothing to move.")
	case dryRun:
		p.Table([]any{"Sector", "Files", "Size", "From", "To"}, rows)
		p.Linef("Moves that would be made: %d, of %s.", len(rows), units.Bytes(bytes))
	case made.End != nil:
		printMoveJob(p, *made.End)
	default:
		p.Linef("Job %d has begun. Moves: %d, of %s. `miner storage moves` shows its progress.", made.Job, len(rows), units.Bytes(bytes))
	}
	for _, left := range made.Left {
		p.Linef("Not moved: %s", cli.Notice(left))
	}
}
