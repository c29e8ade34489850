package main

import (
	"context"
	"errors"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/cli"
)

func setCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "set",
		Usage:       "Take the worker out of service, or put it back",
		Description: cli.Examples("worker set --enabled=false && worker wait-quiet && worker stop"),
		Flags:       []urfave.Flag{cli.Switch("enabled", "whether the miner gives it new tasks")},
		Action: cli.OnWorker(func(c *urfave.Context, worker *api.Worker) error {
			if !c.IsSet("enabled") {
				return errors.New("say what to set: --enabled=true or --enabled=false")
			}
			if err := worker.SetEnabled(c.Context, c.Bool("enabled")); err != nil {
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
		Name:  "wait-quiet",
		Usage: "Wait until the worker has no task",
		Action: cli.OnWorker(func(c *urfave.Context, worker *api.Worker) error {
			return worker.WaitQuiet(c.Context)
		}),
	}
}

func stopCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "stop",
		Usage: "Stop the worker, and the tasks that it runs",
		Action: cli.OnWorker(func(c *urfave.Context, worker *api.Worker) error {
			if err := worker.Shutdown(c.Context); err != nil {
				return err
			}
			return cli.Worker.AwaitStop(c, func(ctx context.Context) error {
				_, err := worker.Version(ctx)
				return err
			})
		}),
	}
}
