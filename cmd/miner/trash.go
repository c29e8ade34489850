package main

import (
	"strings"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

func trashCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "trash",
		Usage: "Manage what was deleted from long-term paths in the last day",
		Subcommands: []*urfave.Command{{
			Name:        "list",
			Usage:       "List the trash of every path in reach",
			Description: cli.Examples("miner storage trash list"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      cli.OnMiner(listTrash),
		}, {
			Name:        "restore",
			Usage:       "Bring a removed sector back from the trash, or the files that a sealed sector lacks",
			ArgsUsage:   "N...",
			Description: cli.Examples("miner storage trash restore 12"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      onSectors(restoreTrash),
		}, {
			Name:      "empty",
			Usage:     "Delete the trash for good",
			ArgsUsage: "[N...]",
			Description: "Without numbers, it deletes all of the trash. You need not do this to make room: the trash is deleted\n" +
				"when new files need its space.\n\n" + cli.Examples("miner storage trash empty 12"),
			Flags:  []urfave.Flag{cli.ReallyDoItFlag("do not ask first"), cli.JSONFlag()},
			Action: cli.OnMiner(emptyTrash),
		}},
	}
}

// A trashView is a trashed file with its type by name.
type trashView struct {
	Number  abi.SectorNumber
	File    string
	Path    storiface.PathID
	Bytes   int64
	Deleted time.Time
}

func viewsOf(files []storiface.TrashedFile) (views []trashView) {
	for _, t := range files {
		views = append(views, trashView{t.Sector.Number, t.Type.String(), t.Path, t.Bytes, t.Deleted})
	}
	return views
}

func listTrash(c *urfave.Context, miner *api.Miner) error {
	listing, err := miner.TrashList(c.Context)
	if err != nil {
		return err
	}
	warnOfUnanswered(c, listing)
	return cli.Show(c, viewsOf(listing.Files), func(p *cli.Printer, views []trashView) {
		var rows [][]any
		for _, t := range views {
			rows = append(rows, []any{t.Number, t.File, units.Bytes(t.Bytes), units.Duration(max(0, time.Since(t.Deleted)).Round(time.Second)), t.Path})
		}
		p.Table([]any{"Sector", "File", "Size", "Age", "Path"}, rows)
	})
}

func warnOfUnanswered(c *urfave.Context, listing api.TrashListing) {
	if len(listing.Unanswered) > 0 {
		cli.Warnf(c, "the trash of these workers is left out, since they did not answer: %s", strings.Join(listing.Unanswered, ", "))
	}
}

func restoreTrash(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	restored, err := miner.TrashRestore(c.Context, number)
	if err != nil {
		return err
	}
	return cli.Show(c, viewsOf(restored), func(p *cli.Printer, views []trashView) {
		for _, t := range views {
			p.Linef("Restored the %s file on path %s.", t.File, t.Path)
		}
		p.Linef("Sector %d is Sealed. `miner sectors check %d` reads its files.", number, number)
	})
}

func emptyTrash(c *urfave.Context, miner *api.Miner) error {
	numbers, err := sectorNumbers(c)
	if err != nil {
		return err
	}
	if err := cli.Confirm(c, "What is deleted from the trash cannot be restored. Go on?"); err != nil {
		return err
	}
	deleted, err := miner.TrashEmpty(c.Context, numbers)
	if err != nil {
		return err
	}
	warnOfUnanswered(c, deleted)
	var bytes int64
	for _, t := range deleted.Files {
		bytes += t.Bytes
	}
	return cli.Donef(c, "Files deleted: %d, of %s.", len(deleted.Files), units.Bytes(bytes))
}
