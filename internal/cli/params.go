package cli

import (
	"context"
	"errors"
	"io"

	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/internal/params"
	"github.com/sealyard/sealyard/storiface"
)

// ParamsCommand gets the Groth parameters that one use needs.
func ParamsCommand(use params.Use, what string) *urfave.Command {
	type source = func(context.Context, abi.SectorSize, params.Use, io.Writer) (params.Set, error)
	command := func(name, usage string, get source) *urfave.Command {
		return &urfave.Command{
			Name:      name,
			Usage:     usage,
			ArgsUsage: "[SIZE]",
			Flags:     []urfave.Flag{SectorSizeFlag("the sector `SIZE`, which may be given as the argument instead"), JSONFlag()},
			Action: func(c *urfave.Context) error {
				size, err := paramsSize(c)
				if err != nil {
					return err
				}
				set, err := get(c.Context, size, use, c.App.ErrWriter)
				if err != nil {
					return err
				}
				return Show(c, set, func(p *Printer, set params.Set) {
					p.Linef("The %s for %s sectors are in %s: %s", what, size.ShortString(), set.Dir, DescribeParams(set.ParamsStatus))
				})
			},
		}
	}
	return &urfave.Command{
		Name:  "params",
		Usage: "Get the " + what,
		Subcommands: []*urfave.Command{
			command("fetch", "Download and verify the official "+what, params.Seal.Fetch),
			command("generate", "Make insecure "+what+" for development (2KiB or 8MiB)", params.Generate),
		},
	}
}

// SectorSizeFlag is --sector-size, for ParseSectorSize.
func SectorSizeFlag(usage string) urfave.Flag {
	return &urfave.StringFlag{Name: "sector-size", Value: "2KiB", Usage: usage}
}

func paramsSize(c *urfave.Context) (abi.SectorSize, error) {
	switch {
	case !c.Args().Present():
		return ParseSectorSize(c.String("sector-size"))
	case c.IsSet("sector-size"):
		return 0, errors.New("give the size once: as the argument, or with --sector-size")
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
