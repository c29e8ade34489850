package main

import (
	"context"
	"slices"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/plan"
)

func runCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "run",
		Usage: "Run the miner",
		Description: "The first run creates the repo, which is also a long-term path. If several miners have\n" +
			"the same --db, one of them serves, and the others stand by to take over.\n" +
			"The repo's config.toml can hold the same settings; flags and variables override it. See `miner config default`.\n\n" + cli.Examples(
			"miner run --listen 0.0.0.0:2345 --actor f01234 --sector-size 32GiB",
			"miner run --listen 0.0.0.0:2345 --fullnode $NODE_INFO --lotus-miner $LOTUS_MINER_INFO --keep-busy",
			"miner run --listen 0.0.0.0:2345 --db postgres://sealyard@db1/sealyard --shared /mnt/pool/miner"),
		Flags: slices.Concat([]urfave.Flag{
			&urfave.StringFlag{Name: "listen", Value: "127.0.0.1:2345", Usage: "serve at `HOST:PORT`; port 0 picks a free one"},
			&urfave.StringFlag{Name: "actor", Value: "f01000", Usage: "the miner's `ADDRESS`, which cannot change once the miner has a sector"},
			cli.SectorSizeFlag("the `SIZE` of its sectors, which cannot change once the miner has one"),
			&urfave.DurationFlag{Name: "heartbeat", Value: 10 * time.Second, Usage: "check each worker at intervals of this `TIME`"},
			&urfave.DurationFlag{Name: "worker-timeout", Value: 10 * time.Minute, Usage: "drop a worker that is silent for this `TIME`"},
		}, pieceSettingFlags(), chainFlags(), databaseFlags(), upkeepFlags(), cli.TLSFlags()),
		Action: func(c *urfave.Context) error {
			config, err := minerConfig(c)
			if err != nil {
				return err
			}
			if err := cli.PrepareDaemon(); err != nil {
				return err
			}
			return miner.Run(c.Context, config)
		},
	}
}

func minerConfig(c *urfave.Context) (config miner.Config, err error) {
	config = miner.Config{
		Listen:         c.String("listen"),
		Heartbeat:      c.Duration("heartbeat"),
		WorkerTimeout:  c.Duration("worker-timeout"),
		FindBottleneck: plan.Bottleneck,
	}
	if config.Repo, err = cli.Path(c.Path("repo")); err != nil {
		return config, err
	}
	if config.TLS, err = cli.LoadTLS(c); err != nil {
		return config, err
	}
	if err := readDatabaseFlags(c, &config); err != nil {
		return config, err
	}
	if config.Chain, err = readChainFlags(c); err != nil {
		return config, err
	}
	if config.Pieces, err = readPieceSettings(c); err != nil {
		return config, err
	}
	if err := readUpkeepFlags(c, &config); err != nil {
		return config, err
	}
	if c.IsSet("actor") {
		actor, err := cli.ParseActor(c.String("actor"))
		if err != nil {
			return config, err
		}
		config.Actor = &actor
	}
	if c.IsSet("sector-size") {
		size, err := cli.ParseSectorSize(c.String("sector-size"))
		if err != nil {
			return config, err
		}
		config.SectorSize = &size
	}
	return config, cli.RequirePositive(c, "heartbeat", "worker-timeout")
}

func stopCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "stop",
		Usage:       "Stop the miner; workers finish their tasks and wait for it",
		Description: cli.Examples("miner stop"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, client *api.Miner) error {
			if err := client.Shutdown(c.Context); err != nil {
				return err
			}
			return cli.Miner.AwaitStop(c, func(ctx context.Context) error {
				_, err := client.Version(ctx)
				return err
			})
		}),
	}
}
