package main

import (
	"fmt"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/tool/doctor"
)

func doctorCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "doctor",
		Usage: "Check this box, with no miner, and say what to mend",
		Description: "Run it with the environment that the worker gets. It fails if a worker could not do its work here.\n" +
			"It runs a small PC2 on each GPU, also on one that is busy. It checks the proof parameters for the tasks\n" +
			"that you choose with the same flags as for `run`. Without such flags, it checks those for the tasks of the\n" +
			"repo's running worker.\n\n" +
			cli.Examples("worker doctor --sector-size 32GiB", "worker doctor --sector-size 32GiB --windowpost"),
		Flags:  slices.Concat(engineFlags(), []urfave.Flag{cli.SectorSizeFlag("check for sectors of this `SIZE`"), ignoreGPUFlag(), cli.JSONFlag()}, taskFlags()),
		Action: runDoctor,
	}
}

func runDoctor(c *urfave.Context) error {
	size, err := cli.ParseSectorSize(c.String("sector-size"))
	if err != nil {
		return err
	}
	repo, err := cli.Path(c.Path("repo"))
	if err != nil {
		return err
	}
	passes, err := nativePasses(c)
	if err != nil {
		return err
	}
	tasks, err := ownTasks(c)
	if err != nil {
		return err
	}
	report := doctor.Examine(c.Context, doctor.Options{Repo: repo, SectorSize: size, IgnoreGPUs: cli.List(c, "ignore-gpu"), NativePasses: passes, Tasks: tasks})
	if err := cli.Show(c, report, printFindings); err != nil {
		return err
	}
	if failed := report.Failed(); len(failed) > 0 {
		return fmt.Errorf("this box needs mending: %s", strings.Join(failed, ", "))
	}
	return nil
}

func printFindings(p *cli.Printer, report doctor.Report) {
	styles := map[doctor.Status]func(any) cli.Styled{doctor.OK: cli.Good, doctor.Warning: cli.Notice, doctor.Failure: cli.Bad}
	var rows [][]any
	for _, finding := range report.Findings {
		rows = append(rows, []any{styles[finding.Status](finding.Status), finding.Title(), finding.Detail})
		if finding.Mend != "" {
			rows = append(rows, []any{"", "", "mend: " + finding.Mend})
		}
	}
	p.Table(nil, rows)
	if len(report.GPUs) > 0 {
		p.Linef("")
		cli.PrintGPUs(p, "", report.GPUs, nil)
	}
}
