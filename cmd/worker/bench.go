package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/host/hardware"
	"github.com/sealyard/sealyard/internal/proof/sdr"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/pc1bench"
	"github.com/sealyard/sealyard/internal/units"
)

func benchCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "bench",
		Usage: "Measure this box, with no miner",
		Subcommands: []*urfave.Command{{
			Name:  "pc1",
			Usage: "Run both PC1 engines, compare their bytes, and say which --pc1-passes to use",
			Description: "Run it on an idle box, with the environment that the worker gets. It takes minutes at 512MiB, and\n" +
				"hours for each run at 32GiB. It fails if the native engine's files are not the library's.\n\n" +
				cli.Examples("worker bench pc1 --scratch /mnt/nvme", "worker bench pc1 --scratch /mnt/nvme --sector-size 32GiB --passes 16"),
			Flags: []urfave.Flag{
				&urfave.StringFlag{Name: "sector-size", Value: "512MiB", Usage: "run PC1 on a sector of this `SIZE`"},
				&urfave.PathFlag{Name: "scratch", DefaultText: "the repo's disk", Usage: "work in a new directory under this `DIR`"},
				&urfave.StringSliceFlag{Name: "passes", DefaultText: "1, and the best", Usage: "run the native engine with each of these `N`"},
				cli.JSONFlag(),
			},
			Action: cli.CleaningUp(benchPC1),
		}},
	}
}

func benchPC1(c *urfave.Context) (err error) {
	options := pc1bench.Options{Say: func(step string) { cli.Notef(c, "%s", step) }}
	for _, text := range cli.List(c, "passes") {
		passes, err := strconv.Atoi(text)
		if err != nil || sdr.CheckPasses(passes) != nil {
			return cli.Usagef("--passes takes 1, 16 or 32, and not %q", text)
		}
		options.Passes = append(options.Passes, passes)
	}
	if options.SectorSize, err = cli.ParseSectorSize(c.String("sector-size")); err != nil {
		return err
	}
	if options.Scratch, err = cli.Path(cmp.Or(c.Path("scratch"), c.Path("repo"))); err != nil {
		return err
	}
	if !c.IsSet("scratch") {
		options.Scratch = hardware.NearestExisting(options.Scratch)
	}
	report, err := pc1bench.Measure(c.Context, options)
	if err != nil {
		return err
	}
	if err := cli.Show(c, report, printBench); err != nil {
		return err
	}
	if len(report.Differing) > 0 {
		return fmt.Errorf("these runs did not write the library's bytes, so do not seal on this box: %s", strings.Join(report.Differing, "; "))
	}
	return nil
}

func printBench(p *cli.Printer, r pc1bench.Report) {
	span := func(d time.Duration) string { return units.Duration(d.Round(10 * time.Millisecond)) }
	var rows [][]any
	for _, run := range r.Runs {
		idle, bytes := "-", any("-")
		if run.Passes > 0 {
			idle, bytes = fmt.Sprintf("%.1f%%", 100*run.Stats.Idle().Seconds()/run.Stats.Labelling.Seconds()), cli.Good("the library's")
		}
		if !run.SameBytes(r.Runs[len(r.Runs)-1]) {
			bytes = cli.Bad("different")
		}
		rows = append(rows, []any{run.Engine(), span(run.Took), span(run.CPU), fmt.Sprintf("%d ns", run.NodeTime), units.Bytes(run.Memory), idle, bytes})
	}
	p.Linef("Measured, on a %s sector:", r.SectorSize.ShortString())
	p.Table([]any{"Engine", "Time", "CPU time", "For a node", "Memory", "Hasher idle", "Bytes"}, rows)
	p.Linef("The scratch disk reads %s and writes %s.", units.DiskRate(r.Box.Disk.ReadRate), units.DiskRate(r.Box.Disk.WriteRate))
	if !r.Box.Disk.Direct {
		p.Linef("%s its file system has no direct I/O, so a cache may have served those reads.", cli.Notice("Warning:"))
	}
	if len(r.Differing) == 0 {
		printOutlooks(p, r)
	}
}

func printOutlooks(p *cli.Printer, r pc1bench.Report) {
	var rows [][]any
	for _, o := range r.Outlooks {
		rows = append(rows, []any{o.Passes, units.Bytes(o.Memory), units.Bytes(o.Shared), o.AtOnce, units.DiskRate(o.ReadRate), fmt.Sprintf("%.1f", o.SectorsPerDay), o.Limit})
	}
	p.Linef("")
	p.Linef("Modelled, for %s sectors on %d cores and %s that run only PC1:", r.OutlookSize.ShortString(), r.Box.Cores, units.Bytes(r.Box.Memory))
	p.Table([]any{"Passes", "Memory each", "Shared", "At once", "They read", "Sectors a day", "Limit"}, rows)
	if best := pc1bench.Best(r.Outlooks); best.Passes > 0 {
		p.Linef("Use --pc1-engine native --pc1-passes %d, and expect %.0f sectors a day.", best.Passes, best.SectorsPerDay)
	} else {
		p.Linef("This box has too little memory to cache the graph beside a PC1 of that size.")
	}
	if r.SectorSize < 512<<20 {
		p.Linef("%s so small a sector says little about speed. Use --sector-size 512MiB or more.", cli.Notice("Warning:"))
	}
}
