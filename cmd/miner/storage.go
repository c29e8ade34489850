package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/filecoin-project/go-address"
	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

func storageCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "storage",
		Usage: "Change the miner's paths, and show the cluster's",
		Subcommands: slices.Concat(cli.StorageCommands(cli.Miner, onPaths), []*urfave.Command{cli.Watchable(&urfave.Command{
			Name:        "list",
			Usage:       "List every path with its space, days until full, files and filters",
			Description: cli.Examples("miner storage list"),
			Flags:       []urfave.Flag{cli.Switch("all", "also list the paths that a dead worker or the miner had, and that are not attached"), cli.JSONFlag()},
			Action:      cli.OnMiner(listPaths),
		}), {
			Name:        "find",
			Usage:       "Say which paths hold a sector's files",
			ArgsUsage:   "N",
			Description: cli.Examples("miner storage find 12"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      onSector(findSector),
		}, trashCommand(), scrubCommand()}, moveCommands()),
	}
}

func onPaths(action cli.PathsAction) urfave.ActionFunc {
	return cli.OnMiner(func(c *urfave.Context, miner *api.Miner) error {
		return action(c, cli.LocalPaths{
			List:       miner.StorageLocal,
			Attach:     miner.StorageAddLocal,
			Detach:     miner.StorageDetachLocal,
			Redeclare:  miner.StorageRedeclareLocal,
			OnlyCopies: miner.StorageOnlyCopies,
			Pieces:     miner.PieceList,
		})
	})
}

type pathView struct {
	storiface.StorageInfo
	// LocalPath is set for the miner's own paths.
	LocalPath string
	Stat      storiface.FsStat
	// Error says why there is no Stat.
	Error string
	// Files counts the path's files by type.
	Files map[string]int
	// Sectors counts those that have a file there, or had one when the path could last be read.
	Sectors int
	Workers []string
	Filling api.Filling
}

func listPaths(c *urfave.Context, miner *api.Miner) error {
	declared, err := miner.StorageList(c.Context)
	if err != nil {
		return err
	}
	local, err := miner.StorageLocal(c.Context)
	if err != nil {
		return err
	}
	var paths []pathView
	for _, id := range slices.Sorted(maps.Keys(declared)) {
		path := pathView{LocalPath: local[id], Files: countFiles(declared[id])}
		if path.StorageInfo, err = miner.StorageInfo(c.Context, id); err != nil {
			return err
		}
		if path.Stat, err = miner.StorageStat(c.Context, id); err != nil {
			path.Error = err.Error()
		}
		paths = append(paths, path)
	}
	health, err := ifSupported(miner.StorageHealth(c.Context))
	if err != nil {
		return err
	}
	var absent []pathView
	for _, status := range health.Paths {
		at, listed := slices.BinarySearchFunc(paths, status.ID, func(p pathView, id storiface.PathID) int { return cmp.Compare(p.ID, id) })
		if listed {
			paths[at].Workers, paths[at].Filling, paths[at].Sectors = status.Workers, status.Filling, status.Sectors
		} else if !status.Attached {
			absent = append(absent, pathView{StorageInfo: status.StorageInfo, Error: status.Problem, Workers: status.Workers, Sectors: status.Sectors})
		}
	}
	if c.Bool("all") {
		paths, absent = append(paths, absent...), nil
	}
	return cli.Show(c, paths, func(p *cli.Printer, paths []pathView) {
		for _, path := range paths {
			printPath(p, path)
			p.Linef("")
		}
		if len(absent) > 0 {
			p.Linef("Paths that are not attached: %d. --all lists them.", len(absent))
		}
	})
}

func countFiles(decls []storiface.Decl) map[string]int {
	counts := map[string]int{}
	for _, decl := range decls {
		for _, file := range decl.SectorFileType.Each() {
			counts[file.String()]++
		}
	}
	return counts
}

func printPath(p *cli.Printer, path pathView) {
	if path.URLs == nil && path.Error != "" {
		p.Linef("Path %s  %s", cli.Bold(path.ID), cli.Bad(path.Error))
		printField(p, "Sectors", fmt.Sprintf("%d had files there", path.Sectors))
		return
	}
	p.Linef("Path %s  %s, weight %d", cli.Bold(path.ID), cli.PathUse(path.CanSeal, path.CanStore), path.Weight)
	printField(p, "At", location(path.LocalPath, path.URLs))
	if path.Error != "" {
		printField(p, "Problem", cli.Bad(path.Error))
	} else {
		printSpace(p, path.Stat)
	}
	if path.Filling.DaysUntilFull != nil {
		printField(p, "Filling", path.Filling.String())
	}
	var files []string
	for _, name := range slices.Sorted(maps.Keys(path.Files)) {
		files = append(files, fmt.Sprintf("%d %s", path.Files[name], name))
	}
	if len(files) == 0 && path.Error != "" && path.Sectors > 0 {
		printField(p, "Sectors", fmt.Sprintf("%d had files there", path.Sectors))
	} else {
		printField(p, "Files", cmp.Or(strings.Join(files, ", "), "none"))
	}
	for _, filter := range []struct {
		label string
		items []string
	}{
		{"Groups", path.Groups}, {"Allow to", path.AllowTo},
		{"Allow", slices.Concat(path.AllowTypes, path.AllowMiners)}, {"Deny", slices.Concat(path.DenyTypes, path.DenyMiners)},
	} {
		if len(filter.items) > 0 {
			printField(p, filter.label, strings.Join(filter.items, ", "))
		}
	}
}

func printSpace(p *cli.Printer, stat storiface.FsStat) {
	bar := cli.Bar(float64(stat.Capacity-stat.FSAvailable), float64(stat.Reserved), float64(stat.Capacity))
	printField(p, "Space", cli.Sprintf("%s %s of %s available, %s reserved",
		bar, units.Bytes(stat.Available), units.Bytes(stat.Capacity), units.Bytes(stat.Reserved)))
	if stat.Unwritable != "" {
		printField(p, "Problem", cli.Bad(stat.Unwritable))
	}
	if stat.Trash > 0 {
		printField(p, "Trash", cli.Sprintf("%s, which counts as available", units.Bytes(stat.Trash)))
	}
	if stat.Max > 0 {
		printField(p, "Cap", cli.Sprintf("%s of %s used", units.Bytes(stat.Used), units.Bytes(stat.Max)))
	}
}

func location(localPath string, urls []string) string {
	if localPath != "" {
		return localPath + " on the miner"
	}
	return strings.Join(urls, ", ")
}

// A holding is the files of one sector on one path.
type holding struct {
	ID                storiface.PathID
	Types             []string
	CanSeal, CanStore bool
	LocalPath         string
	URLs              []string
}

func findSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	holdings, err := findHoldings(c.Context, miner, number)
	if err != nil {
		return err
	}
	if len(holdings) == 0 {
		// A sector may have no files yet, but the number must be that of one.
		if _, err := miner.SectorInfo(c.Context, number); err != nil {
			return err
		}
	}
	return cli.Show(c, holdings, func(p *cli.Printer, holdings []holding) {
		var rows [][]any
		for _, h := range holdings {
			rows = append(rows, []any{h.ID, strings.Join(h.Types, ", "), cli.PathUse(h.CanSeal, h.CanStore), location(h.LocalPath, h.URLs)})
		}
		p.Table([]any{"Path", "Files", "Use", "At"}, rows)
	})
}

func findHoldings(ctx context.Context, miner *api.Miner, number abi.SectorNumber) ([]holding, error) {
	sector, err := sectorID(ctx, miner, number)
	if err != nil {
		return nil, err
	}
	local, err := miner.StorageLocal(ctx)
	if err != nil {
		return nil, err
	}
	var holdings []holding
	for _, file := range storiface.FTAll.Each() {
		paths, err := miner.StorageFindSector(ctx, sector, file, 0, false)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			i := slices.IndexFunc(holdings, func(h holding) bool { return h.ID == path.ID })
			if i < 0 {
				i = len(holdings)
				holdings = append(holdings, holding{path.ID, nil, path.CanSeal, path.CanStore, local[path.ID], path.BaseURLs})
			}
			holdings[i].Types = append(holdings[i].Types, file.String())
		}
	}
	return holdings, nil
}

func sectorID(ctx context.Context, miner *api.Miner, number abi.SectorNumber) (abi.SectorID, error) {
	actor, err := miner.ActorAddress(ctx)
	if err != nil {
		return abi.SectorID{}, err
	}
	id, err := address.IDFromAddress(actor)
	return abi.SectorID{Miner: abi.ActorID(id), Number: number}, err
}
