package main

import (
	"context"
	"os"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/child"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/worker"
)

func setCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "set",
		Usage:       "Take the worker out of service, or put it back",
		Description: cli.Examples("worker set --enabled=false && worker wait-quiet && worker stop"),
		Flags:       []urfave.Flag{cli.Switch("enabled", "whether the miner gives it new tasks"), cli.JSONFlag()},
		Action: cli.OnWorker(func(c *urfave.Context, client *api.Worker) error {
			if !c.IsSet("enabled") {
				return cli.Usagef("say what to set: --enabled=true or --enabled=false")
			}
			if err := client.SetEnabled(c.Context, c.Bool("enabled")); err != nil {
				return err
			}
			return cli.Donef(c, "The worker is %s.", describeEnabled(c.Bool("enabled")))
		}),
	}
}

func describeEnabled(enabled bool) cli.Styled {
	if enabled {
		return cli.Good("enabled")
	}
	return cli.Bad("disabled")
}

func waitQuietCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "wait-quiet",
		Usage:       "Wait until the worker has no task",
		Description: cli.Examples("worker wait-quiet && reboot"),
		Action: cli.OnWorker(func(c *urfave.Context, client *api.Worker) error {
			return client.WaitQuiet(c.Context)
		}),
	}
}

func stopCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "stop",
		Usage: "Stop the worker; its running tasks go on",
		Description: "The next `worker run` on the repo adopts them, so a restart or an upgrade loses no work.\n\n" +
			cli.Examples("worker stop", "worker stop --abort-tasks"),
		Flags:  []urfave.Flag{cli.Switch("abort-tasks", "end the running tasks too, even if the worker has stopped already"), cli.JSONFlag()},
		Action: stop,
	}
}

func stop(c *urfave.Context) error {
	abort := c.Bool("abort-tasks")
	err := cli.OnWorker(func(c *urfave.Context, client *api.Worker) error {
		shutdown := client.Shutdown
		if abort {
			shutdown = client.ShutdownAborting
		}
		if err := shutdown(c.Context); err != nil {
			return err
		}
		return cli.Worker.AwaitStop(c, func(ctx context.Context) error {
			_, err := client.Version(ctx)
			return err
		})
	})(c)
	// A worker that is named by its address may be another box's, and the repo here not its own.
	if os.Getenv("WORKER_API_INFO") != "" || err != nil && !cli.IsGone(err) {
		return err
	}
	return settleTasks(c, abort, err)
}

// settleTasks ends, or tells of, the tasks that run in a repo without their worker.
// gone is why there was no worker to stop, if so.
func settleTasks(c *urfave.Context, abort bool, gone error) error {
	repo, err := cli.Path(c.Path("repo"))
	if err != nil {
		return err
	}
	running, err := worker.RunningTasks(repo)
	switch {
	case err != nil:
		return err
	case abort && (running > 0 || gone != nil && namedPathExists(repo)):
		if err := worker.AbortTasks(repo); err != nil {
			return err
		}
		return cli.Donef(c, "Tasks ended in %s: %d.", repo, running)
	case running > 0:
		cli.Notef(c, "Tasks still running: %d. The next `worker run` adopts them; `worker stop --abort-tasks` ends them.", running)
	}
	return gone
}

func superviseCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "supervise",
		Usage:     "Watch over one task for a worker, which may come and go",
		ArgsUsage: "JOB",
		Hidden:    true,
		Action:    func(c *urfave.Context) error { return child.Supervise(c.Context, c.Args().First()) },
	}
}
