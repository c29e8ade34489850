package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/miner/lotus"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/storiface"
)

func importCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "import",
		Usage:     "Adopt the sealed sectors that lie on attached paths",
		ArgsUsage: "[N...]",
		Description: "Without numbers, it imports every sector that the miner does not know. Each sector is checked against\n" +
			"its CommR, and its files stay where they are. A sector that fails the check does not stop the rest.\n" +
			"You can repeat the command after an interruption.\n\n" + cli.Examples(
			"miner sectors import",
			"miner sectors import --from-lotus $LOTUS_MINER_INFO --fullnode $NODE_INFO --dry-run"),
		Flags: []urfave.Flag{
			&urfave.StringFlag{Name: "from-lotus", Usage: "ask the lotus-miner at `INFO` for each sector's ticket, pieces and CommR"},
			&urfave.StringFlag{Name: "fullnode", Usage: "ask the Lotus full node at `INFO`, or $" + fullNodeVariable + ", for the CommR of snap updates"},
			cli.Switch("quick", "skip the checksums, for which every file must be read; a later import without --quick takes them"),
			cli.Switch("lost", "take the named sectors even if their replicas are gone or damaged, so that they can be rebuilt"),
			cli.Switch("dry-run", "check each sector against its CommR, and change nothing"),
			&urfave.IntFlag{Name: "parallel", Value: 4, Usage: "import `N` sectors at once"},
			cli.JSONFlag(),
		},
		Action: cli.OnMiner(importSectors),
	}
}

type importOutcome struct {
	api.Imported
	Error *cli.Failure `json:",omitempty"`
}

// A describer returns nil to have the miner use the description that lies beside a sector.
type describer func(context.Context, abi.SectorNumber) (*storiface.Description, error)

func importSectors(c *urfave.Context, miner *api.Miner) error {
	if err := cli.RequirePositive(c, "parallel"); err != nil {
		return err
	}
	if c.Bool("lost") && !c.Args().Present() {
		return cli.Usagef("--lost needs the sectors' numbers")
	}
	describe, hangUp, err := openDescriber(c)
	if err != nil {
		return err
	}
	defer hangUp()
	numbers, err := sectorNumbers(c)
	if err == nil && len(numbers) == 0 {
		numbers, err = miner.SectorImportable(c.Context)
	}
	if err != nil {
		return err
	}
	outcomes := make([]importOutcome, len(numbers))
	var ended, failed atomic.Int64
	group, ctx := errgroup.WithContext(c.Context)
	group.SetLimit(c.Int("parallel"))
	for i, number := range numbers {
		group.Go(func() error {
			imported, err := importSector(ctx, c, miner, describe, number)
			if cli.IsGone(err) || ctx.Err() != nil {
				return fmt.Errorf("stopped after %d of %d sectors, so run it again for the rest: %w", ended.Load(), len(numbers), cmp.Or(err, ctx.Err()))
			}
			imported.Number = number
			if outcomes[i] = (importOutcome{imported, cli.FailureOf(err)}); err != nil {
				failed.Add(1)
			}
			cli.Notef(c, "%d of %d: sector %d", ended.Add(1), len(numbers), number)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := cli.Show(c, outcomes, func(p *cli.Printer, outcomes []importOutcome) { printImports(p, outcomes, c.Bool("dry-run")) }); err != nil || failed.Load() == 0 {
		return err
	}
	return cli.WithCode(cli.CodeSomeFailed, fmt.Errorf("%d of %d sectors cannot be imported", failed.Load(), len(numbers)))
}

func importSector(ctx context.Context, c *urfave.Context, miner *api.Miner, describe describer, number abi.SectorNumber) (api.Imported, error) {
	description, err := describe(ctx, number)
	if err != nil {
		return api.Imported{}, err
	}
	return miner.SectorImport(ctx, number, api.ImportRequest{FromLotus: description, Quick: c.Bool("quick"), Lost: c.Bool("lost"), DryRun: c.Bool("dry-run")})
}

func openDescriber(c *urfave.Context) (_ describer, hangUp func(), _ error) {
	if !c.IsSet("from-lotus") {
		if c.IsSet("fullnode") {
			return nil, nil, cli.Usagef("--fullnode needs --from-lotus")
		}
		return func(context.Context, abi.SectorNumber) (none *storiface.Description, _ error) { return none, nil }, func() {}, nil
	}
	minerAt, minerErr := readLotusInfo(c, "from-lotus", lotusMinerVariable, "lotus-miner auth api-info --perm read")
	nodeAt, nodeErr := readLotusInfo(c, "fullnode", fullNodeVariable, "lotus auth api-info --perm read")
	if err := cmp.Or(minerErr, nodeErr); err != nil {
		return nil, nil, cli.WithCode(cli.CodeUsage, err)
	}
	lotusMiner, closeMiner := api.Dial[lotus.Miner](minerAt)
	var node *lotus.FullNode
	closeNode := func() {}
	if nodeAt.Address != "" {
		node, closeNode = api.Dial[lotus.FullNode](nodeAt)
	}
	hangUp = func() { closeMiner(); closeNode() }
	if _, err := lotusMiner.ActorAddress(c.Context); err != nil {
		hangUp()
		return nil, nil, fmt.Errorf("--from-lotus: %w", err)
	}
	return func(ctx context.Context, number abi.SectorNumber) (*storiface.Description, error) {
		description, err := lotus.Describe(ctx, lotusMiner, node, number)
		return &description, err
	}, hangUp, nil
}

func printImports(p *cli.Printer, outcomes []importOutcome, dryRun bool) {
	verb := "is imported"
	if dryRun {
		verb = "can be imported"
	}
	for _, o := range outcomes {
		switch {
		case o.Error != nil:
			p.Linef("Sector %d %s: %s", o.Number, cli.Bad("is not imported"), o.Error.Message)
		case o.Known:
			p.Linef("Sector %d is known already.", o.Number)
		default:
			p.Linef("Sector %d %s: %s", o.Number, cli.Good(verb), cmp.Or(strings.Join(slices.Sorted(maps.Keys(o.Files)), ", "), "no files"))
		}
		for _, remark := range o.LeftOut {
			p.Linef("  Left out: %s", cli.Notice(remark))
		}
	}
	if len(outcomes) == 0 {
		p.Linef("There is nothing to import: the miner knows every replica of its actor on the long-term paths in reach.")
	}
}
