package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/proof/params"
	"github.com/sealyard/sealyard/storiface"
)

// ParamsCommand gets the Groth parameters that one use needs.
func ParamsCommand(use params.Use, what string) *urfave.Command {
	command := func(name, usage, example string, get paramsSource) *urfave.Command {
		return &urfave.Command{
			Name:        name,
			Usage:       usage,
			ArgsUsage:   "[SIZE]",
			Description: "It works on one circuit at a time. If you interrupt it, run it again to go on where it stopped.\n\n" + Examples(use.Program()+" params "+example),
			Flags: []urfave.Flag{
				SectorSizeFlag("the sector `SIZE`, which may be given as the argument instead"),
				&urfave.StringSliceFlag{
					Name: "circuits", Aliases: []string{"circuit"}, Value: urfave.NewStringSlice(string(params.Seal)),
					Usage: "a `LIST` of seal, update, window, winning, post (both PoSts) or all",
				},
				JSONFlag(),
			},
			Action: func(c *urfave.Context) error {
				circuits, err := params.ParseCircuits(c.StringSlice("circuits")...)
				if err != nil {
					return err
				}
				return getParams(c, use, get, circuits)
			},
		}
	}
	return &urfave.Command{
		Name:        "params",
		Usage:       "Get the " + what,
		Description: Examples(use.Program() + " params generate"),
		Subcommands: []*urfave.Command{
			command("fetch", "Download and verify the official "+what, "fetch 32GiB --circuits seal,update", params.Circuit.Fetch),
			command("generate", "Make insecure "+what+" for development (2KiB or 8MiB)", "generate --circuits all", params.Circuit.Generate),
		},
	}
}

// WorkerParamsCommand is a worker's ParamsCommand. Unless circuits are named, its fetch gets those
// of the worker's tasks, which ownTasks reads from taskFlags. Generating takes minutes for each
// circuit, so that keeps to those that are named.
func WorkerParamsCommand(taskFlags []urfave.Flag, ownTasks func(*urfave.Context) ([]storiface.TaskType, error)) *urfave.Command {
	command := ParamsCommand(params.Proving, "Groth parameters")
	fetch := command.Command("fetch")
	fetch.Description = "It downloads the parameters for the tasks that you choose with the same flags as for `run`. Without\n" +
		"such flags, it downloads those for the tasks of the repo's running worker.\n" + fetch.Description + "\n  worker params fetch 32GiB --windowpost"
	for _, flag := range fetch.Flags {
		if circuits, ok := flag.(*urfave.StringSliceFlag); ok {
			circuits.DefaultText = "those of the worker's tasks"
		}
	}
	fetch.Flags = append(fetch.Flags, taskFlags...)
	fetchNamed := fetch.Action
	fetch.Action = func(c *urfave.Context) error {
		if c.IsSet("circuits") {
			return fetchNamed(c)
		}
		tasks, err := ownTasks(c)
		if err != nil {
			return err
		}
		return getParams(c, params.Proving, params.Circuit.Fetch, params.CircuitsOf(tasks))
	}
	return command
}

type paramsSource func(params.Circuit, context.Context, abi.SectorSize, params.Use, io.Writer) (params.Set, error)

// gotParams has the first circuit's set at the top, and all of them below.
type gotParams struct {
	params.Set
	Circuits map[params.Circuit]params.Set
}

func getParams(c *urfave.Context, use params.Use, get paramsSource, circuits []params.Circuit) error {
	size, err := paramsSize(c)
	if err != nil {
		return err
	}
	sets := map[params.Circuit]params.Set{}
	if len(circuits) == 0 {
		return Show(c, gotParams{Circuits: sets}, func(p *Printer, _ gotParams) { p.Linef("None of the worker's tasks needs parameters.") })
	}
	for i, circuit := range circuits {
		if len(circuits) > 1 {
			_, _ = fmt.Fprintf(c.App.ErrWriter, "Circuit %d of %d: %s\n", i+1, len(circuits), circuit)
		}
		if sets[circuit], err = get(circuit, c.Context, size, use, c.App.ErrWriter); err != nil {
			return err
		}
	}
	return Show(c, gotParams{sets[circuits[0]], sets}, func(p *Printer, got gotParams) {
		for _, circuit := range circuits {
			set := got.Circuits[circuit]
			p.Linef("%s holds the %s for %s sectors: %s", set.Dir, circuit.Describe(use), size.ShortString(), DescribeParams(set.ParamsStatus))
		}
	})
}

// SectorSizeFlag is --sector-size, for ParseSectorSize.
func SectorSizeFlag(usage string) urfave.Flag {
	return &urfave.StringFlag{Name: "sector-size", Value: "2KiB", Usage: usage}
}

func paramsSize(c *urfave.Context) (abi.SectorSize, error) {
	switch {
	case !c.Args().Present():
		return ParseSectorSize(c.String("sector-size"))
	case IsGiven(c, "sector-size"):
		return 0, Usagef("give the size once: as the argument, or with --sector-size")
	}
	return ParseSectorSize(c.Args().First())
}

// DescribeParams says whether a set of parameters is usable, and whether it is the official one.
func DescribeParams(status storiface.ParamsStatus) Styled {
	switch {
	case status.Problem != "":
		return Notice(status.Problem)
	case status.Insecure:
		return Sprintf("%s (key %.12s)", Notice("insecure, for development only"), status.Digest)
	}
	return Sprintf("official (key %.12s)", status.Digest)
}
