package main

import (
	"github.com/filecoin-project/go-state-types/abi"
	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/tool/cli"
)

func rebuildCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "rebuild",
		Usage:     "Make a lost or damaged replica again, from its ticket and its data",
		ArgsUsage: "N...",
		Description: "The data is the sector's unsealed copy, its pieces' URLs, the files that you give, or zeros for an empty sector.\n" +
			"It takes as long as PC1 and PC2. Only a replica with the same CommR is stored.\n\n" +
			cli.Examples("miner sectors rebuild 12-15 --wait", "miner sectors rebuild 16 --file notes.txt --file photo.jpg"),
		Flags: []urfave.Flag{
			&urfave.GenericFlag{Name: "file", Value: new(valueList), Usage: "send the `FILE` of one of the sector's pieces (repeatable)"},
			cli.Switch("force", "rebuild even a replica that matches its checksum"),
			waitFlag(), cli.JSONFlag(),
		},
		Action: func(c *urfave.Context) error {
			if c.IsSet("file") && !namesOneSector(c) {
				return cli.Usagef("--file is for one sector at a time")
			}
			return onSectors(rebuildSector)(c)
		},
	}
}

// A valueList is a repeatable flag whose values may hold commas.
type valueList []string

func (f *valueList) Set(name string) error {
	*f = append(*f, name)
	return nil
}

func (f *valueList) String() string { return "" }

func rebuildSector(c *urfave.Context, miner *api.Miner, number abi.SectorNumber) error {
	names, _ := c.Generic("file").(*valueList)
	files, data, closeFiles, err := openFiles(c.Context, *names)
	if err != nil {
		return err
	}
	defer closeFiles()
	err = miner.SectorRebuild(c.Context, number, api.RebuildRequest{Files: files, Force: c.Bool("force")}, data)
	return begun(c, miner, number, "Sector %d is being rebuilt.", err)
}
