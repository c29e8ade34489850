package main

import (
	"time"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

func machinesCommand() *urfave.Command {
	return &urfave.Command{
		Name:  "machines",
		Usage: "Show the boxes that have run a worker",
		Subcommands: []*urfave.Command{{
			Name:        "list",
			Usage:       "List each box with its hardware and last contact",
			Description: cli.Examples("miner machines list --json"),
			Flags:       []urfave.Flag{cli.JSONFlag()},
			Action:      cli.OnMiner(listMachines),
		}},
	}
}

func listMachines(c *urfave.Context, miner *api.Miner) error {
	machines, err := miner.MachineList(c.Context)
	if err != nil {
		return err
	}
	workers, err := miner.WorkerStats(c.Context)
	if err != nil {
		return err
	}
	var calls []storiface.LiveCall
	for _, worker := range workers {
		if worker.Report != nil {
			calls = append(calls, worker.Report.Calls...)
		}
	}
	return cli.Show(c, machines, func(p *cli.Printer, machines []api.Machine) {
		if len(machines) == 0 {
			p.Linef("No worker has attached yet.")
		}
		for _, machine := range machines {
			printMachine(p, machine, calls)
		}
	})
}

func printMachine(p *cli.Printer, machine api.Machine, calls []storiface.LiveCall) {
	state := cli.Good("alive")
	if machine.Dead {
		state = cli.Bad("dead")
	}
	p.Linef("%s  %s  %s, last contact %s ago", cli.Bold(machine.Name), machine.ID, state, elapsed(machine.LastContact, time.Now()))
	p.Linef("  %s, %d CPUs, %s, version %s", machine.Address, machine.CPUs, units.Bytes(machine.Memory), machine.Version)
	cli.PrintGPUs(p, "  ", machine.GPUs, calls)
}

// elapsed is never negative, although the two times may come from different clocks.
func elapsed(from, to time.Time) time.Duration {
	duration := max(to.Sub(from), 0)
	switch {
	case duration < time.Second:
		return duration.Round(time.Millisecond)
	case duration < time.Minute:
		return duration.Round(100 * time.Millisecond)
	}
	return duration.Round(time.Second)
}
