package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/filecoin-project/go-address"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
)

func infoCommand() *urfave.Command {
	return cli.Watchable(&urfave.Command{
		Name:        "info",
		Usage:       "Show the miner, its chain, its counts of sectors, pieces and workers, and its bottleneck",
		Description: cli.Examples("miner info", "miner info --json | jq .Sectors.Failed"),
		Flags:       []urfave.Flag{cli.JSONFlag()},
		Action: cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
			summary, err := summarize(c.Context, miner)
			if err != nil {
				return err
			}
			return cli.Show(c, summary, printMinerSummary)
		}),
	})
}

type minerSummary struct {
	Version, Actor string
	api.MinerInfo
	api.MinerStatus
	// Chain is null for a miner that runs without one.
	Chain      *api.ChainStatus
	Pieces     api.PieceSummary
	Workers    api.WorkerCounts
	Sealed     api.SealedHistory
	Bottleneck api.Bottleneck
	Storage    api.StorageTotals
}

func summarize(ctx context.Context, miner *api.Miner) (s minerSummary, err error) {
	if s.MinerInfo, err = miner.MinerInfo(ctx); err != nil {
		return s, err
	}
	if s.MinerStatus, err = miner.MinerStatus(ctx); err != nil {
		return s, err
	}
	if s.Version, s.Actor, err = versionAndActor(ctx, miner); err != nil {
		return s, err
	}
	if s.Pieces, err = miner.PieceSummary(ctx); err != nil {
		return s, err
	}
	if chain, err := miner.ChainStatus(ctx); err == nil {
		s.Chain = &chain
	} else if cli.CodeOf(err) != cli.CodeRefused { // which is how a miner says that it has no chain
		return s, err
	}
	if s.Sealed, err = ifSupported(miner.SealedHistory(ctx)); err != nil {
		return s, err
	}
	if s.Bottleneck, err = ifSupported(miner.SealingBottleneck(ctx)); err != nil {
		return s, err
	}
	health, err := ifSupported(miner.StorageHealth(ctx))
	if err != nil {
		return s, err
	}
	s.Storage = health.StorageTotals
	roster, err := rosterOf(ctx, miner)
	s.Workers = api.CountWorkers(roster)
	return s, err
}

func versionAndActor(ctx context.Context, miner *api.Miner) (string, string, error) {
	version, err := miner.Version(ctx)
	if err != nil {
		return "", "", err
	}
	actor, err := miner.ActorAddress(ctx)
	if err != nil {
		return "", "", err
	}
	id, err := address.IDFromAddress(actor)
	return version.Version, fmt.Sprintf("f0%d", id), err
}

func printMinerSummary(p *cli.Printer, s minerSummary) {
	p.Linef("Miner %s, with sectors of %s", cli.Bold(s.Actor), s.SectorSize.ShortString())
	printField(p, "Version", s.Version)
	printField(p, "Address", s.Address)
	printField(p, "Key", cli.DescribeParams(s.Key))
	printField(p, "Chain", describeChain(s.Chain))
	printField(p, "Workers", describeWorkers(s.Workers))
	printField(p, "Sectors", describeCounts(s.Sectors, api.SectorStates()))
	printField(p, "Pieces", describeCounts(s.Pieces.States, slices.Sorted(maps.Keys(s.Pieces.States))))
	if len(s.Sealed.Days) > 0 {
		printField(p, "Sealed", fmt.Sprintf("%d in 24 hours, %d in 30 days", s.Sealed.Last24Hours, s.Sealed.Last30Days))
		printField(p, "Storage", describeStorage(s.Storage))
	}
	if b := s.Bottleneck; b.Resource != "" {
		pace := fmt.Sprintf("at %.1f sectors a day", b.SectorsPerDay)
		if b.SectorsPerDay == 0 {
			pace = "which no attached worker provides"
		}
		printField(p, "Limit", cli.Sprintf("the bottleneck is %s, %s", cli.Bold(b.Resource), pace))
		for _, note := range b.Notes {
			printField(p, "", note)
		}
	}
	for _, warning := range s.Warnings {
		printField(p, "Warning", cli.Bad(warning))
	}
}

func describeWorkers(counts api.WorkerCounts) cli.Styled {
	text := cli.Sprintf("%d attached, %d enabled", counts.Attached, counts.Enabled)
	if counts.InTrouble > 0 {
		text = cli.Sprintf("%s; %s, of which %d dead", text, cli.Bad(fmt.Sprintf("%d in trouble", counts.InTrouble)), counts.Dead)
	}
	if counts.Slow > 0 {
		text = cli.Sprintf("%s; %s", text, cli.Notice(fmt.Sprintf("%d slow", counts.Slow)))
	}
	return text
}

func describeStorage(totals api.StorageTotals) cli.Styled {
	text := cli.Sprintf("%s of %s available on long-term paths; %s", units.Bytes(totals.Available), units.Bytes(totals.Capacity), totals.Filling.String())
	if totals.Capacity == 0 {
		text = cli.Bad("no long-term path is in reach")
	}
	if totals.InTrouble > 0 {
		text = cli.Sprintf("%s; %s", text, cli.Bad(fmt.Sprintf("paths in trouble: %d", totals.InTrouble)))
	}
	return text
}

func describeChain(chain *api.ChainStatus) cli.Styled {
	switch {
	case chain == nil:
		return "none"
	case chain.FullNodeProblem != "":
		return cli.Bad(chain.FullNodeProblem)
	case chain.LotusMinerProblem != "":
		return cli.Bad(chain.LotusMinerProblem)
	}
	return cli.Good(fmt.Sprintf("in sync, at epoch %d", chain.Height))
}

func describeCounts[State ~string](counts map[State]int, order []State) string {
	var parts []string
	for _, state := range order {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}
