package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/demo"
)

func demoCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "demo",
		Usage:     "Seal a file on a cluster that lasts for this command only",
		ArgsUsage: "[FILE]",
		Description: "Starts a miner and two workers on loopback, seals FILE (at most 2032 bytes) into a 2KiB sector,\n" +
			"verifies the proof, reads the file back and cleans up. The first run also makes insecure\n" +
			"parameters, which takes some minutes. A GPU build uses a card for PC2 and C2, and fails if the\n" +
			"library falls back to the CPU.\n\n" + cli.Examples("miner demo", "miner demo notes.txt"),
		Flags: []urfave.Flag{cli.Switch("require-gpu", "fail on a box that has no GPU for this build")},
		Action: cli.CleaningUp(func(c *urfave.Context) (err error) {
			options := demo.Options{RequireGPU: c.Bool("require-gpu")}
			if c.Args().Present() {
				if options.File, err = cli.Path(c.Args().First()); err != nil {
					return err
				}
			}
			return demo.Run(c.Context, options, c.App.Writer)
		}),
	}
}
