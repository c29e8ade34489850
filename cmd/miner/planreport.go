package main

import (
	"fmt"
	"time"

	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/plan"
	"github.com/sealyard/sealyard/internal/units"
)

func printPlan(p *cli.Printer, r *plan.Report) {
	hours := func(h float64) string { return units.Duration(time.Duration(h * float64(time.Hour))) }
	size := func(tib float64) string { return units.Bytes(uint64(tib * (1 << 40))) }
	rows := [][]any{
		{"Sealed", fmt.Sprintf("%d sectors in %s, simulated (the lower bound is %s)", r.Sealed, hours(r.MakespanHours), hours(r.LowerBoundHours))},
		{"Per day", fmt.Sprintf("%.1f sectors, %s", r.SectorsPerDay, size(r.TiBPerDay))},
		{"Moved", fmt.Sprintf("%s between scratch paths, %s to storage", size(r.ScratchMovedTiB), size(r.StoreMovedTiB))},
		{"In flight", fmt.Sprintf("at most %d sectors; the longest wait for C2 is %s", r.MostInFlight, hours(r.LongestC2WaitHours))},
		{"Bottleneck", cli.Sprintf("%s, which limits a long run to %.1f sectors a day", cli.Bold(r.Bottleneck), r.Limits[0].SectorsPerDay)},
	}
	if r.BottleneckDetail != "" {
		rows = append(rows, []any{"", r.BottleneckDetail})
	}
	p.Table(nil, rows)

	percent := func(share float64) string {
		if share == 0 {
			return "-"
		}
		return fmt.Sprintf("%.0f%%", 100*share)
	}
	rows = nil
	for _, u := range r.Use {
		rows = append(rows, []any{
			u.Box, u.Count, percent(u.Threads), percent(u.Memory), percent(u.GPUs),
			percent(u.NetworkIn), percent(u.NetworkOut), percent(u.Scratch), size(u.PeakScratchTiB),
		})
	}
	p.Linef("")
	p.Table([]any{"Mean use", "Boxes", "Threads", "Memory", "GPUs", "Net in", "Net out", "Scratch", "Peak scratch"}, rows)

	printChanges := func(first []any, rows [][]any) {
		if len(rows) > 0 {
			p.Linef("")
			p.Table(append(first, "Batch takes", "Sectors a day", "Long-run limit", "Bottleneck then"), rows)
		}
	}
	outcome := func(a plan.Addition, first ...any) []any {
		return append(first, hours(a.MakespanHours), fmt.Sprintf("%.1f (%+.1f)", a.SectorsPerDay, a.Gain),
			fmt.Sprintf("%.1f (%+.1f)", a.Limit.SectorsPerDay, a.LimitGain), a.Limit.Resource)
	}
	rows = nil
	for _, a := range r.OneMore {
		rows = append(rows, outcome(a, a.Box))
	}
	printChanges([]any{"One more"}, rows)

	rows = nil
	for _, gain := range r.WithEngine {
		rows = append(rows, outcome(gain.Addition, gain.Passes, units.DiskRate(gain.ReadRate)))
	}
	printChanges([]any{"Native PC1 passes", "A box reads"}, rows)
}
