// Miner runs a Sealyard cluster's scheduler, and is the client that operates it.
package main

import (
	"os"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func main() { os.Exit(cli.Main(newApp())) }

func newApp() *urfave.App {
	return &urfave.App{
		Name:  "miner",
		Usage: "Seal Filecoin sectors across a cluster of workers",
		Description: "Commands talk to the miner that MINER_API_INFO names, or else to the one in --repo.\n\n" + cli.Examples(
			"miner demo",
			"miner run --listen 0.0.0.0:2345",
			"miner auth api-info --perm worker",
			"miner sectors seal --wait notes.txt"),
		Flags: []urfave.Flag{&urfave.PathFlag{
			Name:    "repo",
			Aliases: []string{"miner-repo"},
			EnvVars: []string{cli.Miner.RepoVariable},
			Value:   cli.Miner.DefaultRepo,
			Usage:   "the miner's `DIR`",
		}},
		Metadata: settings().With(effects.Metadata()),
		Commands: []*urfave.Command{
			runCommand(),
			stopCommand(),
			infoCommand(),
			cli.Miner.WaitAPICommand(),
			cli.ConfigCommand("miner", runCommand()),
			cli.Miner.LogCommand(),
			demoCommand(),
			piecesCommand(),
			sectorsCommand(),
			sealingCommand(),
			provingCommand(),
			chainCommand(),
			storageCommand(),
			machinesCommand(),
			planCommand(),
			backupCommand(),
			restoreCommand(),
			databaseCommand(),
			authCommand(),
			dashboardCommand(),
			cli.ParamsCommand(params.Verifying, "verifying keys"),
			cli.CompletionCommand("miner"),
			cli.ExecuteCommand(true),
		},
	}
}
