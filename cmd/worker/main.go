// Worker runs sealing tasks for a Sealyard miner, and is the client that operates one worker.
package main

import (
	"os"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
)

func main() { os.Exit(cli.Main(newApp())) }

func newApp() *urfave.App {
	return &urfave.App{
		Name:  "worker",
		Usage: "Run sealing tasks for a miner",
		Description: "Commands talk to the worker that WORKER_API_INFO names, or else to the one in --repo.\n\n" + cli.Examples(
			"worker doctor",
			"MINER_API_INFO=... worker run",
			"worker tasks disable PC1"),
		Flags: []urfave.Flag{
			&urfave.PathFlag{
				Name:    "repo",
				Aliases: []string{"worker-repo", "workerrepo"},
				EnvVars: []string{cli.Worker.RepoVariable, "LOTUS_WORKER_PATH", "WORKER_PATH"},
				Value:   cli.Worker.DefaultRepo,
				Usage:   "the worker's `DIR`",
			},
			&urfave.PathFlag{
				Name:    "miner-repo",
				Aliases: []string{"storagerepo"},
				EnvVars: []string{cli.Miner.RepoVariable, "LOTUS_MINER_PATH", "LOTUS_STORAGE_PATH"},
				Value:   cli.Miner.DefaultRepo,
				Usage:   "the `DIR` of a miner on this box, unless MINER_API_INFO is set",
			},
			&urfave.BoolFlag{Name: "enable-gpu-proving", EnvVars: lotusVariable("enable-gpu-proving"), Value: true, Usage: "use this box's GPUs"},
			&urfave.PathFlag{Name: "panic-reports", EnvVars: []string{"LOTUS_PANIC_REPORT_PATH"}, Hidden: true},
		},
		Metadata: settings().With(effects.Metadata()),
		Commands: []*urfave.Command{
			runCommand(),
			stopCommand(),
			cli.Worker.WaitAPICommand(),
			cli.ConfigCommand("worker", runCommand()),
			cli.Worker.LogCommand(),
			doctorCommand(),
			benchCommand(),
			infoCommand(),
			resourcesCommand(),
			tasksCommand(),
			storageCommand(),
			setCommand(),
			waitQuietCommand(),
			cli.WorkerParamsCommand(taskFlags(), ownTasks),
			cli.ExecuteCommand(false),
			superviseCommand(),
			cli.CompletionCommand("worker"),
		},
	}
}
