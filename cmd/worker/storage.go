package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

func storageCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "storage",
		Usage: "Change and show the worker's paths",
		Subcommands: append(cli.StorageCommands(cli.Worker, onPaths), &urfave.Command{
			Name:        "list",
			Usage:       "List the worker's paths",
			Description: cli.Examples("worker storage list"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      cli.OnWorker(listPaths),
		}),
	}
}

func onPaths(action cli.PathsAction) urfave.ActionFunc {
	return cli.OnWorker(func(c *urfave.Context, worker *api.Worker) error {
		return action(c, cli.LocalPaths{
			List:       worker.StorageLocal,
			Attach:     worker.StorageAddLocal,
			Detach:     worker.StorageDetachLocal,
			Redeclare:  worker.StorageRedeclareLocal,
			OnlyCopies: worker.StorageOnlyCopies,
		})
	})
}

func listPaths(c *urfave.Context, worker *api.Worker) error {
	paths, err := worker.Paths(c.Context)
	if err != nil {
		return err
	}
	return cli.Show(c, paths, func(p *cli.Printer, paths []storiface.StoragePath) {
		var rows [][]any
		for _, path := range paths {
			rows = append(rows, []any{path.ID, path.LocalPath, cli.PathUse(path.CanSeal, path.CanStore), path.Weight})
		}
		p.Table([]any{"Path", "Directory", "Use", "Weight"}, rows)
	})
}
