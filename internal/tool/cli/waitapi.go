package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/timing"
)

const (
	apiPoll = 100 * time.Millisecond
	// probeTimeout keeps one address that swallows packets from using up the whole wait.
	probeTimeout = 5 * time.Second
)

// WaitAPICommand waits for a daemon that is starting. Its name and default are Lotus's.
func (d Daemon) WaitAPICommand() *urfave.Command {
	return &urfave.Command{
		Name:        "wait-api",
		Usage:       "Wait until the " + d.name + " answers",
		Description: "It fails at once if the token is refused.\n\n" + Examples(fmt.Sprintf("%[1]s wait-api --timeout 2m && %[1]s info", d.name)),
		Flags:       []urfave.Flag{&urfave.DurationFlag{Name: "timeout", Value: 30 * time.Second, Usage: "give up after this `TIME`; 0 is no limit"}, JSONFlag()},
		Action: func(c *urfave.Context) error {
			find, err := d.Locate(c.Path("repo"))
			if err != nil {
				return err
			}
			if err := awaitAnswer(c.Context, c.Duration("timeout"), func(ctx context.Context) error { return d.probe(ctx, find) }); err != nil {
				return err
			}
			return Donef(c, "The %s answers.", d.name)
		},
	}
}

func awaitAnswer(ctx context.Context, timeout time.Duration, probe func(context.Context) error) error {
	wait := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	for {
		err := probe(wait)
		switch {
		case !IsGone(err):
			return err
		case timing.Pause(wait, apiPoll):
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			return fmt.Errorf("gave up after %s: %w", timeout, err)
		}
	}
}

// probe finds the daemon anew, since one that restarts may publish another address.
func (d Daemon) probe(ctx context.Context, find func() (api.Endpoint, error)) error {
	endpoint, err := find()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if d == Miner {
		miner, hangUp := api.DialMiner(endpoint)
		defer hangUp()
		_, err = miner.Version(ctx)
	} else {
		worker, hangUp := api.DialWorker(endpoint)
		defer hangUp()
		_, err = worker.Version(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w from %s", api.ErrUnreachable, endpoint.Host())
	}
	return err
}
