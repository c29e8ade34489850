package main

import (
	"slices"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/proof/flavour"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

func resourcesCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "resources",
		Usage: "Show the overrides of what tasks need, each with its source",
		Description: "The values are those of the running worker, or else those of this environment and config.toml.\n" +
			"PC1_32G_MIN_MEMORY is for one sector size, and beats PC1_MIN_MEMORY, which is for all.\n\n" +
			cli.Examples("worker resources --all | grep PC1_32G"),
		Flags: append(engineFlags(),
			cli.Switch("all", "also show the values that nothing overrides"),
			cli.Switch("default", "show the defaults, whatever is set"),
			cli.JSONFlag(),
		),
		Action: showResources,
	}
}

func showResources(c *urfave.Context) error {
	settings, err := resourceSettings(c)
	if err != nil {
		return err
	}
	if !c.Bool("all") && !c.Bool("default") {
		settings = slices.DeleteFunc(settings, func(s storiface.Setting) bool { return s.Source == storiface.SourceDefault })
	}
	return cli.Show(c, settings, func(p *cli.Printer, settings []storiface.Setting) {
		if len(settings) == 0 {
			p.Linef("# Nothing is overridden; --all shows the defaults.")
		}
		var rows [][]any
		for _, setting := range settings {
			rows = append(rows, []any{cli.Assignment(setting), "# " + setting.Source})
		}
		p.Table(nil, rows)
	})
}

func resourceSettings(c *urfave.Context) (settings []storiface.Setting, err error) {
	if c.Bool("default") {
		defaults, err := storiface.ReadOverrides(nil)
		return defaults.Settings, err
	}
	err = cli.OnWorker(func(c *urfave.Context, worker *api.Worker) (err error) {
		settings, err = worker.ResourceSettings(c.Context)
		return err
	})(c)
	if !cli.IsGone(err) {
		return settings, err
	}

	overrides, err := flavour.Own().ReadOverrides()
	if err != nil {
		return nil, err
	}
	passes, err := nativePasses(c)
	if err != nil {
		return nil, err
	}
	if passes > 0 {
		sdr.SetResources(overrides, passes)
	}
	cli.Notef(c, "No worker is running, so these come from this environment and the repo's settings.")
	for _, warning := range overrides.Warnings {
		cli.Warnf(c, "%s", warning)
	}
	return overrides.Settings, nil
}
