package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner"
	"github.com/sealyard/sealyard/internal/miner/pipeline"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

// These keep the tokens off the command line. Lotus's own variables are not read,
// since MINER_API_INFO names this miner, and no sector should reach a chain by accident.
const (
	fullNodeVariable   = "SEALYARD_FULLNODE"
	lotusMinerVariable = "SEALYARD_LOTUS_MINER"
)

func chainFlags() []urfave.Flag {
	return []urfave.Flag{
		&urfave.StringFlag{Name: "fullnode", Usage: "draw tickets from the Lotus full node at `INFO`, or $" + fullNodeVariable},
		&urfave.StringFlag{Name: "lotus-miner", Usage: "hand sectors to the lotus-miner at `INFO`, or $" + lotusMinerVariable},
		&urfave.DurationFlag{Name: "fullnode-max-lag", Value: 5 * time.Minute, Usage: "count the full node as out of sync if its chain head is older than this `TIME`; 0 is no limit, for devnets"},
		&urfave.StringFlag{Name: "callback-url", DefaultText: "from --listen", Usage: "the `URL` at which lotus-miner reaches this miner"},
		&urfave.BoolFlag{Name: "keep-busy", Usage: "pledge sectors as fast as the fleet and lotus-miner's storage take them"},
		&urfave.StringFlag{Name: "keep-busy-target", DefaultText: "none", Usage: "pledge until lotus-miner has this `AMOUNT`: a number of sectors, or a size such as 1PiB"},
		&urfave.StringFlag{Name: "keep-busy-rate", DefaultText: "none", Usage: "pledge at most this `AMOUNT` a day: a number of sectors, or a size such as 3TiB"},
		cli.Switch("collateral-from-miner-balance", "count the miner actor's available balance among the funds, as lotus-miner's setting of this name does"),
	}
}

// readChainFlags returns nil for a miner that has no chain.
func readChainFlags(c *urfave.Context) (*miner.ChainConfig, error) {
	node, nodeErr := readLotusInfo(c, "fullnode", fullNodeVariable, "lotus auth api-info --perm read")
	lotus, lotusErr := readLotusInfo(c, "lotus-miner", lotusMinerVariable, "lotus-miner auth api-info --perm admin")
	switch {
	case nodeErr != nil || lotusErr != nil:
		return nil, errors.Join(nodeErr, lotusErr)
	case (node.Address == "") != (lotus.Address == ""):
		return nil, errors.New("--fullnode and --lotus-miner go together: give both")
	case c.Duration("fullnode-max-lag") < 0:
		return nil, errors.New("--fullnode-max-lag cannot be negative")
	case !c.Bool("keep-busy") && (c.IsSet("keep-busy-target") || c.IsSet("keep-busy-rate")):
		return nil, errors.New("--keep-busy-target and --keep-busy-rate need --keep-busy")
	case node.Address == "":
		for _, flag := range []string{"keep-busy", "callback-url", "fullnode-max-lag"} {
			if c.IsSet(flag) {
				return nil, fmt.Errorf("--%s needs --fullnode and --lotus-miner", flag)
			}
		}
		return nil, nil //nolint:nilnil // as the configuration has it
	}
	base := strings.TrimRight(units.Trim(c.String("callback-url")), "/")
	if u, err := url.Parse(base); c.IsSet("callback-url") && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil || strings.ContainsAny(base, "?#")) {
		return nil, errors.New("--callback-url must be of the form http://HOST:PORT, or https")
	}
	config := &miner.ChainConfig{FullNode: node, LotusMiner: lotus, MaxLag: c.Duration("fullnode-max-lag"), URL: base, KeepBusy: c.Bool("keep-busy")}
	var targetErr, rateErr error
	config.Limits.Target, targetErr = readAmount(c, "keep-busy-target")
	config.Limits.PerDay, rateErr = readAmount(c, "keep-busy-rate")
	config.Limits.FromMinerBalance = c.Bool("collateral-from-miner-balance")
	return config, cmp.Or(targetErr, rateErr)
}

// readAmount takes a bare number for sectors, and one with a unit for their size.
func readAmount(c *urfave.Context, flag string) (amount pipeline.Amount, err error) {
	if !c.IsSet(flag) {
		return amount, nil
	}
	if amount.Sectors, err = strconv.ParseUint(c.String(flag), 10, 31); err != nil {
		amount.Sectors = 0
		amount.Bytes, err = units.ParseBytes(c.String(flag))
	}
	if err != nil || amount == (pipeline.Amount{}) {
		return amount, fmt.Errorf("--%s %q: give a number of sectors above zero, or a size such as 3TiB", flag, c.String(flag))
	}
	return amount, nil
}

func readLotusInfo(c *urfave.Context, flag, variable, printedBy string) (api.Endpoint, error) {
	source, info := variable, units.Trim(os.Getenv(variable))
	// The miner's children have no use for the token.
	if err := os.Unsetenv(variable); err != nil {
		return api.Endpoint{}, err
	}
	if c.IsSet(flag) {
		source, info = "--"+flag, c.String(flag)
	} else if info == "" {
		return api.Endpoint{}, nil
	}
	endpoint, err := api.ParseEndpoint(info)
	if err != nil {
		// Its advice is for our own addresses.
		problem, _, _ := strings.Cut(err.Error(), ", which `")
		return endpoint, fmt.Errorf("%s: %s; it takes what `%s` prints", source, problem, printedBy)
	}
	return endpoint, nil
}

func chainCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "chain",
		Usage:       "Show the state of the miner's connections to its full node and lotus-miner",
		Description: cli.Examples("miner chain", "miner chain pause"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Subcommands: []*urfave.Command{
			pauseCommand("pause", "Stop --keep-busy from pledging, also after a restart", true,
				"No sector is pledged until `miner chain resume`. Pieces, and sectors that have started, go on."),
			pauseCommand("resume", "Let --keep-busy pledge again", false, "Pledging is not paused."),
			forgetChainCommand(),
		},
		Action: cli.OnMiner(func(c *urfave.Context, client *api.Miner) error {
			status, err := client.ChainStatus(c.Context)
			if err != nil {
				return err
			}
			return cli.Show(c, status, printChainStatus)
		}),
	}
}

func forgetChainCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "forget",
		Usage:       "Stop the warning that this miner once had a chain, if it is now meant to run without one",
		Description: cli.Examples("miner chain forget"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, client *api.Miner) error {
			if err := client.ChainForget(c.Context); err != nil {
				return err
			}
			return cli.Donef(c, "The miner no longer warns that it has no chain.")
		}),
	}
}

func pauseCommand(name, usage string, paused bool, confirmation string) *urfave.Command {
	return &urfave.Command{
		Name:        name,
		Usage:       usage,
		Description: cli.Examples("miner chain " + name),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, client *api.Miner) error {
			if err := client.ChainPause(c.Context, paused); err != nil {
				return err
			}
			return cli.Donef(c, "%s", confirmation)
		}),
	}
}

func printChainStatus(p *cli.Printer, status api.ChainStatus) {
	unless := func(problem, good string) cli.Styled {
		if problem != "" {
			return cli.Bad(problem)
		}
		return cli.Good(good)
	}
	p.Linef("Actor:       f0%d", status.Actor)
	p.Linef("Full node:   %s", unless(status.FullNodeProblem, fmt.Sprintf("in sync, at epoch %d", status.Height)))
	p.Linef("lotus-miner: %s", unless(status.LotusMinerProblem, "answers"))
	p.Linef("Callbacks:   %s", status.URL)
	if status.Paused {
		p.Linef("Keep busy:   %s", cli.Notice("paused until `miner chain resume`"))
	} else if status.KeepBusy != "" {
		p.Linef("Keep busy:   %s", status.KeepBusy)
	}
}

func printOnChain(p *cli.Printer, sector api.Sector) {
	chain := sector.Chain
	if chain == nil {
		return
	}
	if sector.Ticket != "" {
		printField(p, "Epoch", fmt.Sprintf("%d; the ticket is good for a precommit until %d", chain.TicketEpoch, chain.TicketExpires))
	}
	if chain.Redone != "" {
		printField(p, "Redone", chain.Redone)
	}
	if chain.LotusState != "" {
		printField(p, "Lotus", chain.LotusState)
	}
	if chain.Stuck != "" && chain.Stuck != sector.Waiting {
		printField(p, "Stuck", cli.Bad(chain.Stuck))
	}
}
